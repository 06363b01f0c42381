name: primary-key-update
description: A row whose key changes leaves nothing under its old key, even when another row takes that key at once.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql: |
      CREATE TABLE u (region VARCHAR(8), id INT, v INT, PRIMARY KEY (id, region));
      INSERT INTO u VALUES ('north', 1, 1), ('south', 1, 2), ('north', 2, 3);
steps:
  - sql: UPDATE t SET id = 3 WHERE id = 2; UPDATE t SET id = 2 WHERE id = 1
  - check
  - sql: |
      BEGIN;
      UPDATE t SET id = 9 WHERE id = 2;
      UPDATE t SET id = 2 WHERE id = 3;
      UPDATE t SET id = 3 WHERE id = 9;
      UPDATE u SET region = 'west' WHERE region = 'north';
      UPDATE u SET id = id + 10;
      COMMIT;
expect: {repairs: 0}
