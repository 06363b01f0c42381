name: failed-load
description: A load that fails while its buffer spans several polls is sent again whole.
source: [mariadb, mysql, postgres]
requires: kafka
set: {sink.buffer-flush.interval: 2s}
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {rate: 300, for: 8s}
    during:
      - {at: 2s, doris: txn-limit, times: 1}
      - {at: 5s, cut: doris, after: 2kB}
