# An account with only the grants of a pipeline. The format is in ../case.rs.

- name: five privileges on a database are enough to define, load, fence and replace its tables
  steps:
    - create_account
    - column:
        query: SHOW GRANTS
        name: DatabasePrivs
        contains:
          - "internal.$db: Select_priv,Load_priv,Alter_priv,Create_priv,Drop_priv; \
            internal.information_schema: Select_priv; internal.mysql: Select_priv"
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,40"]}
    - open: {label: fenced, line: "2,55"}
    - decide: {headers: {label: fenced, txn_operation: abort}}
    - state: {label: fenced, is: ABORTED}
    - close: {status: Fail}
    - sql: {run: SYNC}
    - sql: {run: ALTER TABLE $db.t ADD COLUMN town VARCHAR(16)}
    - sql: {run: "ALTER TABLE $db.t MODIFY COMMENT 'text'"}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: FINISHED}
    - partition: {table: t, id: original, visible_version: 2}
    - sql: {run: CREATE TABLE $db.fresh LIKE $db.t}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE fresh PROPERTIES ('swap'='false')"}
    - definition: {table: t, contains: ["COMMENT 'text'"]}
    - sql: {run: DROP TABLE $db.t FORCE}

- name: an account sees and changes no other database, and manages no account
  steps:
    - create_account
    - column: {query: SHOW DATABASES, name: Database, contains: [$db, mysql], omits: [__internal_schema]}
    - sql: {run: CREATE DATABASE $db_other, fails: Access denied}
    - sql: {run: "DROP USER '$db_other'@'%'", fails: Access denied}

- name: only an administrator or an operator can list the nodes
  until: "3.0"
  steps:
    - create_account
    - sql: {run: SHOW FRONTENDS, fails: (ADMIN/OPERATOR) privilege}
    - sql: {run: SHOW BACKENDS, fails: (ADMIN/OPERATOR) privilege}
