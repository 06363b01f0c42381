name: case-folded-key
description: A key that changes only in case or trailing spaces is a new key, and chunks follow the source's order.
source: [mariadb, mysql]
set:
  scan.incremental.snapshot.chunk.size: 2
setup:
  - sql: |
      CREATE TABLE u (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, v INT);
      INSERT INTO u VALUES ('ab', 1), ('Zz', 2), ('m', 3), ('é', 4), ('a-b', 5), ('B', 6), ('', 7);
steps:
  - check
  - sql: |
      UPDATE u SET k = 'AB' WHERE k = 'ab';
      UPDATE u SET k = 'e' WHERE k = 'é';
      UPDATE u SET k = 'm ' WHERE k = 'M';
      DELETE FROM u WHERE k = 'ZZ';
      REPLACE INTO u VALUES ('b', 8);
      INSERT INTO u VALUES ('A-B', 9) ON DUPLICATE KEY UPDATE v = 9;
expect:
  repairs: 0
