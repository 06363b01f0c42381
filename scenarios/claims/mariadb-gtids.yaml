name: mariadb-gtids
description: >
  The claim is that MariaDB 11's GTIDs trouble Debezium's MySQL connector, which Flink CDC embeds. Transactions go to two
  GTID domains, and the pipeline resumes from its saved position. Point CDCBENCH_MARIADB_HOME at MariaDB 11.
source: mariadb
source_settings:
  mariadb: {gtid_strict_mode: "ON"}
tables:
  - {name: orders, preset: orders, rows: 500}
setup:
  - sql: CREATE TABLE regions (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO regions VALUES (1, 'north')
steps:
  - load: {rate: 50, for: 3s}
  - sql: SET gtid_domain_id = 7; INSERT INTO regions VALUES (2, 'south'); SET gtid_domain_id = 0
  - check
  - pipeline: stop
  - sql: SET gtid_domain_id = 7; UPDATE regions SET name = 'west' WHERE id = 1; SET gtid_domain_id = 0
  - load: {rate: 50, for: 2s}
  - pipeline: start
