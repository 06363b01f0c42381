name: batch-rerun
description: >
  A batch copy is killed after it has loaded rows, and runs again after the source has deleted some of them. No deleted
  row stays, no row of a table without a key is doubled, and readers never see a table empty or partly filled.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 5000}
setup:
  - sql: CREATE TABLE visits (page VARCHAR(20), hits INT); INSERT INTO visits VALUES ('home', 1), ('home', 1), ('cart', 2)
steps:
  - load: {rate: 50, for: 20s, mix: {insert: 20, delete: 80}}
    during:
      - {when: before-reply, kill: pipeline, restart_after: 1s}
