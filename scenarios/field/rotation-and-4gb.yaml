name: rotation-and-4gb
description: >
  Nothing is skipped when the binlog rotates under load, across a kill, or after a transaction far larger than a file
  may be. The transaction here is 40 MB against files of 64 kB; give `big` 4,400 rows to pass 4 GB.
source: [mariadb, mysql]
source_settings: {max_binlog_size: 65536}
tables:
  - {name: orders, preset: orders, rows: 5000}
  - {name: big, preset: document, rows: 40, value_bytes: 500kB}
steps:
  - load:
      rate: 500
      for: 5s
      tables: [orders]
      alongside:
        - {at: 2s, sql: "UPDATE big SET id = -id"}
    during:
      - {at: 1s, source: rotate-log}
      - {at: 3s, kill: pipeline, restart_after: 500ms}
      - {at: 4s, source: rotate-log}
expect:
  repairs: 0
