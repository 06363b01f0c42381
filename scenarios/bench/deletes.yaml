name: deletes
description: Top speed when most changes are deletes.
tables: [{name: orders, preset: orders, rows: 1000000}]
steps:
  - backlog: {rows: 150000, spool: true, warm_up: true, mix: {insert: 20, delete: 80}}
  - backlog: {rows: 600000, spool: true, mix: {insert: 20, delete: 80}}
