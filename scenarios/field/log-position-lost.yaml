name: log-position-lost
description: When the binary log is purged while the pipeline is down, it does not just carry on from the present.
source: [mariadb, mysql]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: INSERT INTO t VALUES (5, 50)
  - check
  - pipeline: kill
  - sql: INSERT INTO t VALUES (3, 30); DELETE FROM t WHERE id = 1; UPDATE t SET v = 21 WHERE id = 2
  - wait: 100ms
    during:
      - {source: purge-log}
  - pipeline: start
  - sql: INSERT INTO t VALUES (4, 40)
