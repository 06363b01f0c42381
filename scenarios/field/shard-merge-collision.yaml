name: shard-merge-collision
description: >
  Shards that hold the same ids feed one table, and a delete, a truncate, a new column or a drop on one leaves the
  others' rows alone, also across a kill.
source: [mariadb, mysql, postgres]
setup:
  - sql: |
      CREATE TABLE t_0 (id INT PRIMARY KEY, v INT); INSERT INTO t_0 VALUES (1, 10), (2, 20);
      CREATE TABLE t_1 (V BIGINT, id INT PRIMARY KEY); INSERT INTO t_1 VALUES (11, 1), (21, 2);
pipeline:
  route:
    - {source-table: '\.*.t_[0-9]', sink-table: merged.t}
steps:
  - sql: DELETE FROM t_0 WHERE id = 1; UPDATE t_1 SET v = 5000000000 WHERE id = 2
  - check
  - sql: TRUNCATE TABLE t_0; INSERT INTO t_0 VALUES (3, 30)
  - pipeline: kill
  - sql: DELETE FROM t_1 WHERE id = 1; INSERT INTO t_1 VALUES (12, 1)
  - pipeline: start
  - check
  - sql: |
      ALTER TABLE t_0 ADD note VARCHAR(10) DEFAULT 'old';
      INSERT INTO t_0 VALUES (1, 12, 'new');
      INSERT INTO t_1 VALUES (31, 3);
      CREATE TABLE t_2 (id INT PRIMARY KEY, v INT, note VARCHAR(40)); INSERT INTO t_2 VALUES (1, 13, REPEAT('中', 40));
  - check
  - sql: DROP TABLE t_0; INSERT INTO t_1 VALUES (41, 4)
