name: huge-transaction
description: One statement that is larger than the pipeline's memory arrives whole, through a link that stalls.
source: [mariadb, mysql, postgres]
# The proxy cannot find the middle of a transaction under TLS, which MySQL and MariaDB 11.4 offer by default.
source_settings:
  mariadb: {net_write_timeout: 10, ssl: "OFF"}
  mysql: {net_write_timeout: 10, tls_version: ""}
  postgres: {wal_sender_timeout: 10s}
tables:
  - {name: big, preset: orders, rows: 2000000}
steps:
  - sql: UPDATE big SET status = coalesce(status % 1000, 0) + 1
    during:
      - {when: mid-transaction, black_hole: doris, for: 15s}
expect: {peak_rss_mb: 256, repairs: 0}
