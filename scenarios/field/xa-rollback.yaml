name: xa-rollback
description: A prepared XA transaction stays out of sight, across a kill too, until it commits.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
steps:
  - sql: |
      XA START 'x';
      INSERT INTO t VALUES (3, 30);
      XA END 'x';
      XA PREPARE 'x';
    connection: xa
  - sql: |
      UPDATE t SET v = 11 WHERE id = 1;
  - check
  - sql: |
      XA ROLLBACK 'x';
      XA START 'y', 'branch';
      INSERT INTO t VALUES (4, 40);
      DELETE FROM t WHERE id = 2;
      XA END 'y', 'branch';
      XA PREPARE 'y', 'branch';
    connection: xa
  - sql: |
      UPDATE t SET v = 12 WHERE id = 1;
  - check
  - pipeline: kill
  - pipeline: start
  - check
  - sql: |
      XA COMMIT 'y', 'branch';
    connection: xa
expect:
  repairs: 0
