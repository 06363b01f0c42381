name: key-change-delayed-partition
description: A row whose key changes and changes back ends under one key, although one broker's partitions arrive late.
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
      UPDATE t SET id = id + 100, v = v + 1;
      UPDATE t SET id = id - 100, v = v + 1;
    during:
      - {black_hole: kafka2->apply, for: 4s}
