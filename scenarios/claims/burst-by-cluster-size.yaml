description: >
  Claim: at parallelism 4 and a 1 s flush, a burst of 30,000 rows drains at 3,323 rows a second on 2 BEs, 4,495 on 4, and
  3,821 with 3 FEs, while latency stays at 2.2 s. Only real Doris can show it, since doris-sim has no model of speed.
  On flink-sql, `--set cluster.buckets=16` shows whether more buckets help.
source: [mariadb]
matrix:
  cluster.backends: [2, 4]
  cluster.frontends: [1, 3]
set:
  parallelism: 4
  sink.buffer-flush.interval: 1s
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {name: lone rows, rate: 0.5, for: 20s, mix: {insert: 100}}
  - backlog: {rows: 30000}
