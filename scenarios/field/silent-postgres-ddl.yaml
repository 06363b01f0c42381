name: silent-postgres-ddl
description: Changes that the stream does not show, or shows as something else, are followed for what they are.
source: postgres
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql: |
      CREATE TYPE mood AS ENUM ('sad', 'glad');
      CREATE TABLE u (id int PRIMARY KEY, a int, b int, m mood);
      INSERT INTO u VALUES (1, 2, 3, 'sad');
steps:
  - sql: ALTER TABLE t RENAME v TO w; INSERT INTO t VALUES (3, 30)
  - check
  - sql: ALTER TABLE t DROP w; ALTER TABLE t ADD w int; INSERT INTO t VALUES (4, 40)
  - check
  - sql: |
      DO $$ BEGIN
      INSERT INTO u VALUES (2, 4, 5, 'glad');
      ALTER TABLE u RENAME a TO swap;
      ALTER TABLE u RENAME b TO a;
      ALTER TABLE u RENAME swap TO b;
      INSERT INTO u (id, a, b) VALUES (3, 6, 7);
      END $$;
  - check
  - sql: ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'
  - check
  - sql: |
      DO $$ BEGIN
      CREATE TABLE t_new (id int PRIMARY KEY, c int DEFAULT 1, w int);
      INSERT INTO t_new (id, w) SELECT id, w FROM t WHERE id > 1;
      DROP TABLE t;
      ALTER TABLE t_new RENAME TO t;
      END $$;
      UPDATE t SET c = 2 WHERE id = 2;
