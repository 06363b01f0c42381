description: >
  Two tables in each of two databases hold the same ids and feed one table, with their milliseconds and their deletes.
  A backup table beside them stays out.
source: [mariadb]
shards: 2
tables:
  - {name: orders, preset: orders, rows: 100, count: 2, key_sequence: {}, edge_values: false}
setup:
  - sql: |
      CREATE TABLE orders_bak (id BIGINT PRIMARY KEY, note VARCHAR(100));
      INSERT INTO orders_bak VALUES (1000000, 'a backup');
pipeline:
  source: {tables: 'shard_\d+.orders_\d+'}
  route:
    - {source-table: 'shard_\d+.orders_\d+', sink-table: merged.orders}
steps:
  - load: {rate: 50, for: 3s}
expect: {settle: 20s}
