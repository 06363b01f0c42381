name: shadow-table-swap
description: >
  A table rebuilt the way gh-ost and pt-online-schema-change do it ends with the new rows and columns, whether or not
  the shadow is replicated.
source: [mariadb, mysql]
set:
  tables.exclude: '\.*.skipped\.*'
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
steps:
  - sql: |
      CREATE TABLE _t_new LIKE t;
      ALTER TABLE _t_new ADD c INT DEFAULT 1;
      INSERT INTO _t_new (id, v) SELECT * FROM t;
      RENAME TABLE t TO _t_old, _t_new TO t;
      DROP TABLE _t_old;
      INSERT INTO t VALUES (3, 30, 2);
  - check
  - sql: |
      CREATE TABLE skipped LIKE t;
      ALTER TABLE skipped DROP v, ADD d DATE FIRST;
      INSERT INTO skipped (id, c) SELECT id, c + 1 FROM t WHERE id > 1;
      RENAME TABLE t TO skipped_old, skipped TO t;
      DROP TABLE skipped_old;
      INSERT INTO t VALUES ('2024-02-29', 4, 4);
