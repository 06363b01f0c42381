name: random-chaos
description: Recoverable faults drawn from the seed, some overlapping, leave every row right and none ever out of order.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 2000}
  - {name: returns, preset: orders, rows: 200}
steps:
  - load: {rate: 600, for: 6s, rows_per_txn: 3, rollback: 5, mix: {insert: 25, update: 60, delete: 15}}
    during:
      - {random: 8, for: 5s}
expect:
  repairs: 0
