name: dead-connection
description: >
  A connection to the source that falls silent for good is noticed, and a transaction that was cut in the middle is
  read again from its start.
source: [mariadb, mysql, postgres]
# The proxy cannot find the middle of a transaction under TLS, which MySQL and MariaDB 11.4 offer by default.
source_settings:
  mariadb: {ssl: "OFF"}
  mysql: {tls_version: ""}
tables:
  - {name: orders, preset: orders, rows: 2000}
set:
  heartbeat.interval: 1s
steps:
  - load: {rate: 1000, for: 4s, rows_per_txn: 50}
    during:
      - {at: 1s, when: mid-transaction, reset: source}
      - {at: 3s, strand: source}
expect: {repairs: 0}
