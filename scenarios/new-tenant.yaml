name: new-tenant
description: >
  A tenant's database is picked up with no change to the file, whether it is made while the pipeline runs or while
  it is down.
source: [mariadb, mysql, postgres]
shards: 1
tables:
  - {name: orders, preset: orders, rows: 2000}
  - {name: counters, preset: narrow, rows: 200}
steps:
  - add_shard
  - load: {rate: 500, for: 3s}
  - check
  - pipeline: kill
  - add_shard
  - pipeline: start
  - load: {rate: 500, for: 3s}
  - sql: CREATE TABLE settings (name VARCHAR(20) PRIMARY KEY, value INT); INSERT INTO settings VALUES ('seats', 5)
    database: shard_2
