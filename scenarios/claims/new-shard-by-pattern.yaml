description: >
  Claim: a source that names its shards by a pattern picks up one that is created while the job runs. For Flink SQL, give
  examples/flink-sql/merge-shards.sql with --config.
source: [mariadb]
shards: 1
tables:
  - {name: orders, preset: orders, rows: 100, count: 2, edge_values: false}
pipeline:
  route:
    - {source-table: 'shard_\d+.orders_\d+', sink-table: merged.orders}
steps:
  - add_shard
  - load: {rate: 50, for: 3s}
expect: {settle: 20s}
