name: unknown-load-outcome
description: A load whose reply is lost, misleading or never read is applied once, and never after its successor.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 500, for: 9s, mix: {insert: 20, update: 70, delete: 10}}
    during:
      - {at: 500ms, lose_reply: doris}
      - {at: 2s, doris: publish-timeout, times: 1}
      - {at: 4500ms, doris: hidden-commit, times: 1}
      - {at: 6s, when: before-reply, kill: pipeline, restart_after: 300ms}
expect: {repairs: 0}
