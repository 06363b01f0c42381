name: large-values
description: Top speed on values of 500 kB.
tables: [{name: documents, preset: document, value_bytes: 500kB, rows: 10}]
steps:
  - backlog: {rows: 250, spool: true, warm_up: true, rows_per_txn: 5}
  - backlog: {rows: 1000, spool: true, rows_per_txn: 5}
