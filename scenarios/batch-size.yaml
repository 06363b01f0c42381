name: batch-size
description: What the size of a load buys in speed and costs in loads a second, on a steady load and on a backlog.
source: [mariadb, mysql, postgres]
matrix:
  sink.buffer-flush.max-rows: [10000, 50000, 200000]
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - load: {rate: 5000, for: 10s}
  - backlog: {rows: 500000, rows_per_txn: 1000, spool: true}
