name: system-versioned-table
description: Only the current rows of a system-versioned table arrive, and a delete removes its row.
source: mariadb
setup:
  - sql: |
      CREATE TABLE u (id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING;
      CREATE TABLE named (
          id INT PRIMARY KEY, since TIMESTAMP(6) AS ROW START INVISIBLE, till TIMESTAMP(6) AS ROW END INVISIBLE, v INT,
          PERIOD FOR SYSTEM_TIME (since, till)
      ) WITH SYSTEM VERSIONING;
      INSERT INTO u VALUES (7, 7), (8, 8);
      DELETE FROM u WHERE id = 8;
steps:
  - sql: |
      INSERT INTO u VALUES (1, 1), (2, 2);
      UPDATE u SET v = 9;
      DELETE FROM u WHERE id = 2;
      UPDATE u SET id = 8 WHERE id = 7;
      INSERT INTO named VALUES (1, 1), (2, 2);
      UPDATE named SET v = 9;
      DELETE FROM named WHERE id = 2;
  - check
  - sql: |
      DELETE HISTORY FROM u;
      SET system_versioning_alter_history = KEEP;
      ALTER TABLE u ADD c INT DEFAULT 3;
      REPLACE INTO u VALUES (1, 5, 5);
expect:
  repairs: 0
