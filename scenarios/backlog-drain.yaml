name: backlog-drain
description: The pipeline's top speed and its CPU cost, measured on a backlog so that the writer is not the limit.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - backlog: {rows: 2000000, rows_per_txn: 1000, spool: true}
