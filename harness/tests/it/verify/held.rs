//! The target of a stopped pipeline.

use std::sync::Arc;

use cdcbench::engine::Engine::Mariadb;
use cdcbench_checker::{Field, Options, Plan, Report, SourceRowHistory, Verdict, VersionStatus};

use super::{Database, RUNTIME, assert_verdict, assert_wrong};

fn plan(source: &Database, target: &Database) -> Plan {
    Plan::databases(&source.endpoint(), &target.endpoint()).unwrap()
}

fn judge(
    held: &mut SourceRowHistory,
    source: &Database,
    target: &Database,
    vouch: fn(&[Field]) -> VersionStatus,
) -> Report {
    let voucher = Arc::new(move |_: &_, row: &[Field]| vouch(row));
    RUNTIME.block_on(held.judge(
        &plan(source, target),
        &source.endpoint(),
        &target.endpoint(),
        &Options::default(),
        voucher,
    ))
}

#[test]
fn a_target_may_be_behind_across_schema_changes_but_not_hold_a_mix_of_versions() {
    let mut source = Database::on(Mariadb, "held");
    let mut target =
        Database::on_sim("held").with_table("t", "id INT, v INT, w INT", "id", "(1, 10, NULL), (2, 21, 7)");
    let mut held = SourceRowHistory::default();
    for statement in [
        "CREATE TABLE t (id INT PRIMARY KEY, v INT);\nINSERT INTO t VALUES (1, 10), (2, 20)",
        "UPDATE t SET v = v + 1",
        "ALTER TABLE t ADD w INT DEFAULT 7",
        "RENAME TABLE t TO u",
    ] {
        source.run(statement);
        RUNTIME
            .block_on(held.record(&plan(&source, &target), &source.endpoint()))
            .unwrap();
    }
    assert_verdict(
        &judge(&mut held, &source, &target, |_| VersionStatus::Unknown),
        Verdict::Pass,
    );

    target.run("UPDATE t SET w = 7 WHERE id = 1");

    assert_wrong(
        &judge(&mut held, &source, &target, |_| VersionStatus::Unknown),
        [0, 1, 0, 0],
    );
    assert_verdict(
        &judge(&mut held, &source, &target, |_| VersionStatus::Held),
        Verdict::Pass,
    );
}

#[test]
fn an_old_row_of_a_table_too_large_to_record_needs_someone_to_vouch_for_it() {
    let source = Database::on(Mariadb, "held_large")
        .with("CREATE TABLE t (PRIMARY KEY (id)) SELECT seq AS id, 1 AS v FROM seq_1_to_10001");
    let target = Database::on_sim("held_large").with_table("t", "id INT, v INT", "id", "(1, 1), (2, 0)");
    let verdict = |vouch| judge(&mut SourceRowHistory::default(), &source, &target, vouch).verdict();

    assert_eq!(verdict(|_| VersionStatus::Unknown), Verdict::Inconclusive);
    assert_eq!(verdict(|_| VersionStatus::NeverHeld), Verdict::Fail);
    assert_eq!(
        verdict(|row| if row[1].value.as_deref() == Some("0") {
            VersionStatus::Held
        } else {
            VersionStatus::NeverHeld
        }),
        Verdict::Pass
    );
}
