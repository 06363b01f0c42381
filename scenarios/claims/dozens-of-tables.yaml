description: "Claim: a parallelism of 4 serves dozens of tables."
source: [mariadb]
set: {parallelism: 4}
tables:
  - {name: orders, preset: orders, rows: 100, count: 36}
steps:
  - load: {rate: 200, for: 10s}
