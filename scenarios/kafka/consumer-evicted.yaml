name: consumer-evicted
description: A consumer that is paused until its group evicts it, with a load in flight, commits nothing stale when it resumes.
source: [mariadb, mysql, postgres]
requires: kafka
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 100, for: 17s, skew: 1.2, mix: {insert: 10, update: 80, delete: 10}}
    during:
      - {at: 1s, deliver_late: doris}
      - {at: 1s, when: before-reply, kafka: evict-consumer}
