name: held-alter
description: The latency of other tables before and while doris-sim holds one table's ALTER for 60 seconds.
tables: [{name: orders, preset: orders, rows: 10000, count: 3}]
setup:
  - sql: |
      CREATE TABLE held (id INT PRIMARY KEY, amount INT, padding TEXT);
      INSERT INTO held VALUES (1, 0, '');
      CREATE TABLE digits (digit INT PRIMARY KEY);
      INSERT INTO digits VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
      INSERT INTO held
        SELECT 2 + a.digit * 1000 + b.digit * 100 + c.digit * 10 + d.digit, 0, repeat('x', 200)
        FROM digits a, digits b, digits c, digits d;
steps:
  - backlog: {rows: 100000, warm_up: true}
  # Only the generated tables are sampled. Both loads write the same to `held`, so they differ only in the ALTER.
  - load:
      name: before
      rate: 2000
      for: 65s
      alongside:
        - {at: 10s, sql: UPDATE held SET amount = amount + 1}
        - {at: 30s, sql: UPDATE held SET amount = amount + 1}
        - {at: 50s, sql: UPDATE held SET amount = amount + 1}
  - load:
      name: held
      rate: 2000
      for: 65s
      alongside:
        - at: 1s
          sql:
            mariadb: ALTER TABLE held MODIFY amount BIGINT
            postgres: ALTER TABLE held ALTER amount TYPE BIGINT
        - {at: 10s, sql: UPDATE held SET amount = amount + 1}
        - {at: 30s, sql: UPDATE held SET amount = amount + 1}
        - {at: 50s, sql: UPDATE held SET amount = amount + 1}
    during:
      - {at: 0s, doris: schema-change-held, for: 61s}
