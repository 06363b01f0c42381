description: >
  Claim: on PostgreSQL, a route that names the database too matches no table. The run passes if the rows arrive under
  their own table's name, and notes that the route applies to nothing.
source: [postgres]
requires: flink-cdc
tables:
  - {name: orders, preset: orders, rows: 100}
pipeline:
  route:
    - {source-table: bench.public.orders, sink-table: ods.orders}
steps:
  - load: {rate: 20, for: 2s}
