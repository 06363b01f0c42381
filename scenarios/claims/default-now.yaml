description: "Claim: Flink CDC copies PostgreSQL's `DEFAULT now()` into a CREATE TABLE that Doris rejects."
source: [postgres]
requires: flink-cdc
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, created_at TIMESTAMP DEFAULT now()); INSERT INTO t (id) VALUES (1)
steps:
  - sql: INSERT INTO t (id) VALUES (2)
expect: {outcome: stopped, stop_at_step: 0, settle: 2m}
