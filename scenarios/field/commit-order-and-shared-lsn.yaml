name: commit-order-and-shared-lsn
description: >
  Nothing is lost when transactions commit in another order than they wrote, or when many rows share one place in the
  log, with a crash after each.
source: postgres
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - {sql: "BEGIN; INSERT INTO t VALUES (3, 30); UPDATE t SET v = 11 WHERE id = 1", connection: first}
  - sql: INSERT INTO t VALUES (4, 40); UPDATE t SET v = 21 WHERE id = 2
    during:
      - {when: before-reply, kill: pipeline, restart_after: 200ms}
  - {sql: "UPDATE t SET v = 22 WHERE id = 2; COMMIT", connection: first}
  - pipeline: kill
  - pipeline: start
  - check
  - sql: |
      COPY t FROM stdin;
      5	50
      6	60
      7	70
      8	80
      9	90
      10	100
      11	110
      12	120
      13	130
      14	140
      15	150
      16	160
      17	170
      18	180
      19	190
      20	200
      21	210
      22	220
      23	230
      24	240
      \.
      INSERT INTO t SELECT n, n FROM generate_series(100, 10099) n;
    during:
      - {when: mid-transaction, kill: pipeline, restart_after: 200ms}
expect: {repairs: 0}
