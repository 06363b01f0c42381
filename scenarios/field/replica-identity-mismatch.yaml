name: replica-identity-mismatch
description: >
  Deletes and key changes arrive when the log names rows by something other than their primary key, and the
  application's updates keep working on a table that had no replica identity.
source: postgres
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql: |
      CREATE TABLE u (id int PRIMARY KEY, v int);
      ALTER TABLE u REPLICA IDENTITY NOTHING;
      INSERT INTO u VALUES (1, 10), (2, 20);
steps:
  - sql: |
      ALTER TABLE t ALTER v SET NOT NULL;
      CREATE UNIQUE INDEX tv ON t (v);
      ALTER TABLE t REPLICA IDENTITY USING INDEX tv;
      DELETE FROM t WHERE id = 1;
      UPDATE u SET v = 11 WHERE id = 1;
      DELETE FROM u WHERE id = 2;
  - check
  - sql: |
      UPDATE t SET id = 5 WHERE id = 2;
      INSERT INTO t VALUES (6, 60), (7, 70);
      UPDATE t SET id = 8, v = 80 WHERE id = 6;
      DELETE FROM t WHERE id = 7;
