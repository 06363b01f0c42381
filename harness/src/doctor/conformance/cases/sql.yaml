# Rows through schema changes, and the ways of sending SQL. The format is in ../case.rs.

- name: a field sent before its column is lost, adding one is immediate, and widening one is a job
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,40"]}
    - load:
        json: ['{"id":2,"seats":55,"flag":"early"}']
        headers: {columns: "id,seats,flag", strict_mode: true}
        counts: [1, 1, 0]
    - sql: {run: 'ALTER TABLE $db.t ADD COLUMN flag VARCHAR(8) DEFAULT "none"'}
    - rows: [[1, 40, none], [2, 55, none]]
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN seats BIGINT}
    - await:
        query: SHOW ALTER TABLE COLUMN FROM $db WHERE TableName='t' ORDER BY CreateTime DESC LIMIT 1
        column: State
        is: FINISHED
    - load: {csv: ["3,5000000000,late"]}
    - rows: [[1, 40, none], [2, 55, none], [3, 5000000000, late]]

- name: a load that is open across a schema change has its rows converted
  steps:
    - create: {columns: "id INT, price DECIMAL(6,1)"}
    - open: {label: blocker, line: "1,2.5"}
    - sql: {run: "ALTER TABLE $db.t MODIFY COLUMN price DECIMAL(12,3)"}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: WAITING_TXN}
    - close: {status: Success}
    - await: {query: SHOW ALTER TABLE COLUMN FROM $db, column: State, is: FINISHED}
    - rows: [[1, "2.500"]]

- name: REPLACE WITH TABLE discards the rows, and those of a load that is open across it
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["1,Graz"]}
    - sql: {run: CREATE TABLE $db.fresh LIKE $db.t}
    - open: {label: late, line: "3,Wels"}
    - sql: {run: "ALTER TABLE $db.t REPLACE WITH TABLE fresh PROPERTIES ('swap'='false')"}
    - close: {status: Success}
    - rows: []
    - load: {csv: ["2,Linz"]}
    - rows: [[2, Linz]]

- name: the HTTP query API applies its row limit only to a reply that is not streamed
  steps:
    - create: {columns: "id INT, seats INT, town VARCHAR(16)"}
    - http_query: {run: DESC $db.t, limit: 2, rows: 3}
    - http_query: {run: DESC $db.t, limit: 2, headers: {X-Doris-Stream: false}, rows: 2}

- name: the HTTP query API prints a decimal near zero with an exponent
  steps:
    - http_query: {run: SELECT 0.0000000001 AS tiny, contains: ["1E-10"]}
    - http_query: {run: SELECT 0.0000001000 AS tiny, contains: ["1.000E-7"]}
    - http_query: {run: SELECT 0.0000000000 AS zero, contains: ["0E-10"]}
    - http_query: {run: SELECT 0.0000010000 AS small, contains: ["0.0000010000"]}
    - await: {query: SELECT 0.0000000001 AS tiny, column: tiny, is: "0.0000000001"}

- name: the HTTP query API rejects a statement while its threads are busy
  steps:
    - http_overload: {run: SHOW TABLES, fails: rejected from SQL submitter}

- name: the HTTP query API wraps an error in a JDBC exception
  steps:
    - http_query: {run: DESC $db.missing, contains: ["Failed to execute sql: java.sql.SQL", Unknown table, missing]}

- name: a syntax error does not say that it is one
  since: "3.1"
  steps:
    - sql: {run: CREATE TABLE $db.t (id INT 7), fails: "mismatched input|extraneous input|no viable alternative"}

- name: a session takes the variables that the harness sets, and rejects an unknown one
  steps:
    - sql: {run: SYNC, set: {enable_sql_cache: false, enable_strong_consistency_read: true, sql_select_limit: 100}}
    - sql: {run: SET no_such_variable = 1, fails: Unknown system variable}

- name: the MySQL protocol poses as 5.7, without the variable socket
  steps:
    - greeting: ["5.7.99", mysql_native_password]
    - sql: {run: SELECT @@socket, fails: system variable}
    - await: {query: SELECT @@wait_timeout AS seconds, column: seconds, is: 28800}
