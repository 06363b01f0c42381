name: sharded-merge
description: >
  Four shards feed one table through a crash. One shard gains a column, and its rows bring it along.
source: [mariadb, mysql, postgres]
shards: 4
tables:
  - {name: orders, preset: orders, rows: 5000}
pipeline:
  route:
    - {source-table: 'shard_\d+.orders', sink-table: merged.orders}
steps:
  - load: {rate: 1000, for: 6s, rows_per_txn: 5}
    during:
      - {at: 2s, kill: pipeline, restart_after: 500ms}
  - sql: ALTER TABLE orders ADD COLUMN channel INT; UPDATE orders SET channel = 7 WHERE id % 3 = 0
    database: shard_2
  - load: {rate: 1000, for: 3s, rows_per_txn: 5}
expect:
  repairs: 0
