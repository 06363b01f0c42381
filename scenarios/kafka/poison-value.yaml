name: poison-value
description: A well-formed message with a value that Doris cannot hold stops the consumer, which names the column.
source: [mariadb, mysql, postgres]
requires: kafka
setup:
  - sql:
      mariadb: CREATE TABLE u (id INT PRIMARY KEY, document LONGTEXT)
      postgres: CREATE TABLE u (id int PRIMARY KEY, document text)
  - sql: INSERT INTO u VALUES (1, 'short')
steps:
  - sql: INSERT INTO u VALUES (2, REPEAT('x', 1100000))
expect: {outcome: stopped, stop_mentions: [.u, document]}
