name: large-row
description: A row of 2 MB, which is over Kafka's default limit on a message, arrives whole with the rows around it.
source: [mariadb, mysql, postgres]
requires: kafka
setup:
  - sql:
      mariadb: CREATE TABLE u (id INT PRIMARY KEY, a LONGTEXT, b LONGTEXT, c LONGTEXT)
      postgres: CREATE TABLE u (id int PRIMARY KEY, a text, b text, c text)
  - sql: INSERT INTO u VALUES (1, 'a', 'b', 'c')
steps:
  # Each value is under Doris's limit of 1 MiB.
  - sql: |
      INSERT INTO u VALUES (2, 'a', 'b', 'c');
      INSERT INTO u VALUES (3, REPEAT('a', 700000), REPEAT('b', 700000), REPEAT('c', 700000));
      INSERT INTO u VALUES (4, 'a', 'b', 'c');
