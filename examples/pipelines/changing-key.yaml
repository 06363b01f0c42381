# A key that holds a column which changes. Flink CDC leaves the row under its old key as well.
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
    projection: id, status, amount
    primary-keys: id, status
route:
  - source-table: shop.\.*
    sink-table: changing_key.<>
    replace-symbol: <>
pipeline:
  name: changing-key
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
