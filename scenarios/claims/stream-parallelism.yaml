name: stream-parallelism
description: >
  Claim: a DataStream job's parallelism should be the greater of its partitions and its buckets. This compares a
  parallelism that equals the partitions with one that equals the buckets. Whether buckets matter needs real Doris.
source: mariadb
requires: flink-stream
cluster: {buckets: 4}
set: {kafka.partitions: 2}
matrix:
  parallelism: [2, 4]
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {rate: 200, for: 10s}
  - backlog: {rows: 100000, rows_per_txn: 1000}
