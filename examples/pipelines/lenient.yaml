# Doris never loses a column.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.notes
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
route:
  - source-table: shop.\.*
    sink-table: lenient.<>
    replace-symbol: <>
pipeline:
  name: lenient
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: lenient
