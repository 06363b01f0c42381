use AnomalyKind::{Emptied, Resurrected, WentBackwards, WrongValue};

use super::*;

const ROLLED_BACK: u64 = 13;

/// The columns are a key, a version, and an amount that equals the version.
struct Oracle;

impl RowOracle for Oracle {
    fn read_version(&self, values: &[Option<String>]) -> Seen {
        Seen::row(values[1].as_deref())
    }

    fn is_committed(&self, version: u64) -> bool {
        version != ROLLED_BACK
    }

    fn find_wrong_columns(&self, values: &[Option<String>], _: u64) -> Vec<usize> {
        Vec::from_iter((values[2] != values[1]).then_some(2))
    }

    fn find_key_position(&self, key_values: &[Option<String>]) -> Option<KeyPosition> {
        let index = key_values[0].as_deref()?.parse().ok()?;
        Some(KeyPosition { sequence_id: 0, index })
    }
}

fn write(load: u64, key: usize, version: u64) -> CommittedRow {
    let values = vec![
        Some(key.to_string()),
        Some(version.to_string()),
        Some(version.to_string()),
    ];
    CommittedRow {
        load,
        label: format!("l{load}").into(),
        generation: 1,
        is_inherited: false,
        deleted: false,
        values,
    }
}

fn delete(load: u64, key: usize) -> CommittedRow {
    CommittedRow {
        deleted: true,
        ..write(load, key, 0)
    }
}

fn corrupt(mut row: CommittedRow) -> CommittedRow {
    row.values[2] = None;
    row
}

fn move_to(generation: u32, row: CommittedRow) -> CommittedRow {
    CommittedRow { generation, ..row }
}

fn inherit_in(generation: u32, row: CommittedRow) -> CommittedRow {
    CommittedRow {
        generation,
        is_inherited: true,
        ..row
    }
}

fn read_part(audit: &mut CommitAudit, keys_may_return: bool, rows: impl IntoIterator<Item = CommittedRow>) {
    let table = AuditedTable {
        display_name: "t".into(),
        columns: ["id", "version", "amount"].map(String::from).into(),
        key_column_count: 1,
        keys_may_return,
        oracle: Box::new(Oracle),
        read_at: Duration::ZERO,
    };
    rows.into_iter().for_each(|row| audit.add_row(&table, row));
    audit.judge_batch(&table);
}

fn audit_rows(keys_may_return: bool, rows: impl IntoIterator<Item = CommittedRow>) -> Findings {
    let mut audit = CommitAudit::default();
    read_part(&mut audit, keys_may_return, rows);
    audit.into_findings()
}

fn list_kinds(rows: impl IntoIterator<Item = CommittedRow>) -> Vec<AnomalyKind> {
    audit_rows(false, rows)
        .listed
        .iter()
        .map(|finding| finding.anomaly.kind)
        .collect()
}

#[test]
fn only_the_last_row_of_a_key_in_a_load_was_visible() {
    assert_eq!(
        list_kinds([write(1, 7, 5), delete(2, 7), corrupt(write(2, 7, 3)), write(2, 7, 6)]),
        []
    );
}

#[test]
fn a_key_is_reported_once_with_the_load_that_changed_it() {
    let findings = audit_rows(false, [write(1, 7, 5), write(2, 7, 3), write(2, 8, 3), write(3, 7, 4)]);

    let [Finding { anomaly, .. }] = &findings.listed[..] else {
        panic!("{} findings", findings.listed.len())
    };
    assert_eq!(anomaly.key, "id=7");
    assert_eq!(anomaly.detail, "load l2 wrote version 3 after version 5");
}

#[test]
fn one_kind_of_anomaly_does_not_hide_another_on_the_same_key() {
    assert_eq!(
        list_kinds([write(1, 7, 5), write(2, 7, 3), delete(3, 7), write(4, 7, 5)]),
        [WentBackwards, Resurrected]
    );
}

#[test]
fn the_state_follows_the_live_keys_and_still_knows_each_deleted_key() {
    const KEPT_KEY: usize = 5000;
    let mut audit = CommitAudit::default();
    for part in 0..20 {
        let keys = part * 1000..(part + 1) * 1000;
        let load = 2 * part as u64;
        read_part(&mut audit, false, keys.clone().map(|key| write(load, key, 5)));
        read_part(
            &mut audit,
            false,
            keys.filter(|&key| key != KEPT_KEY).map(|key| delete(load + 1, key)),
        );
    }
    assert_eq!(audit.live_keys.len(), 1);
    assert!(audit.deleted_keys.count_entries() < 10);

    read_part(
        &mut audit,
        false,
        [0, KEPT_KEY, KEPT_KEY + 1, 19_999, 20_000].map(|key| write(99, key, 4)),
    );

    let findings = audit.into_findings().listed;
    let anomalies = findings
        .iter()
        .map(|finding| (finding.anomaly.key.as_str(), finding.anomaly.kind));
    let expected = [
        ("id=0", Resurrected),
        ("id=5000", WentBackwards),
        ("id=5001", Resurrected),
        ("id=19999", Resurrected),
    ];
    assert_eq!(Vec::from_iter(anomalies), expected);
}

#[test]
fn a_key_that_was_not_generated_is_found_after_its_delete() {
    let rows = [delete(1, 0), write(2, 0, 5)].map(|mut row| {
        row.values[0] = Some("text".into());
        row
    });

    assert_eq!(list_kinds(rows), [Resurrected]);
}

#[test]
fn keys_past_the_limit_are_counted() {
    let findings = audit_rows(false, (0..MAX_LISTED_KEYS + 5).map(|key| write(1, key, ROLLED_BACK)));

    assert_eq!(findings.listed.len(), MAX_LISTED_KEYS);
    assert!(findings.listed[0].anomaly.detail.contains("1005 keys in all"));
}

#[test]
fn a_wrong_value_is_current_until_it_is_corrected_or_its_table_is_replaced() {
    let wrong_row = corrupt(write(1, 7, 5));
    assert_eq!(audit_rows(false, [wrong_row.clone()]).current_defects.len(), 1);

    for later_row in [write(2, 7, 5), delete(2, 7), move_to(2, write(2, 8, 5))] {
        let findings = audit_rows(false, [wrong_row.clone(), later_row]);
        assert_eq!(findings.listed[0].anomaly.kind, WrongValue);
        assert_eq!(findings.listed[0].anomaly.detail, "load l1 wrote NULL to amount");
        assert!(findings.current_defects.is_empty());
    }
}

#[test]
fn a_row_that_returns_after_a_truncate_or_a_gap_between_renames_was_missing() {
    assert_eq!(list_kinds([write(1, 7, 5), move_to(2, write(2, 7, 5))]), [Emptied]);
    assert_eq!(list_kinds([write(1, 7, 5), inherit_in(3, write(1, 7, 5))]), [Emptied]);
}

#[test]
fn a_swap_is_judged_by_what_the_new_table_held_at_that_moment() {
    let old_rows = [write(1, 7, 5), write(1, 8, 5)];
    let complete = [
        inherit_in(2, write(2, 7, 1)),
        inherit_in(2, write(3, 7, 5)),
        inherit_in(2, write(3, 8, 6)),
    ];
    let partial = [inherit_in(2, write(2, 7, 5)), move_to(2, write(3, 8, 5))];
    let stale = [inherit_in(2, write(2, 7, 4))];

    assert_eq!(list_kinds([&old_rows[..], &complete].concat()), []);
    assert_eq!(list_kinds([&old_rows[..], &partial].concat()), [Emptied]);
    assert_eq!(list_kinds([&old_rows[..], &stale].concat()), [WentBackwards]);
}

#[test]
fn a_key_that_may_return_is_missing_only_from_an_empty_table() {
    assert!(
        audit_rows(true, [write(1, 7, 5), delete(2, 7), write(3, 7, 6)])
            .listed
            .is_empty()
    );
    assert!(
        audit_rows(
            true,
            [
                write(1, 7, 5),
                inherit_in(2, write(2, 8, 5)),
                move_to(2, write(3, 7, 6))
            ]
        )
        .listed
        .is_empty()
    );
    assert_eq!(
        audit_rows(true, [write(1, 7, 5), move_to(2, write(2, 7, 5))]).listed[0]
            .anomaly
            .kind,
        Emptied
    );
}
