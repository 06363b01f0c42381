name: more-partitions
description: When a topic grows from 3 to 6 partitions under lag, a key that moves keeps its newest version.
source: [mariadb, mysql, postgres]
requires: kafka
set: {kafka.partitions: 3}
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 300, for: 6s, mix: {insert: 10, update: 80, delete: 10}}
    during:
      - {pause: apply}
      - {kafka: add-partitions, partitions: 6}
      # A producer sees new partitions when it refreshes its metadata, as it does on reconnecting.
      - {at: 2s, reset: capture->kafka}
