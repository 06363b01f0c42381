name: routine-load-failover
description: >
  The master FE and then each BE dies while Routine Load tasks are open. The table has a DUPLICATE KEY, so an offset
  that is loaded twice shows as well as one that is skipped.
source: [mariadb, mysql, postgres]
requires: routine-load
cluster: {frontends: 3, backends: 3, replicas: 3}
set:
  routine-load.merge_type: APPEND
  routine-load.max_batch_interval: 2
  routine-load.property.max.partition.fetch.bytes: 4096
tables:
  - {name: events, rows: 100}
setup:
  - sql: CREATE TABLE events (id BIGINT PRIMARY KEY, revision INT)
  - target_sql: >
      CREATE TABLE events (id BIGINT, revision INT) DUPLICATE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 3
      PROPERTIES ('replication_num' = '3')
steps:
  - load: {rate: 200, for: 14s, mix: {insert: 100}}
    during:
      # The link carries less than is written, so no task reaches the end of its partition, and one is always open.
      - {bandwidth: kafka->apply, limit: 30kB}
      - {at: 3s, kill: fe1, restart_after: 4s}
      - {at: 8s, kill: be1, restart_after: 500ms}
      - {at: 10s, kill: be2, restart_after: 500ms}
      - {at: 12s, kill: be3, restart_after: 500ms}
