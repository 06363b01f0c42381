name: hot-keys
description: Top speed when a few keys take most updates.
tables: [{name: orders, preset: orders, rows: 100000}]
steps:
  - backlog: {rows: 100000, spool: true, warm_up: true, rows_per_txn: 10, skew: 1.2, mix: {update: 100}}
  - backlog: {rows: 400000, spool: true, rows_per_txn: 10, skew: 1.2, mix: {update: 100}}
