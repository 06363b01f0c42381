name: truncate-and-partition-ddl
description: Truncates and partition changes, which move rows with no row events, reach the target, also across a crash.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql:
      mariadb: |
        CREATE TABLE u (id INT PRIMARY KEY, v INT) PARTITION BY RANGE (id) (
          PARTITION u0 VALUES LESS THAN (10), PARTITION u1 VALUES LESS THAN (20),
          PARTITION u2 VALUES LESS THAN (30), PARTITION u3 VALUES LESS THAN (40));
      postgres: |
        CREATE TABLE u (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE u0 PARTITION OF u FOR VALUES FROM (0) TO (10);
        CREATE TABLE u1 PARTITION OF u FOR VALUES FROM (10) TO (20);
        CREATE TABLE u2 PARTITION OF u FOR VALUES FROM (20) TO (30);
        CREATE TABLE u3 PARTITION OF u FOR VALUES FROM (30) TO (40);
  - sql: |
      INSERT INTO u VALUES (1, 1), (11, 11), (21, 21), (31, 31);
      CREATE TABLE spare (id INT PRIMARY KEY, v INT);
      INSERT INTO spare VALUES (25, 25);
steps:
  - sql: INSERT INTO t VALUES (3, 30); TRUNCATE TABLE t; INSERT INTO t VALUES (1, 5)
  - pipeline: kill
  - pipeline: start
  - check
  - sql: {mariadb: ALTER TABLE u DROP PARTITION u0, postgres: DROP TABLE u0}
  - check
  - sql: {mariadb: ALTER TABLE u TRUNCATE PARTITION u1, postgres: TRUNCATE u1}
  - check
  - sql:
      mariadb: ALTER TABLE u EXCHANGE PARTITION u2 WITH TABLE spare
      postgres: |
        ALTER TABLE u DETACH PARTITION u2;
        ALTER TABLE u ATTACH PARTITION spare FOR VALUES FROM (20) TO (30);
  - check
  - sql: TRUNCATE TABLE u; INSERT INTO u VALUES (22, 22), (32, 32)
