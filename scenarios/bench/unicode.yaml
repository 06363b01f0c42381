name: unicode
description: Top speed on text with accents, Chinese and emoji.
tables: [{name: orders, preset: orders, unicode: true, rows: 10000}]
steps:
  - backlog: {rows: 250000, spool: true, warm_up: true}
  - backlog: {rows: 1000000, spool: true}
