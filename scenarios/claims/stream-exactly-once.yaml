name: stream-exactly-once
description: >
  Claim: two-phase commit with checkpoints every 30 s, a pause of 5 s and three tolerated failures gives exactly once.
  If so, no row goes back when the TaskManager or the whole job is killed.
source: mariadb
requires: flink-stream
set:
  sink.enable-2pc: true
  flink.execution.checkpointing.interval: 30s
  flink.execution.checkpointing.min-pause: 5s
  flink.execution.checkpointing.tolerable-failed-checkpoints: 3
tables:
  - {name: orders, preset: orders, rows: 500}
steps:
  - load: {rate: 100, for: 45s, mix: {insert: 20, update: 70, delete: 10}}
    during:
      - {at: 5s, kill: taskmanager, restart_after: 500ms}
      - {at: 10s, when: before-reply, kill: apply, restart_after: 500ms}
