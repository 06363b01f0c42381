description: "Claim: the Doris sink is much faster in batch mode. Compare the drain rates."
source: [mariadb]
matrix:
  sink.enable.batch-mode: [false, true]
set:
  flink.execution.checkpointing.interval: 1s
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - backlog: {rows: 200000, warm_up: true}
  - backlog: {rows: 500000}
