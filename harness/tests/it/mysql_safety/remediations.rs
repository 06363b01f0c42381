//! Each stop's advice, followed to exact rows.

use cdcbench::engine::Engine;

use super::{KINDS, TABLE_SQL};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

#[tokio::test]
async fn advice_on_settings_and_privileges_works() {
    for kind in KINDS {
        let up = Up::start_private(kind);
        let setup_sql = format!("{TABLE_SQL}; CREATE USER cdc IDENTIFIED BY 'secret'; GRANT INSERT (id) ON t TO cdc");
        let mut pipeline = PipelineFixture::create_on(&up, kind.engine(), "shop", &setup_sql).await;
        // Without TLS, MySQL's default plugin needs the password encrypted with its RSA key.
        let account = "username: cdc\npassword: secret\njdbc.properties.sslMode: DISABLED";
        let server_id = pipeline.source.value("SELECT @@server_id").await.unwrap();
        pipeline.configure(&format!("{account}\nserver-id: {server_id}"), "", "");
        pipeline.start(&[]);
        pipeline.expect_stop(&["is the source's own; choose another"]).await;

        pipeline.configure(&format!("{account}\nserver-id: 5400"), "", "");
        pipeline.execute_on_source("SET GLOBAL binlog_format = MIXED").await;
        let steps = [
            ("set binlog_format=ROW", "SET GLOBAL binlog_format = ROW"),
            (
                "GRANT REPLICATION CLIENT ON *.*",
                "GRANT REPLICATION CLIENT ON *.* TO cdc",
            ),
            ("GRANT SELECT ON `shop`.`t`", "GRANT SELECT ON `shop`.`t` TO cdc"),
            (
                "GRANT REPLICATION SLAVE ON *.*",
                "GRANT REPLICATION SLAVE ON *.* TO cdc",
            ),
        ];
        for (advice, sql) in steps {
            pipeline.start(&[]);
            pipeline.expect_stop(&[advice]).await;
            pipeline.execute_on_source(sql).await;
        }
        pipeline.start(&[]);
        pipeline.wait_for_rows("1,1 2,2").await;
    }
}

#[tokio::test]
async fn advice_on_transactions_without_gtids_works() {
    let up = Up::start_private(SourceKind::Mysql);
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "shop", TABLE_SQL).await;
    let set_modes = |modes: [&str; 3]| modes.map(|mode| format!("SET GLOBAL gtid_mode = {mode}")).join("; ");
    pipeline.start_until_exact(&[]).await;
    pipeline.stop().await;

    pipeline
        .execute_on_source(&set_modes(["ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"]))
        .await;
    pipeline.execute_on_source("UPDATE t SET a = 5").await;
    pipeline.start(&[]);
    pipeline
        .expect_stop(&["gtid_mode to OFF_PERMISSIVE, ON_PERMISSIVE and ON in turn"])
        .await;

    pipeline
        .execute_on_source(&set_modes(["OFF_PERMISSIVE", "ON_PERMISSIVE", "ON"]))
        .await;
    pipeline.start(&[]);
    pipeline.expect_stop(&["--start-over"]).await;

    pipeline.start_until_exact(&["--start-over"]).await;
    pipeline.stop().await;
    pipeline.execute_on_source("DELETE FROM t WHERE id = 1").await;
    pipeline.start(&[]);
    pipeline.wait_for_rows("2,5").await;
}

#[tokio::test]
async fn advice_on_a_wrong_starting_offset_works() {
    let up = Up::start_private(SourceKind::Mariadb);
    let configure_offset = |pipeline: &PipelineFixture, options: &[(&str, &str)]| {
        let lines = options
            .iter()
            .map(|(key, value)| format!("\nscan.startup.specific-offset.{key}: {value}"));
        pipeline.configure(
            &format!("scan.startup.mode: specific-offset{}", String::from_iter(lines)),
            "",
            "",
        );
    };
    let mut by_gtid = PipelineFixture::create_on(&up, Engine::Mariadb, "by_gtid", TABLE_SQL).await;
    let mut by_file = PipelineFixture::create_on(&up, Engine::Mariadb, "by_file", TABLE_SQL).await;
    let gtids = by_gtid.source.value("SELECT @@gtid_binlog_pos").await.unwrap();
    let status = by_file.source.query("SHOW MASTER STATUS").await.unwrap().remove(0);

    configure_offset(&by_gtid, &[("gtid-set", "yesterday")]);
    by_gtid.start(&[]);
    by_gtid.expect_stop(&["as gtid_binlog_pos"]).await;
    configure_offset(&by_gtid, &[("gtid-set", &gtids)]);

    configure_offset(&by_file, &[("file", "missing.000001"), ("pos", "4")]);
    by_file.start(&[]);
    by_file.expect_stop(&["a name that SHOW BINARY LOGS lists"]).await;
    configure_offset(&by_file, &[("file", status.text(0)), ("pos", status.text(1))]);

    for mut pipeline in [by_gtid, by_file] {
        pipeline.execute_on_source("INSERT INTO t VALUES (3, 3)").await;
        pipeline.start(&[]);
        pipeline.wait_for_rows("3,3").await;
    }
}

#[tokio::test]
async fn advice_on_a_server_that_lacks_transactions_works() {
    let up = Up::start_private(SourceKind::Mariadb);
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", TABLE_SQL).await;
    pipeline.start_until_exact(&[]).await;
    pipeline.stop().await;

    pipeline
        .execute_on_source("RESET MASTER; DELETE FROM t WHERE id = 1")
        .await;
    pipeline.start(&[]);
    pipeline.expect_stop(&["lacks transactions", "--start-over"]).await;

    pipeline.start(&["--start-over"]);
    pipeline.wait_for_rows("2,2").await;
}

#[tokio::test]
async fn advice_on_text_that_is_not_unicode_works() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(4) CHARSET ucs2); CREATE TABLE u LIKE t";
    let mut pipeline = PipelineFixture::create(SourceKind::Mariadb, "my_surrogate", setup_sql).await;
    pipeline.start_until_exact(&[]).await;

    pipeline
        .execute_on_source("INSERT INTO u VALUES (1, x'D800'); INSERT INTO t VALUES (1, 'a')")
        .await;
    pipeline
        .expect_stop(&["my_surrogate.u", "column `s`", "leave the table out"])
        .await;
    pipeline.configure("tables.exclude: my_surrogate.u", "", "");
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,a").await;

    pipeline.execute_on_source("INSERT INTO t VALUES (2, x'D800')").await;
    pipeline
        .expect_stop(&["my_surrogate.t", "correct it at the source and start with --start-over"])
        .await;
    pipeline.execute_on_source("UPDATE t SET s = 'b' WHERE id = 2").await;
    pipeline.start(&["--start-over"]);
    pipeline.wait_for_rows("1,a 2,b").await;
}
