name: add-column-default
description: Old rows show a new column's default with no write to prompt it, also when it differs from row to row.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: |
      ALTER TABLE t ADD c INT NOT NULL DEFAULT 7;
      ALTER TABLE t ADD s VARCHAR(20) DEFAULT 'it''s "so"';
      ALTER TABLE t ALTER c SET DEFAULT 8;
  - check
  - sql: ALTER TABLE t ADD ts TIMESTAMP DEFAULT CURRENT_TIMESTAMP
  - check
  - sql:
      mariadb: ALTER TABLE t ADD n INT NOT NULL AUTO_INCREMENT UNIQUE
      postgres: |
        ALTER TABLE t ADD n serial, ADD r uuid DEFAULT gen_random_uuid();
        ALTER TABLE t ADD b bytea DEFAULT '\x00ff', ADD f bool DEFAULT true, ADD l int[] DEFAULT '{1,2}', ADD e text DEFAULT '';
