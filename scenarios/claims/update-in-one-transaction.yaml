description: >
  Claim: an update of millions of rows stalls checkpoints, and a 10 min checkpoint timeout cures that. Compare the charts
  of checkpoint duration and failed checkpoints, also with claims/update-in-parts.
source: [mariadb]
matrix:
  flink.execution.checkpointing.timeout: [10s, 10m]
tables:
  - {name: orders, preset: orders, rows: 2000000}
steps:
  - sql: UPDATE orders SET status = coalesce(status % 1000, 0) + 1
expect:
  settle: 5m
