use std::fs;

use super::*;
use crate::model::{ColumnType, Span};

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .build()
        .unwrap()
        .block_on(future)
}

fn progress(number: u64) -> Progress {
    Progress {
        resume: Span::through(0, number).into(),
        ..Progress::default()
    }
}

/// A journal that went through positions 1 and 2, and its length after the first.
fn journal_of_two(dir: &Path) -> (Vec<u8>, usize) {
    let store = block_on(Store::open(dir)).unwrap();
    let [first, second] = [1, 2].map(|number| {
        store.stage([Change::Progress(progress(number))]);
        block_on(store.clone().commit()).unwrap();
        fs::read(dir.join(journal::FILE)).unwrap()
    });
    (second, first.len())
}

#[test]
fn a_write_cut_short_at_any_byte_leaves_the_state_before_it() {
    let dir = tempfile::tempdir().unwrap();
    let (bytes, first_len) = journal_of_two(dir.path());

    for len in first_len..=bytes.len() {
        fs::write(dir.path().join(journal::FILE), &bytes[..len]).unwrap();
        let expected = progress(if len == bytes.len() { 2 } else { 1 });
        assert_eq!(Store::peek(dir.path()).unwrap().progress, Some(expected));
    }
}

#[test]
fn damage_at_any_byte_is_a_stop_that_names_the_file() {
    let dir = tempfile::tempdir().unwrap();
    let (bytes, _) = journal_of_two(dir.path());
    let flipped = (0..bytes.len()).map(|at| [&bytes[..at], &[bytes[at] ^ 0x40], &bytes[at + 1..]].concat());

    for damaged in flipped.chain([Vec::new(), bytes[..35].to_vec()]) {
        fs::write(dir.path().join(journal::FILE), damaged).unwrap();
        let error = Store::peek(dir.path()).unwrap_err();
        assert!(!error.is_retry() && error.to_string().contains("journal"), "{error}");
    }
}

#[test]
fn a_second_instance_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let _first = block_on(Store::open(dir.path())).unwrap();

    assert!(
        block_on(Store::open(dir.path()))
            .err()
            .unwrap()
            .to_string()
            .contains("another replicator")
    );
}

#[test]
fn the_file_stays_small_and_keeps_the_last_word() {
    let dir = tempfile::tempdir().unwrap();
    let store = block_on(Store::open(dir.path())).unwrap();
    for round in 0..30 {
        store.stage([Change::Source(Arc::new(vec![round; 100_000]))]);
        block_on(store.clone().commit()).unwrap();
    }

    assert!(fs::metadata(dir.path().join(journal::FILE)).unwrap().len() < 1_500_000);
    assert_eq!(Store::peek(dir.path()).unwrap(), store.state());
}

#[test]
fn a_state_of_format_1_is_saved_as_format_2_with_nothing_lost() {
    for engine in ["mariadb", "postgres"] {
        let directory = tempfile::tempdir().unwrap();
        let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("released/1").join(engine);
        fs::copy(fixture.join(journal::FILE), directory.path().join(journal::FILE)).unwrap();

        let pipeline_id = block_on(Store::open(directory.path())).unwrap().get_pipeline_id();

        let expected = State {
            pipeline_id: Some(pipeline_id),
            ..released(engine)
        };
        assert_eq!(Store::peek(directory.path()).unwrap(), expected);
    }
}

#[test]
fn the_state_of_format_1_opens_whole() {
    for engine in ["mariadb", "postgres"] {
        let state = released(engine);
        let (name, orders) = state.targets.last_key_value().unwrap();
        let last_column = orders
            .replicators
            .values()
            .next()
            .unwrap()
            .schema
            .columns
            .last()
            .unwrap();

        assert_eq!(
            (state.targets.len(), name.table.as_str(), orders.table.signing),
            (2, "orders", Signing::Format1 { was_owned: true })
        );
        assert_eq!(
            (last_column.name.as_str(), last_column.kind),
            ("added", ColumnType::Int)
        );
        assert!(
            state
                .progress
                .is_some_and(|progress| !progress.resume.spans().is_empty())
        );
    }
}
