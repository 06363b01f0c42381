# Deleted rows stay, marked, beside the name of their table.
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
    projection: \*, __schema_name__ AS origin_database, __table_name__ AS origin, __data_event_type__ AS last_change
    converter-after-transform: SOFT_DELETE
route:
  - source-table: shop.\.*
    sink-table: soft_delete.<>
    replace-symbol: <>
pipeline:
  name: soft-delete
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
