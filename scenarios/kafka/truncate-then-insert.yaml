name: truncate-then-insert
description: After a TRUNCATE and inserts on several partitions, only the later rows remain.
source: [mariadb, mysql, postgres]
requires: kafka
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4)
steps:
  # The consumer resumes with the whole sequence in the topic, and must order it across partitions.
  - sql: |
      INSERT INTO t VALUES (5, 5), (6, 6), (7, 7), (8, 8);
      TRUNCATE TABLE t;
      INSERT INTO t VALUES (1, 10), (3, 30), (6, 60), (9, 90), (10, 100), (11, 110);
    during:
      - {kill: apply, restart_after: 5s}
