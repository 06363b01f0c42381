# Names, keys and defaults, and what CREATE TABLE LIKE makes of them. The format is in ../case.rs.

- name: CREATE TABLE rejects misplaced or unsupported keys, too many replicas and reserved column names
  steps:
    - create: {columns: "seats INT, id INT", fails: Key columns should be a ordered prefix of the schema}
    - create: {columns: "id STRING, seats INT", fails: String Type should not be used in key column}
    - create: {columns: "id DOUBLE, seats INT", fails: Float or double}
    - create:
        columns: "id INT, seats INT"
        properties: {replication_num: 9999}
        fails: replication num should be less than the number of available backends
    - create: {columns: "id INT, __doris_seats INT", fails: __DORIS_}
    - http_query: {run: SHOW TABLES, rows: 0}

- name: a table name starts with a letter, and a column name has no parenthesis
  until: "4.0"
  steps:
    - create: {name: _ledger, columns: "id INT, seats INT", fails: Incorrect table name}
    - create: {columns: "id INT, `seats(1)` INT", fails: Incorrect column name}

- name: a column name does not start with $, and has no space if Unicode names are allowed
  until: "3.0"
  steps:
    - create: {columns: "id INT, `$seats` INT", fails: Incorrect column name}
    - create: {columns: "id INT, `free seats` INT"}
    - sql:
        run: ALTER TABLE $db.t ADD COLUMN `sold seats` INT
        set: {enable_unicode_name_support: true}
        fails: Incorrect column name

- name: a column name does not end with a space
  since: "4.1"
  steps:
    - create: {columns: "id INT, `seats ` INT", fails: Incorrect column name}

- name: a FLOAT default must be exactly a float
  steps:
    - create: {columns: "id INT, half FLOAT DEFAULT '0.5', tenth DOUBLE DEFAULT '0.1'"}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN rate FLOAT DEFAULT '0.1'", fails: Default value will loose precision}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN rate FLOAT DEFAULT '16777217'", fails: Default value will loose precision}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN rate FLOAT DEFAULT '0.10000000149011612'"}

- name: a default is neither rounded nor cut to fit its column
  steps:
    - create: {columns: "id INT, seats INT DEFAULT '1.5'", fails: Invalid number format}
    - create: {columns: "id INT, seats TINYINT DEFAULT '128'", fails: Number out of range}
    - create: {columns: "id INT, price DECIMAL(5,2) DEFAULT '1.005'", fails: Invalid precision and scale}
    - create: {columns: "id INT, town VARCHAR(2) DEFAULT 'Graz'", fails: Default value is too long}
    - create: {columns: "id INT, born DATE DEFAULT '2031-01-01 10:00:00'", fails: is invalid}
    - create: {columns: "id INT, seen DATETIME DEFAULT CURRENT_TIMESTAMP(3)", fails: can not be greater than type precision}
    - create: {columns: "id INT, tags JSON DEFAULT '[]'", fails: default value just support null}
    - create: {columns: "id INT, seats INT NOT NULL DEFAULT NULL", fails: Can not set null default value}

- name: a DOUBLE default with an unsigned exponent makes every load fail
  since: "4.1"
  steps:
    - create: {columns: "id INT, signed_cap DOUBLE DEFAULT '1e+20'"}
    - load: {csv: ["1,2"]}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN cap DOUBLE DEFAULT '1e20'"}
    - open_fails: {label: after, message: "Unknown column '1e20'"}

- name: CREATE TABLE decodes no escape in a default, and removes the backslashes of a column's comment
  steps:
    - create: {columns: "id INT, town VARCHAR(16) DEFAULT 'L''Aquila\\\\' COMMENT 'it''s a\\\\b'"}
    - column: {query: SHOW FULL COLUMNS FROM $db.t, name: Default, contains: ["L''Aquila\\\\"]}
    - column: {query: SHOW FULL COLUMNS FROM $db.t, name: Comment, contains: ["it''s ab"]}

- name: LIKE fails on a default with a double quote
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN prefs VARCHAR(200) DEFAULT '{\"a\": 1}'"}
    - definition: {table: t, contains: ['DEFAULT "{"a": 1}"']}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t, fails: "mismatched input 'a'|Syntax error"}

- name: LIKE checks the column names that it copies
  until: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: ALTER TABLE $db.t ADD COLUMN `größe` INT, set: {enable_unicode_name_support: true}}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t, fails: "Incorrect column name 'größe'"}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t, set: {enable_unicode_name_support: true}}

- name: LIKE copies indexes, and rollups only when asked
  steps:
    - sql:
        run: >-
          CREATE TABLE $db.t (id INT, part INT, seats INT, INDEX by_seats (seats) USING INVERTED)
          DUPLICATE KEY(id, part) DISTRIBUTED BY HASH(id) BUCKETS 1 ROLLUP (by_part (part, id))
          PROPERTIES ('replication_num'='1')
    - sql: {run: CREATE TABLE $db.plain LIKE $db.t}
    - definition: {table: plain, contains: ["INDEX by_seats (`seats`) USING INVERTED"]}
    - column: {query: DESC $db.plain ALL, name: IndexName, contains: [plain], omits: [by_part]}
    - sql: {run: CREATE TABLE $db.whole LIKE $db.t WITH ROLLUP}
    - column: {query: DESC $db.whole ALL, name: IndexName, contains: [whole, by_part]}

- name: BUCKETS AUTO is ten buckets unless the size is estimated
  steps:
    - sql: {run: "CREATE TABLE $db.t (id INT) DISTRIBUTED BY HASH(id) BUCKETS AUTO PROPERTIES ('replication_num'='1')"}
    - column: {query: SHOW PARTITIONS FROM $db.t, name: Buckets, contains: ["10"]}
    - sql:
        run: >-
          CREATE TABLE $db.small (id INT) DISTRIBUTED BY HASH(id) BUCKETS AUTO
          PROPERTIES ('replication_num'='1', 'estimate_partition_size'='10M')
    - column: {query: SHOW PARTITIONS FROM $db.small, name: Buckets, contains: ["1"]}
