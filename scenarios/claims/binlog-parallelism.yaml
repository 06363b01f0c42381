description: "Claim: one reader limits the binlog, so a higher parallelism does not drain it faster. Compare the drain rates."
source: [mariadb]
matrix:
  parallelism: [1, 4, 8]
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - backlog: {rows: 200000, warm_up: true}
  - backlog: {rows: 500000, spool: true}
