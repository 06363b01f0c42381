description: >
  Claim: 200 tables strain the source's connections. A SQL job has a binlog connection for each source table, which is
  more than the 151 that MySQL allows by default. A Flink CDC pipeline has one for all.
source: [mariadb]
source_settings: {max_connections: 151}
tables:
  - {name: counters, preset: narrow, rows: 10, count: 200}
steps:
  - load: {rate: 100, for: 5s}
