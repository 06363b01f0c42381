# Every table but the shards, under its own name, following every schema change.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.\.*
  tables.exclude: shop.sales_\d+
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
pipeline:
  name: whole-database
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve
