description: >
  Claim: changing a column's type can stop the job.
source: [mariadb]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      ALTER TABLE t MODIFY v VARCHAR(20);
      INSERT INTO t VALUES (3, 'thirty');
expect: {settle: 20s}
