//! Which columns are the key, and how their values are matched.

use cdcbench::engine::Engine::{Mariadb, Mysql, Postgres};
use serde_json::json;

use super::{Database, assert_output, verify_file};

#[test]
fn rows_under_the_wrong_shard_fail() {
    let source = Database::on(Mariadb, "owner_a").with("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 AS id");
    Database::on(Mariadb, "owner_b").with("CREATE TABLE t (id INT PRIMARY KEY) SELECT 2 AS id");
    let mut target = Database::on_sim("owners");
    for (table, rows) in [
        ("matching", "(1, 'eu:owner_a.t'), (2, 'eu:owner_b.t')"),
        ("swapped", "(1, 'eu:owner_b.t'), (2, 'eu:owner_a.t')"),
    ] {
        target = target.with_table(table, "id INT, _cdc_shard VARCHAR(99)", "id, _cdc_shard", rows);
    }
    let verify_table = |table: &str| {
        let file = json!({
            "source": {"tables": "owner_[ab].t"},
            "sink": {"sink.shard-name": "eu"},
            "route": [{"source-table": "owner_[ab].t", "sink-table": format!("owners.{table}")}],
        });
        verify_file(&source, &target, file, &[])
    };

    assert_output(
        &verify_table("swapped"),
        1,
        "missing    id=1, _cdc_shard='eu:owner_a.t'",
    );
    assert!(!verify_table("matching").exits(0).stdout.contains("note"));
}

#[test]
fn a_float_key_matches_its_decimal_text_and_no_neighbour() {
    let target = Database::on_sim("float_key");
    let mut target = target.with_table("t", "k VARCHAR(40), v INT", "k", "('0.1', 1), ('0.3', 2), ('0', 3)");
    let sources = [Mariadb, Postgres].map(|engine| {
        Database::on(engine, "float_key").with(
            "CREATE TABLE t (k FLOAT4 PRIMARY KEY, v INT);
             INSERT INTO t VALUES (0.1, 1), (0.3, 2), ('-0.0', 3)",
        )
    });
    let verify_source = |source: &Database, target: &Database| {
        let tables = if source.url.starts_with("postgres") {
            "float_key.public.t"
        } else {
            "float_key.t"
        };
        let route = json!([{"source-table": r"\.*.t", "sink-table": "float_key.t"}]);
        verify_file(
            source,
            target,
            json!({"source": {"tables": tables}, "route": route}),
            &[],
        )
    };

    for source in &sources {
        verify_source(source, &target).exits(0);
    }
    target.run("DELETE FROM t WHERE k = '0.1';\nINSERT INTO t VALUES ('0.100000002', 1)");
    assert_output(&verify_source(&sources[0], &target), 1, "1 missing, 1 extra");
}

#[test]
fn a_unique_index_on_not_null_columns_is_the_key() {
    let target = Database::on_sim("unique_key").with_table("t", "code VARCHAR(99), v INT", "code", "('a', 2)");
    let route = json!([{"source-table": r"\.*.t", "sink-table": "unique_key.t"}]);

    for (engine, tables, index) in [
        (Postgres, "unique_key.public.t", "(code) INCLUDE (v)"),
        (Mariadb, "unique_key.t", "(code)"),
        (Mysql, "unique_key.t", "(code(9))"),
    ] {
        let source = Database::on(engine, "unique_key").with(&format!(
            "CREATE TABLE t (v INT UNIQUE, code TEXT NOT NULL);
             CREATE UNIQUE INDEX by_code ON t {index};
             INSERT INTO t VALUES (1, 'a')"
        ));
        let finished = verify_file(
            &source,
            &target,
            json!({"source": {"tables": tables}, "route": route}),
            &[],
        );
        assert_output(&finished, 1, "different  code='a': v is 1");
    }
}
