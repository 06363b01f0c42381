//! Older rows get the default of an added column, and loads and truncates still work afterwards.

use super::{replicate_truncate, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

/// Returns once Doris has a row that was loaded after the columns were added, and equals the source.
async fn add_columns(fixture: &mut PipelineFixture<'_>, definitions: &[&str]) {
    let clauses = definitions
        .iter()
        .enumerate()
        .map(|(index, definition)| format!("ADD c{index} {definition}"));
    let alter = format!("ALTER TABLE t {}", Vec::from_iter(clauses).join(", "));
    fixture
        .execute_on_source(&format!("{alter}; INSERT INTO t (id, v) VALUES (3, 30)"))
        .await;
    fixture.wait_for_query("SELECT id FROM t", "1 2 3").await;
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn a_default_that_doris_can_hold_needs_no_repair() {
    let definitions = [
        "FLOAT4 DEFAULT 0.1",
        "FLOAT4 DEFAULT 1e-7",
        "FLOAT8 DEFAULT 1e20",
        "FLOAT8 DEFAULT -1.5e-300",
        "DECIMAL(20, 8) DEFAULT 0",
        "DATE DEFAULT '9999-12-31'",
        "VARCHAR(9) DEFAULT ''",
        "VARCHAR(9) DEFAULT 'it''s'",
        "VARCHAR(9) DEFAULT 'PI'",
    ];
    for kind in [Mariadb, Postgres] {
        let mut fixture = start_with_two_rows(kind, "ddl_exact_defaults").await;

        add_columns(&mut fixture, &definitions).await;
        replicate_truncate(&mut fixture).await;

        assert_eq!(
            fixture.fetch_metric("repairs_total").await,
            0.0,
            "{}",
            fixture.read_log()
        );
    }
}

#[tokio::test]
async fn any_other_default_is_repaired_and_leaves_the_table_replaceable() {
    let definitions = [
        r#"VARCHAR(20) DEFAULT '{"a": 1}'"#,
        "VARCHAR(9) DEFAULT 'NULL'",
        "VARCHAR(20) DEFAULT 'CURRENT_TIMESTAMP'",
    ];
    let mut fixture = start_with_two_rows(Mariadb, "ddl_repaired_defaults").await;

    add_columns(&mut fixture, &definitions).await;
    replicate_truncate(&mut fixture).await;

    assert_eq!(
        fixture.fetch_metric("repairs_total").await,
        1.0,
        "{}",
        fixture.read_log()
    );
}
