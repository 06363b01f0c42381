name: network-faults
description: >
  Slow, narrow, silent and broken links cost only time: lost replies load nothing twice, and a load that arrives after
  its successor sends no row backwards.
source: [mariadb, mysql, postgres]
# The proxy cannot find the middle of a transaction under TLS, which MySQL and MariaDB 11.4 offer by default.
source_settings:
  mariadb: {ssl: "OFF"}
  mysql: {tls_version: ""}
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - load: {name: source link, rate: 1000, for: 20s, rows_per_txn: 5}
    during:
      - {at: 1s, delay: source, by: 300ms, for: 2s}
      - {at: 4s, bandwidth: source, limit: 50kB, for: 2s}
      - {at: 8s, black_hole: source, for: 2s}
      - {at: 12s, when: mid-transaction, reset: source}
      - {at: 16s, cut: source, after: 10kB}
  - load: {name: Doris link, rate: 1000, for: 30s, rows_per_txn: 5, mix: {insert: 20, update: 70, delete: 10}}
    during:
      - {at: 1s, delay: doris, by: 300ms, for: 3s}
      - {at: 5s, bandwidth: doris, limit: 50kB, for: 3s}
      - {at: 10s, black_hole: doris, for: 3s}
      - {at: 15s, when: before-reply, reset: doris}
      - {at: 18s, cut: doris, after: 10kB}
      - {at: 21s, lose_reply: doris, times: 2}
      - {at: 24s, deliver_late: doris}
expect:
  repairs: 0
