name: doris-connector-retry
description: >
  With its default retries, doris-kafka-connector discards a buffer whose load failed, and runs on without those rows.
  This scenario fails, with missing rows that it blames on the apply stage. `kafka/failed-load` passes without retries.
source: [mariadb, mysql, postgres]
requires: doris-connector
set:
  doris-connector.max.retries: 10
  doris-connector.retry.interval.ms: 1000
  doris-connector.buffer.flush.time: 2
tables:
  - {name: orders, preset: orders, rows: 100}
steps:
  - load: {rate: 100, for: 8s, mix: {insert: 100}}
    during:
      - {at: 3s, doris: txn-limit, times: 1}
expect:
  settle: 30s
