name: add-column-delayed-partition
description: Rows of both shapes load, and the new column is filled, although one broker's partitions arrive late.
source: [mariadb, mysql, postgres]
requires: kafka
cluster: {brokers: 2}
set: {kafka.partitions: 4}
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, 5), (6, 6), (7, 7), (8, 8), (9, 9), (10, 10);
steps:
  - sql: |
      UPDATE t SET v = v + 1;
      ALTER TABLE t ADD COLUMN channel INT;
      UPDATE t SET channel = id * 2 WHERE id > 3;
      INSERT INTO t VALUES (11, 11, 22), (12, 12, 24);
    during:
      - {black_hole: kafka2->apply, for: 4s}
