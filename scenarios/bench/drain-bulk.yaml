name: drain-bulk
description: Top speed, CPU and memory on two million inserts in large transactions, after a drain that warms the pipeline.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - backlog: {rows: 500000, spool: true, warm_up: true}
  - backlog: {rows: 2000000, spool: true}
