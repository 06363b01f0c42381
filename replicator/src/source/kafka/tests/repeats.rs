//! Debezium's messages, repeated and spread over partitions.

use std::collections::{BTreeMap, VecDeque};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::fixture::{Consumer, DEBEZIUM, build_event};

fn build_upsert(position: u64, id: u64) -> Value {
    build_event("u", position, Value::Null, json!({"id": id, "v": position}))
}

fn build_truncate(position: u64) -> Value {
    build_event("t", position, Value::Null, Value::Null)
}

fn build_snapshot_row(position: u64, id: u64) -> Value {
    build_event("r", position, Value::Null, json!({"id": id, "v": position}))
}

fn build_postgres_upsert(previous_commit: u64, lsn: u64, transaction_id: u64, id: u64) -> Value {
    let source = json!({
        "db": "app", "schema": "shop", "table": "t", "ts_ms": transaction_id, "txId": transaction_id,
        "lsn": lsn, "sequence": format!(r#"["{previous_commit}","{lsn}"]"#),
    });
    json!({"after": {"id": id, "v": lsn}, "source": source, "op": "u"})
}

#[derive(Debug, Clone)]
enum Step {
    /// The producer sends its next change to the buffer of the key's partition.
    Send,
    /// The consumer gets the oldest buffered change of one partition.
    Deliver(usize),
    /// The producer loses its buffers, and goes back this far before the first change that it had not delivered.
    CrashProducer(usize),
    AddPartition,
    RestartConsumer,
}

fn generate_step() -> impl Strategy<Value = Step> {
    prop_oneof![
        40 => Just(Step::Send),
        40 => (0..8usize).prop_map(Step::Deliver),
        2 => (0..30usize).prop_map(Step::CrashProducer),
        1 => Just(Step::AddPartition),
        3 => Just(Step::RestartConsumer),
    ]
}

/// Each change is a key, and whether it is deleted. Its index is its position and its value.
struct Simulation {
    changes: Vec<(u64, bool)>,
    next_index: usize,
    buffers: Vec<VecDeque<usize>>,
    consumer: Consumer,
    newest_delivered: BTreeMap<u64, usize>,
}

impl Simulation {
    fn run_step(&mut self, step: &Step) {
        match *step {
            Step::Send if self.next_index < self.changes.len() => {
                let partition = self.changes[self.next_index].0 as usize % self.buffers.len();
                self.buffers[partition].push_back(self.next_index);
                self.next_index += 1;
            }
            Step::Send => {}
            Step::Deliver(partition) => self.deliver(partition % self.buffers.len()),
            Step::CrashProducer(distance) => {
                let first_lost = self.buffers.iter_mut().flat_map(std::mem::take).min();
                self.next_index = first_lost.unwrap_or(self.next_index).saturating_sub(distance);
            }
            Step::AddPartition => self.buffers.push(VecDeque::new()),
            Step::RestartConsumer => self.consumer.restart(),
        }
    }

    /// Checks that the row is the newest version that has been delivered.
    fn deliver(&mut self, partition: usize) {
        let Some(index) = self.buffers[partition].pop_front() else {
            return;
        };
        let (id, is_delete) = self.changes[index];
        let message = if is_delete {
            build_event("d", index as u64, json!({"id": id, "v": 0}), Value::Null)
        } else {
            build_upsert(index as u64, id)
        };
        self.consumer.receive(partition as i32, &message);
        let newest = self.newest_delivered.entry(id).or_default();
        *newest = index.max(*newest);
        let expected = (!self.changes[*newest].1).then(|| newest.to_string());
        assert_eq!(self.consumer.rows.get(&id.to_string()), expected.as_ref(), "key {id}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 30,
        max_shrink_iters: 100,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_row_is_always_its_newest_delivered_version(
        changes in prop::collection::vec((0..12u64, prop::bool::weighted(0.3)), 150),
        steps in prop::collection::vec(generate_step(), 400),
    ) {
        let mut simulation = Simulation {
            changes,
            next_index: 0,
            buffers: vec![VecDeque::new(); 2],
            consumer: Consumer::new(DEBEZIUM),
            newest_delivered: BTreeMap::new(),
        };
        steps.iter().for_each(|step| simulation.run_step(step));
    }
}

#[test]
fn repeats_after_a_restart_are_skipped_even_if_retention_has_removed_the_originals() {
    let mut consumer = Consumer::new(DEBEZIUM);
    (1..=5).for_each(|position| consumer.receive(0, &build_upsert(position, 1)));
    consumer.restart();
    consumer.topic.first_offset = 5;
    (2..=4).for_each(|position| consumer.receive(0, &build_upsert(position, 1)));

    assert_eq!(consumer.format_rows(), "1=5");
    assert_eq!(consumer.status.repeated_changes.get(), 3);
    assert_eq!(consumer.topic.scan_count, 1);
}

#[test]
fn a_moved_key_is_compared_with_a_version_far_back_in_its_old_partition() {
    let mut consumer = Consumer::new(DEBEZIUM);
    consumer.receive(0, &build_upsert(1, 1));
    consumer.receive(0, &build_upsert(2, 1));
    (3..1000).for_each(|position| consumer.receive(0, &build_upsert(position, 2)));
    consumer.restart();
    consumer.receive(1, &build_upsert(1, 1));

    assert_eq!(consumer.format_rows(), "1=2 2=999");
}

#[test]
fn a_late_change_stops_if_retention_has_removed_what_it_must_be_compared_with() {
    let mut consumer = Consumer::new(DEBEZIUM);
    (1..10).for_each(|position| consumer.receive(0, &build_upsert(position, 1)));
    consumer.restart();
    consumer.topic.first_offset = 9;

    consumer.assert_stops(1, &build_upsert(5, 1), "retention has removed");
}

#[test]
fn a_row_that_one_event_changes_twice_does_not_go_back() {
    let build_update = |old: u64| build_event("u", 7, json!({"id": 1, "v": old}), json!({"id": 1, "v": old + 1}));
    let mut consumer = Consumer::new(DEBEZIUM);
    consumer.receive(0, &build_update(1));
    consumer.receive(0, &build_update(2));
    consumer.receive(0, &build_update(1));

    assert_eq!(consumer.format_rows(), "1=3");
}

#[test]
fn postgres_changes_with_lower_lsns_in_a_later_transaction_are_applied() {
    let mut consumer = Consumer::new("value.format: debezium-json\n  schema.columns.shop.t: id INT PRIMARY KEY, v INT");
    consumer.receive(0, &build_postgres_upsert(10, 50, 1, 1));
    consumer.receive(0, &build_postgres_upsert(60, 20, 2, 2));
    consumer.restart();
    // The restarted producer has not seen the commit at 60, and sends the second transaction again.
    consumer.receive(0, &build_postgres_upsert(10, 20, 2, 2));
    consumer.receive(0, &build_postgres_upsert(10, 30, 2, 3));

    assert_eq!(consumer.format_rows(), "1=50 2=20 3=30");
}

#[test]
fn a_truncate_removes_earlier_rows_that_arrive_after_it() {
    let mut consumer = Consumer::new(DEBEZIUM);
    consumer.receive(0, &build_upsert(1, 1));
    consumer.receive(0, &build_truncate(3));
    consumer.receive(0, &build_upsert(4, 4));
    consumer.restart();
    consumer.receive(1, &build_upsert(2, 2));
    consumer.receive(2, &build_truncate(3));

    assert_eq!(consumer.format_rows(), "4=4");
}

#[test]
fn a_truncate_that_later_rows_have_overtaken_is_a_stop() {
    let mut consumer = Consumer::new(DEBEZIUM);
    consumer.receive(1, &build_upsert(4, 4));

    // A producer that lost the truncate can send it again to any partition.
    for partition in [0, 1] {
        consumer.assert_stops(partition, &build_truncate(3), "arrived after later changes");
    }
}

#[test]
fn a_second_snapshot_needs_a_policy() {
    let take_first_snapshot = |policy: &str| {
        let mut consumer = Consumer::new(&format!("{DEBEZIUM}\n  scan.second-snapshot: {policy}"));
        consumer.receive(0, &build_snapshot_row(1, 1));
        consumer.receive(0, &build_upsert(1, 2));
        consumer.receive(1, &build_snapshot_row(1, 3));
        consumer
    };

    take_first_snapshot("stop").assert_stops(0, &build_snapshot_row(9, 2), "a second snapshot");
    for (policy, expected) in [("upsert", "1=1 2=9 3=9"), ("replace", "2=9 3=9")] {
        let mut consumer = take_first_snapshot(policy);
        consumer.receive(0, &build_snapshot_row(9, 2));
        consumer.receive(1, &build_snapshot_row(9, 3));
        assert_eq!(consumer.format_rows(), expected);
    }
}

#[test]
fn a_lower_position_of_another_log_is_not_taken_for_a_repeat() {
    let mut after_failover = build_upsert(3, 1);
    after_failover["source"]["gtid"] = "0-2-101".into();
    after_failover["source"]["server_id"] = 2.into();
    let mut strict = Consumer::new(DEBEZIUM);
    let mut lenient = Consumer::new(&format!("{DEBEZIUM}\n  scan.accept: log-switch"));
    strict.receive(0, &build_upsert(100, 1));
    lenient.receive(0, &build_upsert(100, 1));

    strict.assert_stops(0, &after_failover, "another log");
    lenient.receive(0, &after_failover);
    assert_eq!(lenient.format_rows(), "1=3");
}

#[test]
fn messages_without_a_position_are_applied_only_on_request() {
    let message = json!({"after": {"id": 1, "v": 1}, "op": "c", "source": {"db": "shop", "table": "t"}});
    let mut lenient = Consumer::new(&format!("{DEBEZIUM}\n  scan.accept: repeats"));

    Consumer::new(DEBEZIUM).assert_stops(0, &message, "no position");
    lenient.receive(0, &message);
    assert_eq!(lenient.format_rows(), "1=1");
}
