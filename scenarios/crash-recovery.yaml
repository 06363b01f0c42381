name: crash-recovery
description: >
  No row is lost, repeated out of order or left half-applied when the pipeline is killed at its most delicate moments,
  or when the source, a BE or the FE crashes.
source: [mariadb, mysql, postgres]
# The proxy cannot find the middle of a transaction under TLS, which MySQL and MariaDB 11.4 offer by default.
source_settings:
  mariadb: {ssl: "OFF"}
  mysql: {tls_version: ""}
tables:
  - {name: orders, preset: orders, rows: 100000}
  - {name: returns, preset: orders, rows: 10000}
setup:
  - sql: CREATE TABLE regions (id INT PRIMARY KEY, name VARCHAR(20)); INSERT INTO regions VALUES (1, 'north')
during_snapshot:
  - {when: mid-snapshot, kill: pipeline, restart_after: 500ms}
steps:
  - load: {name: pipeline crashes, rate: 1000, for: 15s, rows_per_txn: 5, rollback: 5}
    during:
      - {at: 2s, kill: pipeline, restart_after: 1s}
      - {at: 6s, when: mid-transaction, kill: pipeline, restart_after: 500ms}
      - {at: 10s, when: before-reply, kill: pipeline, restart_after: 500ms}
  - sql: ALTER TABLE regions ADD COLUMN manager INT; INSERT INTO regions VALUES (2, 'south', 7)
    during:
      - {when: during-ddl, kill: pipeline, restart_after: 500ms}
  - load: {name: servers crash, rate: 1000, for: 20s, rows_per_txn: 5, rollback: 5}
    during:
      - {at: 2s, when: before-reply, kill: be1, restart_after: 1s}
      - {at: 7s, kill: fe1, restart_after: 1s}
      - {at: 12s, kill: source, restart_after: 1s}
expect:
  repairs: 0
