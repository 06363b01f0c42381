name: soak
description: A long load on a table of a steady size, with inserts and deletes in balance.
tables: [{name: orders, preset: orders, rows: 100000}]
steps:
  - load: {rate: 20000, for: 3m, rows_per_txn: 100, mix: {insert: 30, update: 40, delete: 30}}
