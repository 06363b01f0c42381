name: five-hundred-tables
description: Top speed over 500 tables.
tables: [{name: orders, preset: orders, count: 500, rows: 10}]
steps:
  - backlog: {rows: 250000, spool: true, warm_up: true, rows_per_txn: 100}
  - backlog: {rows: 1000000, spool: true, rows_per_txn: 100}
