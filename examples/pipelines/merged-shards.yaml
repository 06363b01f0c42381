# Shards with different columns go into one table, and each into a table of its own.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.sales_\d+
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
route:
  - source-table: shop.sales_\d+
    sink-table: merged_shards.sales
  - source-table: shop.sales_(\d+)
    sink-table: merged_shards.part_$1
pipeline:
  name: merged-shards
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
