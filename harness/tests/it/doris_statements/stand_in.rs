//! What doris-sim makes of a real source and of real files.

use std::time::Duration;

use cdcbench::engine::{Engine, Row, Server, Session};
use cdcbench::env::s3::S3Client;
use cdcbench::model::S3Bucket;
use secrecy::ExposeSecret;

use super::S3Fixture;
use crate::support::{SourceKind, Up};

/// Creates the table `t`, with text columns, in a new database, and uses that.
async fn create_target(session: &mut Session, database: &str, column_names: &[&str]) {
    let columns: String = column_names.iter().map(|name| format!(", {name} STRING")).collect();
    let creation = format!(
        "CREATE TABLE t (id INT{columns}) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 \
         PROPERTIES ('replication_num' = '1')"
    );
    for statement in [
        format!("CREATE DATABASE {database}"),
        format!("USE {database}"),
        creation,
    ] {
        session.execute(&statement).await.unwrap();
    }
}

async fn read_target(session: &mut Session) -> Vec<String> {
    let rows = session.query("SELECT * FROM t ORDER BY id").await.unwrap();
    let format_row =
        |row: &Row| Vec::from_iter(row.values.iter().map(|value| value.as_deref().unwrap_or("NULL"))).join("|");
    rows.iter().map(format_row).collect()
}

/// `url_path` follows the source's address.
async fn create_catalog(session: &mut Session, name: &str, source: &Server, url_path: &str) {
    let (scheme, driver_class) = match source.engine {
        Engine::Postgres => ("postgresql", "org.postgresql.Driver"),
        Engine::Mariadb | Engine::Mysql => ("mysql", "com.mysql.cj.jdbc.Driver"),
    };
    let statement = format!(
        "CREATE CATALOG {name} PROPERTIES ('type' = 'jdbc', 'jdbc_url' = 'jdbc:{scheme}://{}/{url_path}', \
         'driver_url' = 'driver.jar', 'driver_class' = '{driver_class}', 'user' = '{}', 'password' = '{}')",
        source.address,
        source.account.user,
        source.account.password.expose_secret()
    );
    session.execute(&statement).await.unwrap();
}

async fn expect_failure(session: &mut Session, statement: &str, expected_fragment: &str) {
    let error = session.execute(statement).await.unwrap_err().to_string();
    assert!(error.contains(expected_fragment), "{error}");
}

#[tokio::test]
async fn a_catalog_maps_mysql_types_and_caches_a_tables_columns() {
    let up = Up::get_shared(SourceKind::Mariadb);
    let server = up.server(Engine::Mariadb);
    let mut source = server.connect(None).await.unwrap();
    let setup = "CREATE DATABASE jdbc_types; USE jdbc_types; SET sql_mode = '';
        CREATE TABLE t (id INT, big BIGINT UNSIGNED, bytes VARBINARY(4), flag BIT(1), day DATE);
        INSERT INTO t VALUES (1, ~0, X'00AB', 1, '0000-00-00')";
    source.execute(setup).await.unwrap();
    let mut doris = up.doris().connect().await.unwrap();
    create_target(&mut doris, "jdbc_types", &["big", "bytes", "flag", "day"]).await;
    create_catalog(&mut doris, "plain", &server, "").await;
    create_catalog(&mut doris, "lenient", &server, "?zeroDateTimeBehavior=convertToNull").await;

    expect_failure(
        &mut doris,
        "INSERT INTO t SELECT * FROM plain.jdbc_types.t",
        "Zero date",
    )
    .await;
    let insert = "INSERT INTO t SELECT * FROM lenient.jdbc_types.t";
    doris.execute(insert).await.unwrap();
    assert_eq!(read_target(&mut doris).await, ["1|18446744073709551615|0x00AB|1|NULL"]);

    source.execute("ALTER TABLE t ADD COLUMN shape POINT").await.unwrap();
    doris.execute(insert).await.unwrap();
    doris.execute("REFRESH CATALOG lenient").await.unwrap();
    expect_failure(&mut doris, insert, "should be corresponding").await;
    let geometry_insert = "INSERT INTO t (id, big) SELECT id, shape FROM lenient.jdbc_types.t";
    expect_failure(&mut doris, geometry_insert, "UNSUPPORTED").await;
}

#[tokio::test]
async fn a_catalog_maps_postgres_types() {
    let up = Up::get_shared(SourceKind::Postgres);
    let server = up.server(Engine::Postgres);
    let mut administrator = server.connect(None).await.unwrap();
    administrator.execute("CREATE DATABASE jdbc_types").await.unwrap();
    let mut source = server.connect(Some("jdbc_types")).await.unwrap();
    let setup = r"CREATE TABLE t (id int, flag bool, code char(4), clock time, instant timestamptz(1), bytes bytea);
        INSERT INTO t VALUES (1, true, 'a', '01:02:03.456789', '2024-01-01 00:00:00.5+02', '\x00ab');
        INSERT INTO t (id) VALUES (2)";
    source.execute(setup).await.unwrap();
    let mut doris = up.doris().connect().await.unwrap();
    create_target(&mut doris, "jdbc_types", &["flag", "code", "clock", "instant", "bytes"]).await;
    create_catalog(&mut doris, "plain", &server, "jdbc_types").await;

    let insert = "INSERT INTO t WITH LABEL once SELECT * FROM plain.public.t WHERE id < 2";
    doris.execute(insert).await.unwrap();
    let expected_row = r"1|1|a|01:02:03.456|2023-12-31 22:00:00.5|\x00ab";
    assert_eq!(read_target(&mut doris).await, [expected_row]);
    expect_failure(&mut doris, insert, "has already been used").await;
}

fn format_load(bucket: &S3Bucket, label: &str, pattern: &str) -> String {
    format!(
        "LOAD LABEL {label} (DATA INFILE ('{}') INTO TABLE t COLUMNS TERMINATED BY ',' (id, word) \
         SET (note = upper(word))) WITH S3 ('s3.endpoint' = '{}', 's3.region' = '{}', 's3.access_key' = '{}', \
         's3.secret_key' = '{}', 'use_path_style' = 'true') PROPERTIES ('strict_mode' = 'true')",
        bucket.format_uri(pattern),
        bucket.endpoint,
        bucket.region,
        bucket.access_key.expose_secret(),
        bucket.secret_key.expose_secret()
    )
}

/// Returns the job's error, which is empty if it finished.
async fn run_load(session: &mut Session, bucket: &S3Bucket, label: &str, pattern: &str) -> String {
    session.execute(&format_load(bucket, label, pattern)).await.unwrap();
    let query = format!("SHOW LOAD WHERE LABEL = '{label}'");
    loop {
        let row = session.query(&query).await.unwrap().pop().unwrap();
        if matches!(row.get("State"), Some("FINISHED" | "CANCELLED")) {
            return row.get("ErrorMsg").unwrap_or_default().to_owned();
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_broker_load_commits_all_its_files_or_none() {
    let fixture = S3Fixture::start().await;
    let bucket = fixture.get_bucket();
    let client = S3Client::new(bucket.clone()).unwrap();
    for (name, content) in [("in/a1.csv", "1,a\n"), ("in/a2.csv", "2,b\n"), ("in/b.csv", "x,c\n")] {
        client.put_object(name, content.into()).await.unwrap();
    }
    let wrong_key_bucket = S3Bucket {
        secret_key: "wrong".into(),
        ..bucket.clone()
    };
    let mut doris = fixture.env.doris().connect().await.unwrap();
    create_target(&mut doris, "files", &["note"]).await;

    for (bucket, pattern, expected_fragment) in [
        (bucket, "in/*", "type:ETL_QUALITY_UNSATISFIED"),
        (bucket, "out/*", "No source files found"),
        (&wrong_key_bucket, "in/a*", "Status Code: 403"),
    ] {
        let error = run_load(&mut doris, bucket, "nightly", pattern).await;
        assert!(error.contains(expected_fragment), "{error}");
    }
    assert!(read_target(&mut doris).await.is_empty());

    assert_eq!(run_load(&mut doris, bucket, "nightly", "in/a?.csv").await, "");
    assert_eq!(read_target(&mut doris).await, ["1|A", "2|B"]);
    let repeated_load = format_load(bucket, "nightly", "in/a*");
    expect_failure(&mut doris, &repeated_load, "has already been used").await;
    expect_failure(&mut doris, "CANCEL LOAD WHERE LABEL = 'nightly'", "no uncompleted job").await;
}
