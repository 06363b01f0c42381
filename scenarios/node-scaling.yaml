name: node-scaling
description: >
  No row is lost while Doris grows from three BEs to five and back, and from one FE to three and back, with latency and
  throughput for each stage.
source: [mariadb, mysql, postgres]
# Doris gives its own tables three replicas once it has three BEs, and then keeps at least that many.
cluster: {frontends: 1, backends: 3}
# Enough buckets for every BE to hold some, although the table is small.
set: {table.create.properties.estimate_partition_size: 50G}
tables:
  - {name: orders, preset: orders, rows: 50000}
steps:
  - load: {name: 1 FE and 3 BEs, rate: 2000, for: 10s}
  - load: {name: to 5 BEs, rate: 2000, for: 10s}
    during:
      - {at: 1s, add: be}
      - {at: 1s, add: be}
  - load: {name: to 3 FEs, rate: 2000, for: 10s}
    during:
      - {at: 1s, add: fe}
      - {at: 1s, add: fe}
  - load: {name: back to 3 BEs, rate: 2000, for: 10s}
    during:
      - {at: 1s, remove: be}
      - {at: 1s, remove: be}
  - load: {name: back to 1 FE, rate: 2000, for: 10s}
    during:
      - {at: 1s, remove: fe}
      - {at: 1s, remove: fe}
