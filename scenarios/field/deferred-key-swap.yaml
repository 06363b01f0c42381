name: deferred-key-swap
description: Rows that share a deferrable key in the middle of a transaction all survive it.
source: postgres
setup:
  - sql: |
      CREATE TABLE u (id int PRIMARY KEY DEFERRABLE, v int);
      ALTER TABLE u REPLICA IDENTITY FULL;
      INSERT INTO u VALUES (1, 10), (2, 20);
      -- A deferrable key is no replica identity, so this one cannot be published as it stands.
      CREATE TABLE ranks (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v int);
      INSERT INTO ranks SELECT n, n % 2 FROM generate_series(1, 50) n;
steps:
  - sql: UPDATE u SET id = 3 - id; UPDATE ranks SET id = id + 1
  - check
  - sql: |
      BEGIN;
      INSERT INTO ranks VALUES (2, 7), (3, 0), (2, 8);
      DELETE FROM ranks WHERE id = 2 AND v <> 7;
      DELETE FROM ranks WHERE ctid = (SELECT min(ctid) FROM ranks WHERE id = 3);
      COMMIT;
expect: {repairs: 0}
