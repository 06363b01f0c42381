name: steady
description: Latency, loads and CPU at 2,000 rows a second.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - backlog: {rows: 100000, warm_up: true}
  - load: {rate: 2000, for: 10s, mix: {insert: 100}}
