name: repeated-full-scans
description: >
  The claim is that repeated full scans overload the source. A large table changes slowly, so a batch route reads
  hundreds of rows for each one that changed. Compare the source's write times with those under a pipeline that reads
  the log, as with `--pipeline datax --against reference`.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 200000}
steps:
  - load: {name: light writes, rate: 100, for: 30s}
