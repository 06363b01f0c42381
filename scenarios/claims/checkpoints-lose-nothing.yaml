description: >
  Claim: with checkpoints, a crash neither loses a change nor applies one twice. A sink without two-phase commit
  loads changes again, and the scenario fails if a row goes back to an older version.
source: [mariadb, postgres]
tables:
  - {name: orders, preset: orders, rows: 200}
setup:
  # SQL on `orders` would leave only its end state to be checked.
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
set:
  flink.execution.checkpointing.interval: 5s
steps:
  - load: {rate: 100, for: 10s, mix: {insert: 20, update: 70, delete: 10}}
    during:
      - {at: 8s, kill: pipeline, restart_after: 500ms}
  - check
  - pipeline: stop
  - sql: DELETE FROM t WHERE id = 1
  - pipeline: start
