name: schema-evolution
description: >
  Columns are added, renamed, widened and dropped under load, and a table is created and truncated, with a crash in the
  middle of a change. Every row stays right, and none is read from the source a second time.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - load:
      rate: 500
      for: 10s
      alongside:
        - {at: 1s, sql: ALTER TABLE orders ADD COLUMN channel INT NOT NULL DEFAULT 7}
        - {at: 2s, sql: "ALTER TABLE orders ADD COLUMN coupon VARCHAR(8); UPDATE orders SET coupon = 'SPRING' WHERE id < 200"}
        - {at: 3s, sql: "CREATE TABLE refunds (id INT PRIMARY KEY, cents INT); INSERT INTO refunds VALUES (1, 100), (2, 200)"}
        - at: 4s
          sql:
            mariadb: ALTER TABLE orders RENAME COLUMN channel TO origin
            postgres: ALTER TABLE orders RENAME COLUMN channel TO origin
            # MySQL 5.7 has no RENAME COLUMN.
            mysql: >
              SET @sql = IF(VERSION() LIKE '5.%',
                'ALTER TABLE orders CHANGE channel origin INT NOT NULL DEFAULT 7',
                'ALTER TABLE orders RENAME COLUMN channel TO origin');
              PREPARE renaming FROM @sql; EXECUTE renaming
        - at: 5s
          sql:
            mariadb: ALTER TABLE orders MODIFY coupon VARCHAR(40)
            postgres: ALTER TABLE orders ALTER coupon TYPE varchar(40)
        - {at: 7s, sql: "UPDATE orders SET coupon = REPEAT('x', 40), origin = 8 WHERE id BETWEEN 100 AND 300"}
  - check
  - sql: ALTER TABLE orders DROP COLUMN origin
    during:
      - {when: during-ddl, kill: pipeline, restart_after: 500ms}
  - sql: TRUNCATE TABLE refunds; INSERT INTO refunds VALUES (3, 300)
  - load: {rate: 500, for: 2s}
expect: {repairs: 0}
