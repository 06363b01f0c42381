name: stream-batch-size
description: >
  Claim: in a DataStream job, batches of 5,000 rows triple the throughput, and five times the batch gives four times the
  peak on 40% less CPU. The connector takes no batch under 10,000 rows. What a larger one saves is Doris's cost of a
  load, so the figures need real Doris.
source: mariadb
requires: flink-stream
set:
  sink.enable.batch-mode: true
  sink.buffer-flush.interval: 10s
  flink.execution.checkpointing.interval: 30s
matrix:
  sink.buffer-flush.max-rows: [10000, 50000]
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - backlog: {rows: 200000, rows_per_txn: 1000}
