name: out-of-order-loads
description: Changes to one key keep their order within a load, and across loads when the first is delivered late.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 100}
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      BEGIN;
      UPDATE t SET v = 1; UPDATE t SET v = 2; DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (1, 3);
      COMMIT;
  - check
  - load:
      rate: 300
      for: 5s
      mix: {insert: 15, update: 70, delete: 15}
      alongside:
        - {at: 500ms, sql: UPDATE t SET v = 4}
        - {at: 1600ms, sql: UPDATE t SET v = 5}
        - {at: 2700ms, sql: DELETE FROM t WHERE id = 1}
        - {at: 3800ms, sql: "INSERT INTO t VALUES (1, 6)"}
    during:
      - {at: 400ms, deliver_late: doris}
expect: {repairs: 0}
