name: retention-passes-consumer
description: A consumer whose next records have been deleted stops and says so, rather than skipping them.
source: [mariadb, mysql, postgres]
requires: kafka
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: INSERT INTO t VALUES (3, 30); UPDATE t SET v = 21 WHERE id = 2; DELETE FROM t WHERE id = 1
    during:
      - {kafka: expire-records}
expect: {outcome: stopped, stop_mentions: [retention, partition]}
