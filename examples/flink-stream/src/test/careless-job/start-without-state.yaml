description: With two-phase commit, a used label prefix fails a start without state. It skips no loaded row.
source: mariadb
set: {debezium.tombstones.on.delete: false}
setup:
  - sql: CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); INSERT INTO notes VALUES (1, 'one'), (2, 'two')
  - target_sql: >
      CREATE TABLE notes (id INT, note VARCHAR(8)) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1
      PROPERTIES ('replication_num' = '1')
steps:
  - pipeline: stop
  - sql: INSERT INTO notes VALUES (3, 'three')
  - pipeline: start
# The connector reports a failed load by interrupting the task, so the cause need not name the label.
expect: {outcome: stopped}
