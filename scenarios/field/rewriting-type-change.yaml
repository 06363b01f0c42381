name: rewriting-type-change
description: Values and keys that an ALTER rewrites with no row events end equal to the source.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql:
      mariadb: ALTER TABLE t MODIFY v DECIMAL(6, 2), DROP PRIMARY KEY, ADD PRIMARY KEY (v)
      postgres: ALTER TABLE t ALTER v TYPE bigint USING v + 1
  - check
  - sql:
      mariadb: INSERT INTO t VALUES (3, 30.75); ALTER TABLE t MODIFY v DECIMAL(6, 0)
      postgres: INSERT INTO t VALUES (3, 30); ALTER TABLE t ALTER v TYPE bigint USING v * 2
  - check
  - sql:
      mariadb: ALTER TABLE t MODIFY id VARCHAR(9); UPDATE t SET id = 'x' WHERE id = '1'
      postgres: |
        ALTER TABLE t ALTER id TYPE text USING 'k' || id;
        UPDATE t SET id = 'x' WHERE id = 'k1';
        ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v);
        DELETE FROM t WHERE id = 'k2';
