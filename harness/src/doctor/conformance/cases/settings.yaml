# Table properties, column definitions and session variables. The format is in ../case.rs.

- name: SHOW CREATE TABLE lists the default properties, and omits a disabled light_schema_change
  steps:
    - create: {columns: "id INT, seats INT", properties: {light_schema_change: "false"}}
    - definition:
        table: t
        contains: ['"storage_format" = "V2"', '"disable_auto_compaction" = "false"']
        omits: [light_schema_change]
    - sql: {run: ALTER TABLE $db.t RENAME COLUMN seats places, fails: without column unique id}

- name: the value of a table property is checked
  steps:
    - create: {columns: id INT, properties: {compression: rar}, fails: unknown compression type}
    - create: {columns: id INT, properties: {bloom_filter_columns: missing}, fails: Bloom filter column does not exist}
    - create: {columns: id INT, properties: {enable_unique_key_merge_on_write: "yes"}, fails: must be `true` or `false`}

- name: the longest CHAR is printed as character, and a VARCHAR of length 0 is the longest
  steps:
    - create: {columns: "id INT, code CHAR(254), line CHAR(255), note VARCHAR(0)"}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t}
    - column: {query: DESC $db.clone, name: Type, contains: [char(254), character(255), varchar(65533)]}

- name: DESC ALL gives the internal names of types
  steps:
    - create: {columns: "id INT, born DATE, seen DATETIME, price DECIMAL(9,2)"}
    - column: {query: DESC $db.t ALL, name: InternalType, contains: [datev2, datetimev2(0), "decimalv3(9,2)"]}

- name: DESC marks the values of a merge-on-read table with REPLACE
  steps:
    - create: {columns: "id INT, seats INT", properties: {enable_unique_key_merge_on_write: "false"}}
    - column: {query: DESC $db.t, name: Extra, contains: [REPLACE]}

- name: MODIFY COLUMN that repeats a definition is accepted once for an added column
  steps:
    - create: {columns: id INT}
    - sql: {run: ALTER TABLE $db.t ADD COLUMN note VARCHAR(8)}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN note VARCHAR(8)}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN note VARCHAR(8), fails: Nothing is changed}

- name: MODIFY COLUMN that repeats a definition of CREATE TABLE is rejected
  until: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats INT, fails: Nothing is changed}

- name: column names outside ASCII are compared without regard to case
  steps:
    - create: {columns: id INT}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN `über` INT", set: {enable_unicode_name_support: true}}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN `ÜBER` INT", set: {enable_unicode_name_support: true}, fails: already exists}

- name: a size estimate needs BUCKETS AUTO
  steps:
    - create: {columns: id INT, properties: {estimate_partition_size: 1G}, fails: Unknown properties}

- name: an escaped quote in a table's comment breaks LIKE
  until: "4.0"
  steps:
    - create: {columns: id INT}
    - sql: {run: "ALTER TABLE $db.t MODIFY COMMENT 'it\\'s new'"}
    - sql: {run: CREATE TABLE $db.clone LIKE $db.t, fails: input|Syntax error}

- name: an escaped quote in a default makes every load fail
  since: "4.1"
  steps:
    - create: {columns: "id INT, town VARCHAR(16) DEFAULT 'it\\'s new'"}
    - open_fails: {label: quoted, message: SyntaxParseException}

- name: ON UPDATE needs a merge-on-write table
  steps:
    - create:
        columns: id INT, seen DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
        properties: {enable_unique_key_merge_on_write: "false"}
        fails: "in unique table with merge-on-write enabled|Encountered: ON"

- name: the variables that would change the rows of a scan can be reset
  steps:
    - sql: {run: SET dry_run_query = false}
    - sql: {run: SET serde_dialect = 'doris'}
    - sql: {run: SET skip_delete_sign = false}
    - sql: {run: SET skip_delete_bitmap = false}
    - sql: {run: SET skip_delete_predicate = false}
    - sql: {run: SET skip_storage_engine_merge = false}
    - sql: {run: SET skip_missing_version = false}
    - sql: {run: SET skip_bad_tablet = false}
