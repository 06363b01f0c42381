use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::offline::{Row, Types, compare_rows};
use crate::{Counts, Loss, Options, TableReport};

const TEXTS: [Types<'static>; 3] = [("int", "int"), ("text", "string"), ("text", "string")];

fn rows<const N: usize>(rows: &[[&str; N]]) -> Vec<Row> {
    rows.iter()
        .map(|row| row.map(|cell| (cell != "NULL").then(|| cell.to_owned())).into())
        .collect()
}

fn check(types: &[Types<'_>], key_columns: usize, source: &[Row], target: &[Row]) -> TableReport {
    compare_rows(types, key_columns, [source, target], &Options::default()).unwrap()
}

#[test]
fn a_value_cannot_borrow_from_its_neighbour_nor_null_pass_for_empty() {
    let source = rows(&[["1", "ab", "c"], ["2", "NULL", ""]]);
    let target = rows(&[["1", "a", "bc"], ["2", "", "NULL"]]);

    assert_eq!(
        check(&TEXTS, 1, &source, &target).counts,
        Counts {
            different: 2,
            ..Counts::default()
        }
    );
}

#[test]
fn a_second_row_under_a_key_is_duplicated_whether_or_not_it_is_equal() {
    let source = rows(&[["1", "a", "a"], ["2", "b", "b"]]);
    let target = rows(&[
        ["1", "a", "a"],
        ["1", "a", "a"],
        ["2", "old", "b"],
        ["2", "b", "b"],
        ["3", "c", "c"],
    ]);

    assert_eq!(
        check(&TEXTS, 1, &source, &target).counts,
        Counts {
            duplicated: 2,
            extra: 1,
            ..Counts::default()
        }
    );
}

#[test]
fn a_keyless_table_counts_each_copy_of_a_row() {
    let source = rows(&[["7"], ["7"], ["8"], ["8"]]);
    let target = rows(&[["7"], ["8"], ["8"], ["8"], ["9"]]);

    let report = check(&[("int", "int")], 0, &source, &target);

    assert_eq!(
        report.counts,
        Counts {
            missing: 1,
            duplicated: 1,
            extra: 1,
            ..Counts::default()
        }
    );
}

#[test]
fn a_loss_in_a_keyless_table_is_named_and_a_lost_row_beside_it_is_still_missing() {
    let source = rows(&[["1", "0000-00-00"], ["1", "2024-00-09"], ["1", "2024-01-09"]]);
    let target = rows(&[["1", "NULL"], ["1", "NULL"], ["1", "NULL"]]);

    let report = check(&[("int", "int"), ("date", "date")], 0, &source, &target);

    assert_eq!(
        report.counts,
        Counts {
            missing: 1,
            extra: 1,
            ..Counts::default()
        }
    );
    let losses: Vec<_> = report.losses.iter().map(|lost| (lost.loss, lost.values)).collect();
    assert_eq!(losses, [(Loss::ZeroDate, 1), (Loss::ImpossibleDate, 1)]);
}

#[test]
fn an_example_of_long_values_shows_where_they_part() {
    let long = |middle| format!("{0}{middle}{0}", "x".repeat(5000));

    let report = check(
        &TEXTS[..2],
        1,
        &rows(&[["1", &long("LEFT")]]),
        &rows(&[["1", &long("RIGHT")]]),
    );

    let shown = report.examples[0].to_string();
    assert!(
        shown.contains("xLEFTx") && shown.contains("xRIGHTx") && shown.len() < 600,
        "{shown}"
    );
}

#[test]
fn one_key_with_more_rows_than_memory_holds_is_still_counted() {
    let target: Vec<Row> = (0..300)
        .map(|version| vec![Some("1".into()), Some(version.to_string())])
        .collect();
    let options = Options {
        memory_bytes: 8 << 10,
        ..Options::default()
    };

    let report = compare_rows(&TEXTS[..2], 1, [&target[..1], &target], &options).unwrap();

    assert_eq!(report.counts.wrong(), 299);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn counts_match_a_plain_model_in_memory_and_spilled(
        source in prop::collection::btree_map(0..300_u32, 0..3_u8, 0..250),
        target in prop::collection::vec((0..300_u32, 0..3_u8), 0..250),
    ) {
        let mut by_key = BTreeMap::<u32, Vec<u8>>::new();
        target.iter().for_each(|(key, value)| by_key.entry(*key).or_default().push(*value));
        let mut expected = Counts { missing: source.keys().filter(|key| !by_key.contains_key(key)).count() as u64, ..Counts::default() };
        for (key, values) in &by_key {
            match source.get(key) {
                None => expected.extra += values.len() as u64,
                Some(value) => {
                    expected.different += u64::from(!values.contains(value));
                    expected.duplicated += values.len() as u64 - 1;
                }
            }
        }
        let row = |(key, value): (u32, u8)| vec![Some(key.to_string()), Some(value.to_string())];
        let (source, target): (Vec<Row>, Vec<Row>) = (source.into_iter().map(row).collect(), target.into_iter().map(row).collect());

        for memory_bytes in [1 << 20, 4 << 10] {
            let options = Options { memory_bytes, ..Options::default() };
            prop_assert_eq!(compare_rows(&TEXTS[..2], 1, [&source, &target], &options).unwrap().counts, expected);
        }
    }
}
