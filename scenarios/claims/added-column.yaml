description: >
  Claim: a column that the source gains follows into Doris. A Flink SQL job runs on without it.
source: [mariadb]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      ALTER TABLE t ADD COLUMN channel INT;
      UPDATE t SET channel = 7, v = 11 WHERE id = 1;
expect: {settle: 20s}
