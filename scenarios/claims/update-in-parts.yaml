description: >
  Claim: checkpoints go on through an update of millions of rows if it is made in transactions of 50,000. Compare with
  claims/update-in-one-transaction.
source: [mariadb]
set:
  flink.execution.checkpointing.timeout: 10s
tables:
  - {name: orders, preset: orders, rows: 2000000}
steps:
  - backlog: {rows: 2000000, rows_per_txn: 50000, mix: {update: 100}}
expect:
  settle: 5m
