name: ddl-during-downtime
description: Rows written while the pipeline was down are read with the columns of their own time, not today's.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql: CREATE TABLE u (id INT PRIMARY KEY, v INT); INSERT INTO u VALUES (1, 10)
steps:
  - pipeline: stop
  - sql: |
      INSERT INTO t VALUES (3, 30);
      ALTER TABLE t DROP v;
      ALTER TABLE t ADD z INT;
      INSERT INTO t VALUES (4, 99);

      INSERT INTO u VALUES (2, 20);
      ALTER TABLE u ADD a INT DEFAULT 1;
      INSERT INTO u VALUES (3, 30, 2);
      ALTER TABLE u RENAME COLUMN v TO w;
      ALTER TABLE u ADD b INT DEFAULT 3;
      INSERT INTO u VALUES (4, 40, 4, 5);

      CREATE TABLE born (id INT PRIMARY KEY, v INT);
      INSERT INTO born VALUES (1, 1);
  - pipeline: start
  - sql: INSERT INTO born VALUES (2, 2)
