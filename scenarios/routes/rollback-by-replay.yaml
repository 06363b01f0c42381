name: rollback-by-replay
description: >
  A rollback that empties the target table and replays the source's log brings back only the rows that changed while
  that log was kept. The run fails as `diverged`, with the two unchanged rows missing; a rollback needs a new snapshot.
source: [mariadb, mysql]
requires: reference
set: {scan.startup.mode: earliest-offset}
wait_for_snapshot: false
setup:
  # Rows that the log lacks stand for those whose log files have expired.
  - sql: |
      SET sql_log_bin = 0;
      CREATE TABLE accounts (id INT PRIMARY KEY, balance INT);
      INSERT INTO accounts VALUES (1, 10), (2, 20), (3, 30);
      SET sql_log_bin = 1;
      UPDATE accounts SET balance = 31 WHERE id = 3;
steps:
  - sql: INSERT INTO accounts VALUES (4, 40)
expect:
  settle: 5s
