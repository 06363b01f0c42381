//! Writes that a session logs as statements.

use super::{KINDS, TABLE_SQL};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

/// `t` and `u` are replicated, and the database `other` is not.
async fn create_pipeline(up: &Up, kind: SourceKind) -> PipelineFixture<'_> {
    let setup_sql = format!(
        "{TABLE_SQL}; CREATE TABLE u (id INT PRIMARY KEY); CREATE DATABASE other; \
         CREATE TABLE other.plain (n INT); CREATE TABLE other.triggering (n INT); \
         CREATE TRIGGER other.bump AFTER INSERT ON other.triggering FOR EACH ROW UPDATE shop.t SET a = a + 1; \
         CREATE VIEW other.alias AS SELECT * FROM shop.t; \
         CREATE FUNCTION other.bump() RETURNS INT DETERMINISTIC BEGIN UPDATE shop.t SET a = a + 1; RETURN 1; END; \
         CREATE VIEW other.calling AS SELECT other.bump() AS n; \
         SET binlog_format = STATEMENT"
    );
    PipelineFixture::create_on(up, kind.engine(), "shop", &setup_sql).await
}

#[tokio::test]
async fn statement_repairs_only_the_tables_that_it_can_reach() {
    for kind in KINDS {
        let up = Up::start_private(kind);
        let mut pipeline = create_pipeline(&up, kind).await;
        pipeline.start_until_exact(&[]).await;

        let cases = [
            (
                "INSERT INTO other.plain (n) VALUES (1), (LENGTH(CONCAT('a', 'b'))); DELETE FROM other.plain",
                0,
            ),
            ("REPLACE INTO other.plain SELECT COUNT(*) FROM t", 0),
            ("UPDATE t SET a = a + 1 WHERE id IN (1, 2)", 1),
            ("INSERT INTO other.triggering VALUES (1)", 2),
            ("UPDATE other.alias SET a = a + 1", 2),
            ("INSERT INTO other.plain SELECT n FROM other.calling", 2),
            ("USE other; INSERT INTO plain VALUES (bump())", 2),
        ];
        for (sql, expected_repairs) in cases {
            assert_eq!(
                pipeline.count_repairs_after(sql).await,
                expected_repairs,
                "{kind:?}: {sql}"
            );
        }
    }
}

#[tokio::test]
async fn trigger_that_is_dropped_before_the_lookup_still_counts() {
    let up = Up::start_private(SourceKind::Mariadb);
    let mut pipeline = create_pipeline(&up, SourceKind::Mariadb).await;
    pipeline.start_until_exact(&[]).await;

    let cases = [
        (
            "INSERT INTO other.triggering VALUES (1); DROP TRIGGER other.bump",
            "1,2 2,3",
        ),
        ("UPDATE other.alias SET a = 7; DROP VIEW other.alias", "1,7 2,7"),
        (
            "CREATE TEMPORARY TABLE other.result SELECT other.bump() AS n",
            "1,8 2,8",
        ),
    ];
    for (sql, expected) in cases {
        pipeline.stop().await;
        pipeline.execute_on_source(sql).await;
        pipeline.start(&[]);
        pipeline.wait_for_rows(expected).await;
    }
}

/// Such an account sees no triggers, so only MySQL's list of a statement's databases can confine a write.
#[tokio::test]
async fn account_without_the_trigger_privilege_misses_no_change() {
    for kind in KINDS {
        let up = Up::start_private(kind);
        let mut pipeline = create_pipeline(&up, kind).await;
        let account_sql = "CREATE USER cdc IDENTIFIED BY 'secret'; GRANT SELECT ON shop.* TO cdc; \
                           GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc";
        pipeline.execute_on_source(account_sql).await;
        pipeline.configure("username: cdc\npassword: secret", "", "");
        pipeline.start_until_exact(&[]).await;

        let unrelated_sql = "INSERT INTO other.plain VALUES (1)";
        let expected_repairs = if kind == SourceKind::Mysql { 0 } else { 2 };
        assert_eq!(pipeline.count_repairs_after(unrelated_sql).await, expected_repairs);
        assert_eq!(
            pipeline
                .count_repairs_after("INSERT INTO other.triggering VALUES (1)")
                .await,
            2
        );

        pipeline.execute_on_source("GRANT TRIGGER ON *.* TO cdc").await;
        pipeline.stop().await;
        pipeline.start_until_exact(&[]).await;
        assert_eq!(pipeline.count_repairs_after(unrelated_sql).await, 0);
    }
}
