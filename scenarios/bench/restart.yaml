name: restart
description: The lag that a kill and an immediate restart of the pipeline cause.
tables: [{name: orders, preset: orders, rows: 10000}]
steps:
  - load: {rate: 200, for: 6s, mix: {insert: 100}}
    during:
      - {at: 2s, kill: pipeline, restart_after: 1ms}
