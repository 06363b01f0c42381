name: too-many-versions
description: A thousand one-row transactions a second meet error -235, and the pipeline backs off and drops no load.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 2000}
steps:
  - load: {rate: 1000, for: 6s}
    during:
      - {at: 500ms, doris: compaction-held, for: 4s}
      - {at: 2s, doris: too-many-versions, for: 2500ms}
expect: {repairs: 0}
