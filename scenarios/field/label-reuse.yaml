name: label-reuse
description: New rows load after a restart with the same label prefix and other batch bounds, and after labels expire.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 2000}
steps:
  - load: {rate: 500, for: 2s}
  - redeploy: {set: {sink.buffer-flush.interval: 2s, sink.buffer-flush.max-rows: 10000}}
  - load: {rate: 500, for: 4s}
    during:
      - {at: 500ms, when: before-reply, kill: pipeline, restart_after: 1500ms}
      - {at: 2800ms, doris: expire-labels}
expect: {repairs: 0}
