name: poison-dead-letter
description: >
  With a dead-letter topic, a malformed message and a value that Doris cannot hold get one letter each, and the messages
  around them all arrive.
source: [mariadb, mysql, postgres]
requires: kafka
set: {sink.dead-letter-topic: dead-letters}
tables:
  - {name: orders, preset: orders, rows: 200}
setup:
  - sql:
      mariadb: CREATE TABLE u (id INT PRIMARY KEY, document LONGTEXT)
      postgres: CREATE TABLE u (id int PRIMARY KEY, document text)
  - sql: INSERT INTO u VALUES (1, 'short')
steps:
  - sql: INSERT INTO u VALUES (2, REPEAT('x', 1100000)), (3, 'short')
  - load: {rate: 200, for: 4s}
    during:
      - {at: 1s, kafka: poison}
  # The row that was set aside arrives with its next version.
  - sql: UPDATE u SET document = 'corrected' WHERE id = 2
expect: {dead_letters: 2}
