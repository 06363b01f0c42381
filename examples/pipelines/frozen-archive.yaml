# Doris's tables keep their first shape, and their deleted rows.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.notes, shop.orders
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
  sink.enable-delete: false
route:
  - source-table: shop.\.*
    sink-table: frozen_archive.<>
    replace-symbol: <>
pipeline:
  name: frozen-archive
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: ignore
