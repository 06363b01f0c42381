//! Runs whose checks or samples cover too little of the workload.

use crate::Verdict;
use crate::fixture::{healthy, judge, ms};
use crate::history::format1::RawRun;
use crate::history::{TableCheck, TableWrites, UnsampledWrites};

/// Of 10,000 row changes, `unsampled_count` are in `events` and cannot be sampled. The others take 100 ms.
fn build_history(unsampled_count: u64, limit_ms: u64) -> RawRun {
    let unsampled = UnsampledWrites {
        row_count: unsampled_count,
        ..UnsampledWrites::default()
    };
    let mut history = healthy();
    history.expect.latency_p99 = Some(ms(limit_ms));
    history.load_mut().tables = Some(vec![
        TableWrites {
            table: "orders".into(),
            row_count: 10_000 - unsampled_count,
            unsampled: None,
        },
        TableWrites {
            table: "events".into(),
            row_count: unsampled_count,
            unsampled: Some(unsampled),
        },
    ]);
    history
}

fn filter_out_events(history: &mut RawRun) {
    let events = TableCheck {
        table: "events".into(),
        sources: vec!["events".into()],
        filters: Some(vec!["id < 0".into()]),
        ..TableCheck::default()
    };
    history
        .checks
        .iter_mut()
        .for_each(|check| check.tables.push(events.clone()));
}

#[test]
fn some_check_must_compare_a_row() {
    let mut history = healthy();
    history.last_table().rows = 0;
    assert_eq!(judge(&history).verdict, Verdict::Pass);

    history.checks[0].tables[0].rows = 0;
    assert_eq!(judge(&history).verdict, Verdict::Inconclusive);
}

#[test]
fn latency_limit_allows_one_percent_of_unsampled_rows() {
    assert_eq!(judge(&build_history(100, 200)).verdict, Verdict::Pass);
    assert_eq!(judge(&build_history(101, 200)).verdict, Verdict::Inconclusive);
    assert_eq!(judge(&build_history(101, 50)).verdict, Verdict::Fail);
}

#[test]
fn filtered_out_rows_need_no_samples() {
    let mut history = build_history(5000, 200);
    filter_out_events(&mut history);

    assert_eq!(judge(&history).verdict, Verdict::Pass);
}
