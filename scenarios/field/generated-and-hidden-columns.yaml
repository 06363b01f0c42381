name: generated-and-hidden-columns
description: Generated and invisible columns hold the source's values, whether or not the log carries them.
source: [mariadb, mysql, postgres]
setup:
  - sql: |
      CREATE TABLE u (id INT PRIMARY KEY, v INT, g INT GENERATED ALWAYS AS (id * 2 + v) STORED, tail INT);
      INSERT INTO u (id, v, tail) VALUES (1, 1, 1), (2, 2, 2);
  - sql:
      mariadb: |
        CREATE TABLE h (id INT PRIMARY KEY, secret INT INVISIBLE DEFAULT 5, doc TEXT, twice INT AS (id * 2) VIRTUAL, UNIQUE (doc));
        INSERT INTO h (id, doc) VALUES (1, 'a');
      mysql: |
        CREATE TABLE h (id INT PRIMARY KEY, secret INT DEFAULT 5 INVISIBLE, doc TEXT, twice INT AS (id * 2) VIRTUAL, INDEX ((id + 1)));
        INSERT INTO h (id, doc) VALUES (1, 'a');
      postgres: |
        CREATE TABLE h (twice int GENERATED ALWAYS AS (id * 2) STORED PRIMARY KEY, id int, secret int DEFAULT 5, doc text);
        INSERT INTO h (id, doc) VALUES (1, 'a');
steps:
  - sql: |
      INSERT INTO u (id, v, tail) VALUES (4, 0, 4);
      UPDATE u SET v = 7 WHERE id = 1;
      UPDATE u SET id = 3 WHERE id = 2;
      INSERT INTO h (id, secret, doc) VALUES (2, 6, 'b'), (3, 7, 'c');
      UPDATE h SET id = 4, secret = 8 WHERE id = 1;
      DELETE FROM h WHERE id = 3;
  - check
  - sql: ALTER TABLE u ADD later INT GENERATED ALWAYS AS (v + 1) STORED
