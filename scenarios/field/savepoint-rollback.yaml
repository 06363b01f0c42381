name: savepoint-rollback
description: Rows undone by ROLLBACK TO never arrive, though a write to a MyISAM table leaves them in the binlog.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
      CREATE TABLE u (a INT PRIMARY KEY) ENGINE = MyISAM;
steps:
  # With GTIDs on, MySQL allows the MyISAM write only before the others.
  - sql: BEGIN; INSERT INTO u VALUES (1); UPDATE t SET v = 1; SAVEPOINT s; INSERT INTO t VALUES (3, 30)
  - sql:
      mariadb: INSERT INTO u VALUES (2)
      mysql: SAVEPOINT deeper
  - sql: DELETE FROM t WHERE id = 1; ROLLBACK TO S; INSERT INTO t VALUES (4, 40); COMMIT
  - check
  - sql: BEGIN; INSERT INTO u VALUES (3); DELETE FROM t; ROLLBACK
expect:
  repairs: 0
