description: Flink CDC resumes from its checkpoints when its TaskManager is killed, and when its JobManager is.
tables:
  - {name: orders, preset: orders, rows: 1000}
set:
  flink.execution.checkpointing.interval: 1s
steps:
  - load: {name: taskmanager, rate: 100, for: 8s}
    during:
      - {at: 3s, kill: taskmanager, restart_after: 1s}
  - check
  - load: {name: jobmanager, rate: 100, for: 8s}
    during:
      - {at: 3s, kill: jobmanager, restart_after: 1s}
expect:
  # Loads are at least once, so a restart replays older versions for a moment.
  allow: [went-backwards, resurrected]
