name: batch-mode-replay
description: >
  The Flink Doris connector's batch mode has no two-phase commit, so a crash makes it load the changes since the last
  checkpoint again. Rows must end right, and the report lists those that went back meanwhile.
source: mariadb
requires: flink-stream
set:
  sink.enable.batch-mode: true
  sink.buffer-flush.interval: 1s
  sink.buffer-flush.max-rows: 10000
  flink.execution.checkpointing.interval: 10min
tables:
  - {name: counters, preset: narrow, rows: 500}
steps:
  # More changes than one load holds, so that the first repeated load is behind Doris.
  - backlog: {rows: 25000, rows_per_txn: 100, mix: {update: 100}}
  - load: {rate: 50, for: 2s, mix: {update: 100}}
    during:
      - {kill: taskmanager, restart_after: 500ms}
expect:
  allow: [went-backwards]
