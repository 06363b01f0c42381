name: routine-load-ddl
description: >
  The claim is that Routine Load suits stable tables, and needs a person for DDL. Three stable tables stay exact. Then
  one gains a column, and its job runs on without it and reports no error. The run fails as `diverged` after its first
  two checks have passed, which reproduces the claim.
source: [mariadb, mysql, postgres]
requires: routine-load
tables:
  - {name: orders, preset: orders, rows: 500, count: 3}
steps:
  - load: {name: stable tables, rate: 100, for: 3s}
  - check
  - sql: ALTER TABLE orders_0 ADD COLUMN channel INT; UPDATE orders_0 SET channel = 7
expect:
  settle: 15s
