description: >
  Claim: dropping a column can stop the job.
source: [mariadb]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      ALTER TABLE t DROP COLUMN v;
      INSERT INTO t VALUES (3);
expect: {settle: 20s}
