description: Flink CDC restarts for ever on the first row after ADD COLUMN, unless schema-change.enabled is set.
source: postgres
tables:
  - {name: orders, preset: orders, rows: 100}
set:
  schema-change.enabled: false
steps:
  - sql: |
      ALTER TABLE orders ADD COLUMN channel INT;
      UPDATE orders SET channel = 7 WHERE id = (SELECT min(id) FROM orders);
expect:
  outcome: stopped
  stop_mentions: Column size does not match the data size
