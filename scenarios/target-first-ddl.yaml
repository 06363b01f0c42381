name: target-first-ddl
description: >
  A column is added in Doris before the source has it. Loads go on meanwhile, and the source's change is then taken
  as made, although the pipeline crashes in between.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 5000}
steps:
  - target_sql: ALTER TABLE orders ADD COLUMN channel INT
  - load: {rate: 500, for: 4s}
    during:
      - {at: 2s, kill: pipeline, restart_after: 500ms}
  - sql: ALTER TABLE orders ADD COLUMN channel INT DEFAULT 3; UPDATE orders SET channel = 7 WHERE id % 4 = 0
  - check
  - target_sql: ALTER TABLE orders ADD COLUMN region VARCHAR(80)
  - sql: ALTER TABLE orders ADD COLUMN region VARCHAR(20); UPDATE orders SET region = 'north' WHERE id % 4 = 1
  - load: {rate: 500, for: 2s}
