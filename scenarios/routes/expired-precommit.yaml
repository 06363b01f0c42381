name: expired-precommit
description: >
  Doris aborts a precommitted load that a checkpoint holds, as it does when Flink is down for an hour. The job cannot
  commit or repeat that load, so it must stop. With `sink.ignore.commit-error` it runs on without the rows.
source: mariadb
requires: flink-stream
tables:
  - {name: orders, preset: orders, rows: 200}
steps:
  - load: {rate: 50, for: 3s, mix: {insert: 100}}
    during:
      - {doris: precommit-expired, times: 1}
expect:
  outcome: stopped
  stop_at_step: 1
  stop_mentions: [commit, aborted]
  settle: 20s
