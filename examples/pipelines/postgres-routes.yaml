# Each PostgreSQL table takes the first route that matches it.
source:
  type: postgres
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  slot.name: ${SLOT}
  tables: shop.public.orders, shop.public.sales_\d+
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
route:
  - source-table: public.orders
    sink-table: postgres_routes.purchases
  - source-table: public.(\.*)
    sink-table: postgres_routes.ods_$1
pipeline:
  name: postgres-routes
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
  route-mode: FIRST_MATCH
