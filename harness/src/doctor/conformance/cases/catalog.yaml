# Partition ids, versions, comments and table states. The format is in ../case.rs.

- name: PartitionId is new after CREATE and TRUNCATE, and follows the rows through RENAME and REPLACE
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,40"]}
    - partition: {table: t, id: original, visible_version: 2}
    - sql: {run: CREATE TABLE $db.staged LIKE $db.t}
    - partition: {table: staged, id: clone, visible_version: 1}
    - sql: {run: ALTER TABLE $db.staged RENAME renamed}
    - partition: {table: renamed, id: clone, visible_version: 1}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE renamed PROPERTIES ('swap'='true')"}
    - partition: {table: t, id: clone, visible_version: 1}
    - partition: {table: renamed, id: original, visible_version: 2}
    - sql: {run: TRUNCATE TABLE $db.renamed}
    - partition: {table: renamed, id: truncated, visible_version: 1}
    - sql: {run: DROP TABLE $db.t}
    - create: {columns: "id INT, seats INT"}
    - partition: {table: t, id: recreated, visible_version: 1}
    - http_query: {run: SHOW PARTITIONS FROM $db.t, rows: 1}

- name: VisibleVersion rises with UPDATE and DELETE, and not with a failed load
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,40", "2,55"]}
    - sql: {run: UPDATE $db.t SET seats = 41 WHERE id = 1}
    - sql: {run: DELETE FROM $db.t WHERE id = 2}
    - load: {csv: ["4,10,surplus"], fails: too many filtered rows}
    - partition: {table: t, id: original, visible_version: 4}

- name: VisibleVersion rises with a load or an INSERT, and not with a schema change
  steps:
    - create: {columns: "id INT, seats INT"}
    - partition: {table: t, id: original, visible_version: 1}
    - load: {csv: ["1,40", "2,55"]}
    - partition: {table: t, id: original, visible_version: 2}
    - sql: {run: "INSERT INTO $db.t VALUES (3, 70)"}
    - partition: {table: t, id: original, visible_version: 3}
    - sql: {run: ALTER TABLE $db.t ADD COLUMN town VARCHAR(16)}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats BIGINT}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db ORDER BY JobId DESC LIMIT 1, column: State, is: FINISHED}
    - partition: {table: t, id: original, visible_version: 3}

- name: a table's comment is printed in single quotes, and is copied by LIKE
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: "ALTER TABLE $db.t MODIFY COMMENT 'first text'"}
    - definition: {table: t, contains: ["\nCOMMENT 'first text'\n"]}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t}
    - sql: {run: "ALTER TABLE $db.t MODIFY COMMENT 'second text'"}
    - definition: {table: t, contains: ["COMMENT 'second text'"], omits: [first text]}
    - definition: {table: clone, contains: ["COMMENT 'first text'"]}

- name: a column's comment follows RENAME COLUMN and LIKE, and MODIFY COLUMN erases it unless it is repeated
  steps:
    - create: {columns: "id INT, town VARCHAR(8) COMMENT 'from create'"}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN flag VARCHAR(8) COMMENT 'from add'"}
    - sql: {run: ALTER TABLE $db.t RENAME COLUMN town city}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t}
    - definition:
        table: clone
        contains: ['`city` varchar(8) NULL COMMENT "from create"', '`flag` varchar(8) NULL COMMENT "from add"']
    - sql: {run: "ALTER TABLE $db.t MODIFY COLUMN city VARCHAR(16) COMMENT 'from create'"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN flag VARCHAR(16)}
    - definition: {table: t, contains: ['`city` varchar(16) NULL COMMENT "from create"'], omits: [from add]}

- name: a table in a schema change cannot be dropped, replaced or given a comment, but can replace another
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: CREATE TABLE $db.other LIKE $db.t}
    - open: {label: blocker, line: "1,40"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats BIGINT}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: WAITING_TXN}
    - sql:
        run: DROP TABLE $db.t
        fails: "The table [t]'s state is SCHEMA_CHANGE, cannot be dropped. please cancel the operation"
    - sql:
        run: ALTER TABLE $db.t REPLACE WITH TABLE other
        fails: "Table[t]'s state(SCHEMA_CHANGE) is not NORMAL. Do not allow doing ALTER ops"
    - sql:
        run: "ALTER TABLE $db.t MODIFY COMMENT 'text'"
        fails: "Table[t]'s state(SCHEMA_CHANGE) is not NORMAL. Do not allow doing ALTER ops"
    - sql: {run: ALTER TABLE $db.other REPLACE WITH TABLE t}
    - close: {status: Success}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: FINISHED}

- name: the catalog lists Doris's own databases
  steps:
    - column: {query: SHOW DATABASES, name: Database, contains: [__internal_schema, information_schema, mysql, $db]}

- name: a missing table or database is named in the error
  steps:
    - sql: {run: DESC $db.missing, fails: "Unknown table 'missing'"}
    - sql: {run: SELECT id FROM $db.missing, fails: "Table [missing] does not exist in database|Unknown table 'missing'"}
    - sql: {run: SHOW TABLES FROM $db_missing, fails: Unknown database}

- name: DROP TABLE keeps the table in the recycle bin
  steps:
    - create: {name: $db_a, columns: "id INT, seats INT"}
    - sql: {run: DROP TABLE $db.$db_a}
    - column: {query: SHOW CATALOG RECYCLE BIN, name: Name, contains: [$db_a]}

- name: REPLACE WITH TABLE keeps the old table in the recycle bin
  since: "4.1"
  steps:
    - create: {name: $db_a, columns: "id INT, seats INT"}
    - create: {name: fresh, columns: "id INT, seats INT"}
    - sql: {run: "ALTER TABLE $db.$db_a REPLACE WITH TABLE fresh PROPERTIES ('swap'='false')"}
    - column: {query: SHOW CATALOG RECYCLE BIN, name: Name, contains: [$db_a]}

- name: REPLACE WITH TABLE does not take FORCE
  until: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - create: {name: fresh, columns: "id INT, seats INT"}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE fresh PROPERTIES ('swap'='false') FORCE", fails: FORCE}
