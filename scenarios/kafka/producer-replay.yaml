name: producer-replay
description: When the capture stage is killed and sends its recent changes again, no row goes back to an older version.
source: [mariadb, mysql, postgres]
requires: kafka
# The kill then comes about 4 s after the last offset that Debezium saved.
set: {debezium.worker.offset.flush.interval.ms: 5000}
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 200, for: 6s, skew: 1.2, mix: {insert: 20, update: 60, delete: 20}}
    during:
      - {at: 4s, kill: capture, restart_after: 500ms}
