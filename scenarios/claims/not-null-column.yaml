description: >
  Claim: adding a NOT NULL column without a default can stop the job. The old rows hold 0 at the source.
source: [mariadb]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      ALTER TABLE t ADD COLUMN channel INT NOT NULL;
      INSERT INTO t VALUES (3, 30, 7);
expect: {settle: 20s}
