name: broker-killed
description: Both stages recover by themselves when the only broker is killed, and when one of three is.
source: [mariadb, mysql, postgres]
requires: kafka
matrix: {cluster.brokers: [1, 3]}
tables:
  - {name: orders, preset: orders, rows: 2000}
steps:
  - load: {rate: 300, for: 15s}
    during:
      # It stays down past its session timeout of 9 s, so that its partitions get new leaders.
      - {at: 1s, kill: kafka1, restart_after: 12s}
