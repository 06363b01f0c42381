description: A job that sends deletes as inserts and cuts long values leaves one extra and one different row.
source: mariadb
set: {debezium.tombstones.on.delete: false}
setup:
  - sql: CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); INSERT INTO notes VALUES (1, 'one'), (2, 'two')
  - target_sql: >
      CREATE TABLE notes (id INT, note VARCHAR(8)) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1
      PROPERTIES ('replication_num' = '1')
steps:
  - sql: DELETE FROM notes WHERE id = 1; INSERT INTO notes VALUES (3, 'longer than eight')
expect: {settle: 15s}
