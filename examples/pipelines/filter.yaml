# Rows enter and leave Doris as they enter and leave the filter.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.orders
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
transform:
  - source-table: shop.orders
    filter: status IN ('new', 'paid') AND quantity BETWEEN 2 AND 8 AND note <> 'test' AND customer NOT LIKE '^z'
route:
  - source-table: shop.\.*
    sink-table: filter.<>
    replace-symbol: <>
pipeline:
  name: filter
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
