//! Files that keep deleted rows in the target.

use std::sync::Arc;

use cdcbench::engine::Engine::Mariadb;
use cdcbench::stages::pipeline_file::read_plan;
use cdcbench_checker::{Field, Options, Plan, Report, SourceRowHistory, Verdict, VersionStatus, compare};
use serde_json::{Value, json};

use super::{Database, RUNTIME, assert_output, assert_verdict, assert_wrong, verify_file};

#[test]
fn kept_rows_are_not_extra_while_missing_and_different_rows_fail() {
    let mut source =
        Database::on(Mariadb, "kept").with("CREATE TABLE t (id INT PRIMARY KEY, v INT);\nINSERT INTO t VALUES (2, 20)");
    let target = Database::on_sim("kept").with_table("t", "id INT, v INT", "id", "(1, 10), (2, 20)");
    let soft_delete = json!([{"source-table": "kept.t", "converter-after-transform": "SOFT_DELETE"}]);
    let files = [
        json!({"source": {"tables": "kept.t"}, "sink": {"sink.enable-delete": false}}),
        json!({"source": {"tables": "kept.t"}, "transform": soft_delete}),
    ];

    for file in &files {
        assert_output(
            &verify_file(&source, &target, file.clone(), &[]),
            0,
            "1 row, 1 kept after deletion",
        );
    }
    source.run("UPDATE t SET v = 21;\nINSERT INTO t VALUES (3, 30)");
    for file in files {
        assert_output(
            &verify_file(&source, &target, file, &[]),
            1,
            "1 missing, 1 different, 1 kept",
        );
    }
}

#[test]
fn a_row_that_may_come_from_a_shard_with_real_deletes_is_not_compared() {
    let source = Database::on(Mariadb, "kept_mixed")
        .with("CREATE TABLE a (id INT PRIMARY KEY);\nCREATE TABLE b (id INT PRIMARY KEY)");
    let target = Database::on_sim("kept_mixed").with_table("merged", "id INT", "id", "(1)");
    let file = json!({
        "source": {"tables": "kept_mixed.[ab]"},
        "route": [{"source-table": "kept_mixed.[ab]", "sink-table": "kept_mixed.merged"}],
        "transform": [{"source-table": "kept_mixed.a", "converter-after-transform": "SOFT_DELETE"}],
    });

    assert_output(
        &verify_file(&source, &target, file, &[]),
        3,
        "only some of its source tables keep deleted rows",
    );
}

fn build_plan(table: &str, mut file: Value) -> Plan {
    file["source"] = json!({"type": "mysql", "tables": table});
    read_plan(&file).unwrap()
}

fn check_history(
    held: &mut SourceRowHistory,
    plan: &Plan,
    source: &Database,
    target: &Database,
    vouch: VersionStatus,
) -> Report {
    let options = Options::default();
    let voucher = Arc::new(move |_: &_, _: &[Field]| vouch);
    RUNTIME.block_on(async {
        let mut report = compare(plan, &source.endpoint(), &target.endpoint(), &options).await;
        held.check_kept_rows(
            &mut report,
            plan,
            &source.endpoint(),
            &target.endpoint(),
            &options,
            voucher,
        )
        .await;
        report
    })
}

#[test]
fn a_kept_row_must_be_a_version_that_the_source_held() {
    let mut source = Database::on(Mariadb, "kept_held");
    let mut target =
        Database::on_sim("kept_held").with_table("t", "id INT, v INT, w INT", "id", "(1, 10, 7), (2, 20, 7)");
    let plan = build_plan("kept_held.t", json!({"sink": {"sink.enable-delete": false}}));
    let mut held = SourceRowHistory::default();
    for statement in [
        "CREATE TABLE t (id INT PRIMARY KEY, v INT);\nINSERT INTO t VALUES (1, 10), (2, 20)",
        "DELETE FROM t WHERE id = 1",
        "ALTER TABLE t ADD w INT DEFAULT 7",
    ] {
        source.run(statement);
        RUNTIME.block_on(held.record(&plan, &source.endpoint())).unwrap();
    }
    assert_verdict(
        &check_history(&mut held, &plan, &source, &target, VersionStatus::Unknown),
        Verdict::Pass,
    );

    target.run("UPDATE t SET v = 11 WHERE id = 1");
    assert_wrong(
        &check_history(&mut held, &plan, &source, &target, VersionStatus::Unknown),
        [0, 1, 0, 0],
    );

    held.mark_incomplete();
    let report = check_history(&mut held, &plan, &source, &target, VersionStatus::Unknown);
    assert_verdict(&report, Verdict::Inconclusive);
    assert!(report.is_settled());
}

#[test]
fn a_soft_deleted_row_of_a_large_table_is_judged_by_the_voucher() {
    let source = Database::on(Mariadb, "kept_large")
        .with("CREATE TABLE t (PRIMARY KEY (id)) SELECT seq AS id FROM seq_1_to_10001");
    let live_rows: String = (1..=10_001).map(|id| format!(", ({id}, '+I')")).collect();
    let target =
        Database::on_sim("kept_large").with_table("t", "id INT, op STRING", "id", &format!("(0, '-D'){live_rows}"));
    let rule = json!({
        "source-table": "kept_large.t",
        "projection": "id, __data_event_type__ AS op",
        "converter-after-transform": "SOFT_DELETE",
    });
    let plan = build_plan("kept_large.t", json!({"transform": [rule]}));

    assert_verdict(
        &check_history(
            &mut SourceRowHistory::default(),
            &plan,
            &source,
            &target,
            VersionStatus::Held,
        ),
        Verdict::Pass,
    );
    assert_wrong(
        &check_history(
            &mut SourceRowHistory::default(),
            &plan,
            &source,
            &target,
            VersionStatus::NeverHeld,
        ),
        [0, 1, 0, 0],
    );
}
