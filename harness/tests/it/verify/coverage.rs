//! What `verify` could not see has not passed.

use cdcbench::engine::Engine::{Mariadb, Postgres};
use serde_json::json;

use super::{Database, assert_output, verify_file};
use crate::support::{cdcbench, finish};

/// Makes the URL of `database` name a new account that has only `grant`.
fn restrict_account(database: &mut Database, user: &str, grant: &str) {
    database.run(&format!(
        "CREATE USER {user} IDENTIFIED BY 'restricted-password';
GRANT {grant} TO {user}"
    ));
    let endpoint = database.endpoint();
    database.url = format!(
        "mysql://{user}:restricted-password@{}/{}",
        endpoint.address,
        endpoint.database().unwrap()
    );
}

#[test]
fn a_hidden_table_or_column_is_inconclusive_until_it_is_allowed_by_name() {
    let mut source = Database::on(Mariadb, "unseen").with(
        "CREATE TABLE pay (id INT PRIMARY KEY, amount INT);
         INSERT INTO pay VALUES (1, 10);
         CREATE TABLE refund (id INT PRIMARY KEY)",
    );
    restrict_account(&mut source, "unseen", "SELECT (id) ON unseen.pay");
    let target = Database::on_sim("unseen").with_table("pay", "id INT, amount INT", "id", "(1, 99)");
    let mut target = target.with_table("refund", "id INT", "id", "(5)");
    let file = json!({"source": {"tables": r"unseen.\.*"}});
    let both_names = ["--allow", "unseen.refund,pay.amount"];

    let unallowed = verify_file(&source, &target, file.clone(), &[]);
    assert_output(&unallowed, 3, "allow `unseen.pay.amount`");
    assert_output(&unallowed, 3, "allow `unseen.refund`");
    verify_file(&source, &target, file.clone(), &["--allow", "unseen.refund"]).exits(3);
    assert_output(
        &verify_file(&source, &target, file.clone(), &both_names),
        0,
        "as allowed: unseen.refund",
    );

    target.run("INSERT INTO pay VALUES (2, 0)");
    assert_output(&verify_file(&source, &target, file, &both_names), 1, "extra      id=2");
}

#[test]
fn a_hidden_column_that_the_target_lacks_is_inconclusive() {
    let mut source = Database::on(Mariadb, "unseen_lost").with("CREATE TABLE t (id INT PRIMARY KEY, v INT)");
    source.run("INSERT INTO t VALUES (1, 10)");
    restrict_account(&mut source, "unseen_lost", "SELECT (id) ON unseen_lost.t");
    let target = Database::on_sim("unseen_lost").with_table("t", "id INT", "id", "(1)");

    let finished = verify_file(&source, &target, json!({"source": {"tables": "unseen_lost.t"}}), &[]);

    assert_output(&finished, 3, "unseen_lost.t has columns that this account may not read");
}

#[test]
fn what_the_target_hides_from_the_account_is_not_called_missing() {
    let tables = "CREATE TABLE a (id INT PRIMARY KEY, v INT);\nCREATE TABLE b (id INT PRIMARY KEY)";
    let source = Database::on(Postgres, "hidden_target").with(tables);
    let mut target = Database::on(Mariadb, "hidden_target").with(tables);
    restrict_account(&mut target, "hidden_target", "SELECT (id) ON hidden_target.a");

    let finished = finish(cdcbench().args(["verify", "--from", &source.url, "--to", &target.url]));

    assert_output(&finished, 3, "allow `hidden_target.a.v`");
    assert_output(&finished, 3, "allow `hidden_target.b`");
}

#[test]
fn the_target_of_a_hidden_database_or_a_dropped_table_is_found_through_its_route() {
    let mut source = Database::on(Mariadb, "tenant_1").with("CREATE TABLE t (id INT PRIMARY KEY)");
    Database::on(Mariadb, "tenant_2").with("CREATE TABLE t (id INT PRIMARY KEY)");
    source.run("INSERT INTO t VALUES (1)");
    restrict_account(&mut source, "tenant_reader", "SELECT ON tenant_1.*");
    Database::on_sim("tenant_2").with_table("t", "id INT", "id", "(7)");
    let target = Database::on_sim("tenant_ods").with_table("raw_t", "id INT", "id", "(1)");
    let target = target.with_table("raw_dropped", "id INT", "id", "(1)");
    let target = target
        .with_table("raw_excluded", "id INT", "id", "(1)")
        .with_table("other", "id INT", "id", "(1)");
    let file = json!({
        "source": {"tables": r"tenant_[0-9].\.*", "tables.exclude": "tenant_1.excluded"},
        "route": [{"source-table": r"tenant_1.\.*", "sink-table": "tenant_ods.raw_<>", "replace-symbol": "<>"}],
    });

    let unallowed = verify_file(&source, &target, file.clone(), &[]);

    assert_output(&unallowed, 3, "allow `tenant_2.t`");
    assert_output(&unallowed, 3, "allow `tenant_ods.raw_dropped`");
    verify_file(
        &source,
        &target,
        file,
        &["--allow", "tenant_2.t,tenant_ods.raw_dropped"],
    )
    .exits(0);
}

#[test]
fn a_target_column_that_the_projection_cannot_feed_is_only_noted() {
    let source = Database::on(Mariadb, "projected").with("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 AS id");
    let target = Database::on_sim("projected").with_table("t", "id INT, remark STRING", "id", "(1, 'own')");
    let file = json!({
        "source": {"tables": "projected.t"},
        "transform": [{"source-table": "projected.t", "projection": "id"}],
    });

    assert_output(
        &verify_file(&source, &target, file, &[]),
        0,
        "note  column remark of projected.t has no source",
    );
}

#[test]
fn each_pattern_that_matches_nothing_is_named() {
    let source = Database::on(Mariadb, "spelling").with("CREATE TABLE t (id INT PRIMARY KEY) SELECT 1 AS id");
    let target = Database::on_sim("spelling").with_table("t", "id INT", "id", "(1)");
    let file = json!({
        "source": {"tables": r"spelling.t, speling.\.*"},
        "route": [{"source-table": "spelling.tt", "sink-table": "spelling.routed"}],
        "transform": [{"source-table": "spelling.t"}, {"source-table": "spelling.u", "filter": "id > 1"}],
    });

    let unallowed = verify_file(&source, &target, file.clone(), &[]);

    assert_output(&unallowed, 3, r"`speling.\.*` in `tables`: it matches no table");
    assert_output(&unallowed, 3, "route 1 (`spelling.tt`) applies to no table");
    assert_output(&unallowed, 3, "transform 2 (`spelling.u`) applies to no table");
    assert!(!unallowed.stdout.contains("transform 1"), "{}", unallowed.stdout);
    verify_file(&source, &target, file, &["--allow", r"speling.\.*"]).exits(0);
}

#[test]
fn a_partition_is_a_table_of_its_own_when_its_parent_is_not_selected() {
    let source = Database::on(Postgres, "one_partition").with(
        "CREATE SCHEMA one_partition;
         CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE one_partition.low PARTITION OF t FOR VALUES FROM (0) TO (10) PARTITION BY HASH (id);
         CREATE TABLE one_partition.leaf PARTITION OF one_partition.low FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         CREATE TABLE rest PARTITION OF t DEFAULT;
         INSERT INTO t VALUES (1), (50)",
    );
    let target = Database::on_sim("one_partition").with_table("low", "id INT", "id", "(1)");
    let file = json!({"source": {"tables": r"one_partition.one_partition.\.*"}});

    assert_output(
        &verify_file(&source, &target, file, &[]),
        0,
        "PASS: 1 table compared, 1 row",
    );
}

#[test]
fn names_with_control_characters_are_selected_and_shown_escaped() {
    let source = Database::on(Mariadb, "controls").with("CREATE TABLE `a\nb\x1b[2J` (id INT PRIMARY KEY)");
    let target = Database::on_sim("controls");

    let finished = verify_file(&source, &target, json!({"source": {"tables": r"controls.\.*"}}), &[]);

    assert_output(&finished, 1, r"table controls.a\nb\u{1b}[2J, for");
    assert!(!finished.stdout.contains('\x1b'));
}

#[test]
fn a_long_filter_that_is_rejected_is_not_repeated_whole() {
    let source = Database::on(Mariadb, "long_filter").with("CREATE TABLE t (id INT PRIMARY KEY)");
    let target = Database::on_sim("long_filter").with_table("t", "id INT", "id", "(1)");
    let literal = format!("'{}'", "x".repeat(40_000));

    for filter in [format!("id > 1 {literal}"), format!("UNKNOWN_FUNCTION({literal})")] {
        let transform = json!([{"source-table": "long_filter.t", "filter": filter}]);
        let file = json!({"source": {"tables": "long_filter.t"}, "transform": transform});
        let finished = verify_file(&source, &target, file, &[]);
        let output = finished.stdout + &finished.stderr;
        assert!(matches!(finished.code, Some(2 | 3)), "{output:.1000}");
        assert!(output.contains("filter") && output.len() < 1000, "{output:.1000}");
    }
}
