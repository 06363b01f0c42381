name: wide-rows
description: Top speed on rows of 200 columns.
tables: [{name: wide, preset: wide, columns: 200, rows: 100}]
steps:
  - backlog: {rows: 20000, spool: true, warm_up: true, rows_per_txn: 100}
  - backlog: {rows: 80000, spool: true, rows_per_txn: 100}
