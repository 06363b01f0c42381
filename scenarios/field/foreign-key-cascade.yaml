name: foreign-key-cascade
description: Rows that a foreign key deletes or changes follow, though the binlog holds only the parent's change.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
      INSERT INTO t VALUES (3, 30), (4, 40);
      CREATE TABLE u (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE);
      CREATE TABLE orphan (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES t (id) ON DELETE SET NULL ON UPDATE SET NULL);
      CREATE TABLE line (p INT, n INT, PRIMARY KEY (p, n), FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE);
      CREATE TABLE grandchild (id INT PRIMARY KEY, u INT, FOREIGN KEY (u) REFERENCES u (id) ON DELETE CASCADE);
      CREATE TABLE tree (name VARCHAR(9) PRIMARY KEY, up VARCHAR(9), FOREIGN KEY (up) REFERENCES tree (name) ON DELETE CASCADE);
      INSERT INTO u VALUES (5, 1), (6, 2), (7, 3);
      INSERT INTO orphan SELECT * FROM u;
      INSERT INTO line SELECT p, id FROM u;
      INSERT INTO grandchild SELECT id, id FROM u;
      INSERT INTO tree VALUES ('root', NULL), ('bough', 'ROOT'), ('leaf', 'bough'), ('other', NULL);
steps:
  - sql: |
      DELETE FROM t WHERE id = 1;
      DELETE FROM tree WHERE name = 'root';
  - check
  - sql: |
      UPDATE t SET id = 9 WHERE id = 2;
  - check
  - pipeline: kill
  - sql: |
      BEGIN;
      INSERT INTO u VALUES (8, 4);
      DELETE FROM t WHERE id IN (3, 4);
      INSERT INTO t VALUES (3, 31);
      INSERT INTO u VALUES (10, 3);
      COMMIT;
  - pipeline: start
