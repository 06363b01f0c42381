name: smoke
description: A snapshot and then a steady mix of inserts, updates and deletes arrive whole, and how late they arrive.
source: [mariadb, postgres]
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - load: {rate: 1000, for: 5s, mix: {insert: 60, update: 30, delete: 10}}
