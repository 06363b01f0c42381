name: lone-rows
description: The latency of a row that arrives by itself.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - backlog: {rows: 100000, warm_up: true}
  - load: {rate: 0.4, for: 15s, mix: {insert: 100}}
