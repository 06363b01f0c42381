name: multi-clause-alter
description: One ALTER that adds, moves, renames and widens columns is applied whole, also across a kill.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
steps:
  - sql: |
      ALTER TABLE t ADD a INT FIRST, CHANGE v w BIGINT, ADD b INT AFTER id;
      INSERT INTO t VALUES (7, 3, 8, 30);
  - check
  - sql: |
      ALTER TABLE t CHANGE a b BIGINT AFTER w, CHANGE b a INT, ADD c VARCHAR(5) DEFAULT 'x' FIRST;
      INSERT INTO t VALUES ('y', 4, 5, 40, 5000000000);
  - pipeline: kill
  - pipeline: start
  - check
  - sql: |
      ALTER TABLE t DROP w, ADD w DATE;
      INSERT INTO t (id, w) VALUES (5, '2024-02-29');
expect:
  repairs: 0
