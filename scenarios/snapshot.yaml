name: snapshot
description: >
  A large snapshot hands over to the log with no gap while writes go on, and shows what it costs the source in
  connections and write latency: compare the load during it with the load after it.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 2000000}
wait_for_snapshot: false
steps:
  - load: {name: during the snapshot, rate: 500, for: 10s}
  - check
  - load: {name: after the snapshot, rate: 500, for: 10s}
