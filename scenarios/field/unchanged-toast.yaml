name: unchanged-toast
description: A large value that an update leaves out of the log stays whole, also when the row moves to a new key.
source: postgres
setup:
  - sql: |
      CREATE TABLE u (id int PRIMARY KEY, n int, doc text);
      ALTER TABLE u ALTER doc SET STORAGE EXTERNAL;
      CREATE TABLE u_full (LIKE u INCLUDING ALL);
      ALTER TABLE u_full REPLICA IDENTITY FULL;
      INSERT INTO u VALUES (10, 0, repeat('s', 9000)), (11, 0, repeat('d', 9000));
      INSERT INTO u_full SELECT * FROM u;
steps:
  - sql: |
      INSERT INTO u VALUES (1, 0, repeat('x', 9000));
      UPDATE u SET n = 1;
      UPDATE u SET id = 2 WHERE id = 1;
      UPDATE u_full SET n = 1, id = id + 10;
  - check
  - pipeline: stop
  - sql: |
      UPDATE u SET n = 2;
      UPDATE u SET id = 3 WHERE id = 10;
      INSERT INTO u VALUES (10, 0, repeat('y', 9000));
      DELETE FROM u WHERE id = 11;
      UPDATE u SET doc = NULL WHERE id = 2;
  - pipeline: start
