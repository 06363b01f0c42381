name: unusual-ddl-text
description: >
  DDL with comments, ANSI quotes and reserved or non-ASCII names is followed, and statements about other things stop
  nothing.
source: mariadb
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
steps:
  - sql: |
      SET sql_mode = 'ANSI_QUOTES';
      /* deploy */ ALTER TABLE "t" ADD IF NOT EXISTS "Desc" INT, /*!100000 ADD "名称" INT */ /*!999999 , ADD never INT */;
      CREATE TABLE t2 (PRIMARY KEY (id)) SELECT * FROM t;
      INSERT INTO t VALUES (3, 30, 1, 2);
      SET STATEMENT lock_wait_timeout = 9 FOR ALTER ONLINE TABLE t2 NOWAIT ADD ("select" INT DEFAULT 4, "a, b" TEXT);
      CREATE VIEW recent AS SELECT id FROM t;
      CREATE PROCEDURE wipe() DROP TABLE t;
      INSERT INTO t2 (id, "a, b") VALUES (3, 'c');
expect:
  repairs: 0
