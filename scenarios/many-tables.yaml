name: many-tables
description: Five hundred busy tables share the load budget and half a gigabyte of memory, also after a crash.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 100, count: 500}
steps:
  - load: {rate: 1000, for: 15s, rows_per_txn: 5}
    during:
      - {at: 5s, kill: pipeline, restart_after: 500ms}
expect:
  peak_rss_mb: 512
  repairs: 0
