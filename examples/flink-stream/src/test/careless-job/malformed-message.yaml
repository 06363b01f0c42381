description: A job that parses outside its dead-letter step stops at a malformed message.
source: mariadb
set: {debezium.tombstones.on.delete: false}
setup:
  - sql: CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); INSERT INTO notes VALUES (1, 'one'), (2, 'two')
  - target_sql: >
      CREATE TABLE notes (id INT, note VARCHAR(8)) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1
      PROPERTIES ('replication_num' = '1')
steps:
  - sql: INSERT INTO notes VALUES (3, 'three')
    during:
      - {kafka: poison}
expect: {outcome: stopped, stop_at_step: 1}
