description: >
  Claim: checkpoints less than 10 to 30 s apart raise backpressure. Compare the drain rates and the backpressure charts.
source: [mariadb]
matrix:
  flink.execution.checkpointing.interval: [1s, 10s, 30s]
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - backlog: {rows: 200000, warm_up: true}
  - backlog: {rows: 1000000}
