description: Shows how latency follows the flush interval, for lone rows and under steady load.
tables:
  - {name: orders, preset: orders, rows: 1000}
  # A sink buffers each table apart, so a few rows spread over many tables are alone without a long wait between them.
  - {name: quiet, preset: narrow, rows: 1, count: 60}
set:
  # A checkpoint flushes too, and would hide the interval.
  flink.execution.checkpointing.interval: 10m
matrix:
  sink.buffer-flush.interval: [1s, 10s]
steps:
  - load: {name: lone rows, tables: quiet, rate: 0.5, for: 20s, mix: {insert: 100}}
  - check
  - load: {name: steady, tables: orders, rate: 500, for: 20s}
