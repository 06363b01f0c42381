# Catalogs and Broker Loads, as far as they go without a source or an S3 server. The format is in ../case.rs.

- name: a catalog must exist to be read or dropped, and the internal one is neither created nor dropped
  since: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql: {run: INSERT INTO $db.t SELECT * FROM $db_none.shop.t, fails: does not exist}
    - sql:
        run: INSERT INTO $db.t SELECT * FROM query('catalog' = '$db_none', 'query' = 'SELECT 1, 2')
        fails: "Catalog not found: $db_none"
    - sql: {run: REFRESH CATALOG $db_none, fails: Unknown catalog}
    - sql: {run: DROP CATALOG $db_none, fails: No catalog found}
    - sql: {run: DROP CATALOG IF EXISTS $db_none}
    - sql: {run: DROP CATALOG internal, fails: Internal catalog can't be dropped}
    - sql: {run: CREATE CATALOG internal PROPERTIES ('type' = 'jdbc'), fails: Internal catalog name can't be create}
    - column: {query: SHOW CATALOGS, name: CatalogName, contains: [internal], omits: [$db_none]}

- name: a JDBC catalog needs a type, a known database and a driver's jar
  since: "4.0"
  steps:
    - sql: {run: CREATE CATALOG $db_c PROPERTIES ('user' = 'a'), fails: Missing property 'type'}
    - sql:
        run: CREATE CATALOG $db_c PROPERTIES ('type' = 'jdbc', 'jdbc_url' = 'jdbc:none://source.invalid')
        fails: Unsupported jdbc database type
    - sql:
        run: >
          CREATE CATALOG $db_c PROPERTIES ('type' = 'jdbc', 'jdbc_url' = 'jdbc:mysql://source.invalid',
          'driver_url' = 'drivers/mysql', 'driver_class' = 'com.mysql.cj.jdbc.Driver')
        fails: Invalid driver URL format

- name: privileges on a database do not let an account create a catalog
  since: "4.0"
  steps:
    - create_account
    - sql: {run: CREATE CATALOG $db_c PROPERTIES ('type' = 'jdbc'), fails: to catalog '$db_c'}

# Each fails before Doris connects to the endpoint.
- name: LOAD LABEL is validated before a job exists
  since: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql:
        run: >
          LOAD LABEL $db.first (DATA INFILE ('s3://bucket/*') INTO TABLE absent) WITH S3 ('s3.endpoint' =
          'http://s3.invalid', 's3.region' = 'r', 's3.access_key' = 'a', 's3.secret_key' = 's', 'use_path_style' = 'true')
        fails: Unknown table 'absent'
    - sql:
        run: >
          LOAD LABEL $db.first (MERGE DATA INFILE ('s3://bucket/*') INTO TABLE t) WITH S3 ('s3.endpoint' =
          'http://s3.invalid', 's3.region' = 'r', 's3.access_key' = 'a', 's3.secret_key' = 's', 'use_path_style' = 'true')
        fails: Excepted DELETE ON clause
    - sql: {run: CANCEL LOAD FROM $db WHERE LABEL = 'first', fails: Load job does not exist}

- name: SHOW LOAD does not list a Stream Load
  steps:
    - create: {columns: "id INT, seats INT"}
    - open: {label: streamed, line: "1,40"}
    - close: {status: Success}
    - column: {query: SHOW LOAD FROM $db, name: Label, omits: [streamed]}
