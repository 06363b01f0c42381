name: transformed
description: Top speed through a filter and computed columns.
tables: [{name: orders, preset: orders, rows: 10000}]
pipeline:
  transform:
    - source-table: '\.*.orders'
      projection: '\*, UPPER(note) AS loud, ROUND(amount, 1) AS rounded, DATE_FORMAT(create_time, ''yyyy-MM'') AS billed_in'
      filter: status >= 0
steps:
  - backlog: {rows: 250000, spool: true, warm_up: true}
  - backlog: {rows: 1000000, spool: true}
