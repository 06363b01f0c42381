name: drain-single
description: Top speed on one-row transactions, after a drain that warms the pipeline.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - backlog: {rows: 100000, rows_per_txn: 1, spool: true, warm_up: true}
  - backlog: {rows: 300000, rows_per_txn: 1, spool: true}
