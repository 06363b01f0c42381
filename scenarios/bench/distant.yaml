name: distant
description: Top speed with 20 ms of delay on the links to the source and to the target.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - backlog: {rows: 250000, spool: true, warm_up: true}
  - backlog: {rows: 1000000, spool: true}
    during:
      - {delay: source, by: 20ms}
      - {delay: doris, by: 20ms}
