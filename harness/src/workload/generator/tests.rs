use std::collections::{HashMap, HashSet};

use super::*;
use crate::engine::Engine;
use crate::input::parse_yaml;
use crate::scenario::Load;
use crate::workload::schema::{ColumnDefinition, UniqueIndex};
use crate::workload::value::Kind;
use crate::workload::{SourceDatabase, statements};

const INT: Kind = Kind::Int {
    min: i32::MIN as i64,
    max: i32::MAX as u64,
};
const BIGINT: Kind = Kind::Int {
    min: i64::MIN,
    max: i64::MAX as u64,
};

/// A generator for the table `t (id BIGINT PRIMARY KEY, small INT, large BIGINT)`, and its initial transactions.
fn build_generator(seed: u64, max_version: u64) -> (Generator, Vec<Transaction>) {
    build_generator_for_spec("{name: t, rows: 50}", seed, max_version).unwrap()
}

fn build_generator_for_spec(spec: &str, seed: u64, max_version: u64) -> anyhow::Result<(Generator, Vec<Transaction>)> {
    let build_column = |name: &str, kind| ColumnDefinition {
        name: name.into(),
        kind: Some(kind),
        is_nullable: name != "id",
        default: None,
        is_assigned_by_server: false,
        is_constrained: false,
        partition_values: Vec::new(),
        max_value: None,
    };
    let definition = TableDefinition {
        columns: vec![
            build_column("id", BIGINT),
            build_column("small", INT),
            build_column("large", BIGINT),
        ],
        unique_indexes: vec![UniqueIndex {
            is_primary: true,
            columns: vec!["id".into()],
        }],
        foreign_keys: Vec::new(),
    };
    let spec = parse_yaml(spec, "").unwrap();
    let database = SourceDatabase {
        plain: String::new(),
        actual: "db".into(),
        server: 0,
    };
    let options = BuildOptions {
        database: &database,
        engine: Engine::Mariadb,
        seed,
        max_version,
    };
    let mut generator = Generator::new(seed, 3, Arc::new(WorkloadState::new(seed)));
    let request = TableRequest {
        spec: &spec,
        name: "t".into(),
        definition,
    };
    let transactions = generator.add_tables(vec![request], options)?;
    Ok((generator, transactions))
}

fn generate_transactions(seed: u64, load: &str, sample_probability: f64) -> Vec<Transaction> {
    let load: Load = parse_yaml(load, "").unwrap();
    let (mut generator, mut transactions) = build_generator(seed, 2000);
    generator.mark_checked();
    let recipe = generator.build_recipe(&load.writes, sample_probability).unwrap();
    for _ in 0..2000 {
        let row_count = generator.draw_size(&load.writes.rows_per_txn);
        transactions.push(generator.generate_transaction(&recipe, row_count));
    }
    transactions
}

const MIXED_LOAD: &str = "{rate: 1, for: 1s, skew: 1.1, rollback: 10, rows_per_txn: 5}";

#[test]
fn the_same_seed_gives_the_same_writes() {
    let generate_sql = |seed| {
        let transactions = generate_transactions(seed, MIXED_LOAD, 0.2);
        Vec::from_iter(
            transactions
                .iter()
                .flat_map(|transaction| statements::build_requests(transaction, Engine::Mariadb)),
        )
    };
    assert_eq!(generate_sql(7), generate_sql(7));
    assert_ne!(generate_sql(7), generate_sql(8));
}

#[test]
fn only_live_keys_change_each_by_one_writer_and_sampled_keys_are_never_deleted() {
    let mut live_keys = HashSet::new();
    let mut sampled_keys = HashSet::new();
    let mut writers = HashMap::new();
    for transaction in generate_transactions(1, MIXED_LOAD, 0.2)
        .iter()
        .filter(|transaction| !transaction.roll_back)
    {
        for key in transaction.updates.iter().chain(&transaction.deletes) {
            assert!(live_keys.contains(key));
            assert_eq!(*writers.entry(*key).or_insert(transaction.writer), transaction.writer);
        }
        assert!(
            transaction
                .deletes
                .iter()
                .all(|key| live_keys.remove(key) && !sampled_keys.contains(key))
        );
        assert!(transaction.inserts.iter().all(|key| live_keys.insert(key)));
        sampled_keys.extend(transaction.sample.map(|sample| sample.key));
    }
    assert!(sampled_keys.len() > 100);
}

#[test]
fn a_sampled_key_is_deleted_only_after_its_protection_and_the_table_keeps_its_size() {
    let load: Load = parse_yaml("{rate: 1, for: 1s, mix: {insert: 4, delete: 6}}", "").unwrap();
    let mut generator = build_generator(1, 100_000).0;
    let recipe = generator.build_recipe(&load.writes, 1.0).unwrap();
    let mut sample_numbers = HashMap::new();
    let mut last_sample_number = 0;

    for _ in 0..10 * PROTECTED_SAMPLE_COUNT {
        let transaction = generator.generate_transaction(&recipe, 1);
        for sample_number in transaction.deletes.iter().filter_map(|key| sample_numbers.remove(key)) {
            assert!(sample_number + PROTECTED_SAMPLE_COUNT <= last_sample_number);
        }
        if let Some(sample) = transaction.sample {
            sample_numbers.insert(sample.key, sample.number);
            last_sample_number = sample.number;
        }
    }

    let row_count = sample_numbers.len() as u64;
    assert!(row_count < PROTECTED_SAMPLE_COUNT + 100, "{row_count}");
}

#[test]
fn transaction_sizes_follow_their_shares() {
    let transactions = generate_transactions(1, "{rate: 1, for: 1s, rows_per_txn: {1: 9, 20: 1}}", 0.0);

    let count_with_size = |size| {
        transactions
            .iter()
            .filter(|transaction| transaction.count_rows() == size)
            .count()
    };
    assert_eq!(count_with_size(1) + count_with_size(20), 2000);
    assert!((150..250).contains(&count_with_size(20)), "{}", count_with_size(20));
}

#[test]
fn the_marker_is_a_column_that_can_hold_the_last_version() {
    let choose_marker = |max_version| {
        build_generator(1, max_version).1[0]
            .table
            .marker_column()
            .map(str::to_owned)
    };

    assert_eq!(choose_marker(1000).as_deref(), Some("small"));
    assert_eq!(choose_marker(5_000_000_000).as_deref(), Some("large"));
}

#[test]
fn versions_that_differ_above_32_bits_have_different_values() {
    let table = build_generator(1, 5_000_000_000).1.remove(0).table;

    assert_eq!(table.wrote("large", 1, (1 << 32) + 7, Some("4294967303")), Some(true));
    assert_eq!(table.wrote("large", 1, (1 << 32) + 7, Some("7")), Some(false));
}

#[test]
fn an_alternate_key_follows_its_own_sequence() {
    let spec = "{name: t, rows: 50, key_sequence: {start: 2, step: 2},
                 alternate_keys: [{columns: [small], sequence: {start: 3, step: 5}}]}";
    let table = build_generator_for_spec(spec, 1, 1000).unwrap().1.remove(0).table;

    assert_eq!(table.wrote("id", 6, 0, Some("6")), Some(true));
    assert_eq!(table.wrote("small", 6, 0, Some("13")), Some(true));
    assert_eq!(table.wrote("small", 6, 0, Some("6")), Some(false));
}

#[test]
fn a_renumbered_row_key_is_decoded() {
    let spec = "{name: t, rows: 50, alternate_keys: [{columns: [id], sequence: {start: 3, step: 5}}]}";
    let table = build_generator_for_spec(spec, 1, 1000).unwrap().1.remove(0).table;

    assert_eq!(table.read_key(|_| Some("13")), Some(3));
    assert_eq!(table.read_key(|_| Some("14")), None);
}

#[test]
fn an_alternate_key_with_an_unknown_column_is_rejected() {
    let error = build_generator_for_spec("{name: t, alternate_keys: [{columns: [absent]}]}", 1, 1000)
        .err()
        .unwrap();

    assert!(error.to_string().contains("`alternate_keys` names `absent`"), "{error}");
}
