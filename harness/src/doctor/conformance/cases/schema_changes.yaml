# The column changes that an FE accepts. The format is in ../case.rs.

- name: a key cannot be dropped, and a distribution column cannot change its type
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN id BIGINT KEY, fails: Can not modify distribution column}
    - sql:
        run: ALTER TABLE $db.t DROP COLUMN id
        fails: Can not drop key column|Can not drop partition or distribution column

- name: MODIFY COLUMN keeps the default, and narrows neither the type nor the nullability
  steps:
    - create: {columns: "id INT, seats INT, rate DOUBLE, town VARCHAR(8) DEFAULT 'Graz'"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats INT NOT NULL, fails: Can not change from nullable to non-nullable}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats SMALLINT, fails: Can not change INT to SMALLINT}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats DATE, fails: Can not change INT to DATE}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN rate VARCHAR(31), fails: Can not change from wider type}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN town VARCHAR(16), fails: Can not change default value}

- name: a VARCHAR key grows at once, and repeating the change is an error
  steps:
    - create: {columns: "id VARCHAR(8), seats INT"}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN id VARCHAR(16) KEY}
    - column: {query: DESC $db.t, name: Type, contains: [varchar(16)]}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN id VARCHAR(16) KEY, fails: Nothing is changed}

- name: DESC prints an expression default like a text, but MODIFY COLUMN must repeat it unquoted
  steps:
    - create: {columns: "id INT, seen DATETIME DEFAULT CURRENT_TIMESTAMP"}
    - column: {query: DESC $db.t, name: Default, contains: [CURRENT_TIMESTAMP]}
    - sql:
        run: "ALTER TABLE $db.t MODIFY COLUMN seen DATETIME(3) DEFAULT 'CURRENT_TIMESTAMP'"
        fails: "date literal [CURRENT_] is invalid"
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seen DATETIME(3) DEFAULT CURRENT_TIMESTAMP}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: FINISHED}
    - definition: {table: t, contains: ["`seen` datetime(3) NULL DEFAULT CURRENT_TIMESTAMP"]}

- name: ALTER TABLE cannot state ON UPDATE
  until: "4.0"
  steps:
    - create: {columns: "id INT, seen DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP"}
    - definition: {table: t, contains: [DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP]}
    - sql:
        run: ALTER TABLE $db.t MODIFY COLUMN seen DATETIME(3) DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
        fails: Syntax error
    - sql:
        run: ALTER TABLE $db.t ADD COLUMN changed DATETIME DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP
        fails: Syntax error

- name: an open load delays a schema change, which blocks other ALTERs
  steps:
    - create: {columns: "id INT, price DECIMAL(6,1)"}
    - open: {label: blocker, line: "1,2.5"}
    - sql: {run: "ALTER TABLE $db.t MODIFY COLUMN price DECIMAL(12,3)"}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: WAITING_TXN}
    - sql: {run: ALTER TABLE $db.t ADD COLUMN seats INT, fails: is not NORMAL}
    - close: {status: Success}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: FINISHED}
