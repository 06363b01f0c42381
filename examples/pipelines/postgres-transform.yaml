# A filter on a computed column, from PostgreSQL.
source:
  type: postgres
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  slot.name: ${SLOT}
  tables: shop.public.orders
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
transform:
  - source-table: public.orders
    projection: \*, LOWER(customer) AS customer, quantity * 10 AS points, __schema_name__ AS origin_schema
    filter: points >= 30
route:
  - source-table: public.\.*
    sink-table: postgres_transform.<>
    replace-symbol: <>
pipeline:
  name: postgres-transform
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
