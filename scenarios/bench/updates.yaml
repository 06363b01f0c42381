name: updates
description: Top speed when most changes are updates.
tables: [{name: orders, preset: orders, rows: 500000}]
steps:
  - backlog: {rows: 100000, spool: true, warm_up: true, rows_per_txn: 100, mix: {insert: 10, update: 90}}
  - backlog: {rows: 400000, spool: true, rows_per_txn: 100, mix: {insert: 10, update: 90}}
