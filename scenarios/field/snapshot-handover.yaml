name: snapshot-handover
description: >
  Rows that are written, deleted and moved across chunk bounds during the snapshot arrive with no gap and none revived,
  though the pipeline is killed half-way.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 60000}
setup:
  - sql: |
      CREATE TABLE digit (n INT PRIMARY KEY);
      INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t SELECT a.n * 1000 + b.n * 100 + c.n * 10 + d.n, 0 FROM digit a, digit b, digit c, digit d;
set:
  scan.incremental.snapshot.chunk.size: 100
wait_for_snapshot: false
during_snapshot:
  - {when: mid-snapshot, kill: pipeline, restart_after: 300ms}
steps:
  - load:
      rate: 1000
      for: 4s
      mix: {insert: 20, update: 50, delete: 30}
      alongside:
        - {at: 0s, sql: UPDATE t SET id = -id WHERE id % 50 = 1}
        - {at: 200ms, sql: DELETE FROM t WHERE id % 50 = 2}
        - {at: 400ms, sql: UPDATE t SET id = id + 20000 WHERE id % 50 = 3}
        - {at: 700ms, sql: UPDATE t SET v = v + 1 WHERE id % 5 = 4}
        - {at: 1s, sql: UPDATE t SET id = -id WHERE id % 50 = 5}
        - {at: 1500ms, sql: DELETE FROM t WHERE id % 50 = 6}
expect: {repairs: 0}
