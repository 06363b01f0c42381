name: stale-offsets
description: No deleted row returns after a kill between a load and its offset commit, or after the offsets are rewound.
source: [mariadb, mysql, postgres]
requires: kafka
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {rate: 200, for: 5s, mix: {insert: 30, update: 40, delete: 30}}
    during:
      - {at: 2s, when: before-reply, kill: apply, restart_after: 500ms}
  - check
  - load: {rate: 200, for: 5s, mix: {insert: 30, update: 40, delete: 30}}
    during:
      - {at: 2s, kafka: rewind-offsets}
