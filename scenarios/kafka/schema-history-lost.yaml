name: schema-history-lost
description: Debezium stops and names the cause when its schema history topic is gone.
source: [mariadb, mysql]
requires: debezium
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: INSERT INTO t VALUES (3, 30)
  - check
  - sql: INSERT INTO t VALUES (4, 40)
    during:
      - {kafka: delete-schema-history}
expect: {outcome: stopped, stop_mentions: [history, topic, missing]}
