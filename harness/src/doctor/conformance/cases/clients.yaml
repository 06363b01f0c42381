# What JDBC drivers and Doris's connectors send. The format is in ../case.rs.

- name: a session answers the statements with which MySQL Connector/J connects
  steps:
    - await:
        query: >-
          /* driver */SELECT @@session.auto_increment_increment AS auto_increment_increment,
          @@character_set_results AS character_set_results, @@init_connect AS init_connect, @@language AS language,
          @@query_cache_size AS query_cache_size, @@query_cache_type AS query_cache_type, @@sql_mode AS sql_mode,
          @@transaction_isolation AS transaction_isolation
        column: query_cache_size
        is: 1048576
    - await: {query: SELECT @@session.transaction_read_only AS read_only, column: read_only, is: 0}
    - await: {query: SELECT @@session.tx_read_only AS read_only, column: read_only, is: 0}
    - sql: {run: SET character_set_results = NULL}
    - sql: {run: SET SQL_SELECT_LIMIT=DEFAULT}
    - sql: {run: SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED}
    - sql: {run: set session transaction read write}

- name: information_schema has the size and scale of a column
  steps:
    - create: {columns: "id INT, price DECIMAL(9,2)"}
    - await:
        query: >-
          SELECT COLUMN_SIZE FROM `information_schema`.`COLUMNS`
          WHERE `TABLE_SCHEMA` = '$db' AND `TABLE_NAME` = 't' AND COLUMN_NAME = 'price' AND DECIMAL_DIGITS = 2
        column: COLUMN_SIZE
        is: 9

- name: SHOW TRANSACTION finds loads by label and ID
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["1,Graz"], headers: {label: orders_1}}
    - load: {csv: ["2,Linz"], headers: {label: ordersX2}}
    - open: {label: orders_3, line: "3,Wels", headers: {two_phase_commit: true}}
    - close: {status: Success}
    - column:
        query: SHOW TRANSACTION FROM $db WHERE LABEL LIKE 'orders_%'
        name: Label
        contains: [orders_1, orders_3]
        omits: [ordersX2]
    - await: {query: "SHOW TRANSACTION FROM $db WHERE LABEL LIKE 'orders%'", column: Label, is: orders_3}
    - await: {query: "SHOW TRANSACTION FROM $db WHERE label = 'orders_1'", column: TransactionStatus, is: VISIBLE}
    - await: {query: SHOW TRANSACTION FROM $db WHERE id = $txn, column: LoadJobSourceType, is: BACKEND_STREAMING}
    - decide: {headers: {txn_id: $txn, txn_operation: abort}}
    - await: {query: SHOW TRANSACTION FROM $db WHERE id = $txn, column: TransactionStatus, is: ABORTED}
    - decide: {headers: {txn_id: $txn, txn_operation: commit}, fails: "is already aborted. abort reason"}
    - sql: {run: "SHOW TRANSACTION FROM $db WHERE label = 'absent'", fails: does not exist}
    - sql: {run: SHOW TRANSACTION FROM $db, fails: Missing transaction id}

- name: SHOW TRANSACTION rejects a condition on the status
  since: "4.0"
  steps:
    - sql: {run: "SHOW TRANSACTION FROM $db WHERE status = 'visible'", fails: Where clause should looks like}
