name: consumer-rebalance
description: A consumer that joins the group and leaves, while buffers hold frequently updated keys, sends no row backwards.
source: [mariadb, mysql, postgres]
requires: kafka
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 300, for: 8s, skew: 1.2, mix: {insert: 10, update: 80, delete: 10}}
    during:
      - {at: 1s, kafka: rebalance, for: 2s}
