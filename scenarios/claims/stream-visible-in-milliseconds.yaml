name: stream-visible-in-milliseconds
description: >
  Claim: a DataStream job makes rows visible in milliseconds. This measures the latency with the connector's shortest
  flush interval, which is 1 s, and its smallest batch.
source: mariadb
requires: flink-stream
set:
  sink.enable.batch-mode: true
  sink.buffer-flush.interval: 1s
  sink.buffer-flush.max-rows: 10000
  flink.execution.checkpointing.interval: 30s
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {rate: 500, for: 15s, rows_per_txn: 5}
