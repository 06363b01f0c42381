//! Looks for samples in Kafka, by reading the run's topics beside the pipeline's own consumer.

mod arrivals;
mod evidence;
mod message;
mod scan;
mod topics;
mod value;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use arrivals::{Arrival, Arrivals, ExpectedChange};
use cdcbench_checker::TableName;
use cdcbench_reports::history::Op;
pub use evidence::add_kafka_evidence;
use message::{Change, Decoder, Row};
use parking_lot::Mutex;
use rdkafka::Message as _;
use rdkafka::consumer::Consumer as _;
use rdkafka::message::BorrowedMessage;
use tokio::task::JoinSet;
use tokio_util::sync::{CancellationToken, DropGuard};
pub use topics::KafkaTopics;
use topics::{Partition, TopicConsumer};

use super::{Observation, Probe, Sample};
use crate::model::KafkaLink;
use crate::observe::anomaly::Seen;
use crate::workload::{SampledChange, Table, WorkloadState};

const POLL_TIMEOUT: Duration = Duration::from_millis(100);
const MIN_DISCOVERY_INTERVAL: Duration = Duration::from_millis(200);
const MAX_DISCOVERY_INTERVAL: Duration = Duration::from_secs(5);
/// A cluster with many topics is asked for them less often.
const DISCOVERY_INTERVAL_PER_REQUEST_TIME: u32 = 10;

pub struct KafkaProbe {
    reader: Arc<TopicReader>,
    /// They end only with an error, or when the probe is dropped.
    tasks: JoinSet<Result<()>>,
    _stop_guard: DropGuard,
}

impl KafkaProbe {
    pub fn start(topics: &KafkaTopics, workload_state: &Arc<WorkloadState>) -> Result<Self> {
        let stop = CancellationToken::new();
        let reader = Arc::new(TopicReader {
            topics: topics.clone(),
            consumer: topics.create_consumer()?,
            initial_end_offsets: Mutex::default(),
            arrivals: Mutex::default(),
            stop: stop.clone(),
        });
        let mut tasks = JoinSet::new();
        let task_reader = reader.clone();
        tasks.spawn_blocking(move || task_reader.assign_new_partitions());
        let task_reader = reader.clone();
        let tables = GeneratedTables::new(workload_state.clone());
        tasks.spawn_blocking(move || task_reader.read_records(tables));
        Ok(Self {
            reader,
            tasks,
            _stop_guard: stop.drop_guard(),
        })
    }

    /// Keeps the arrival of `change`, which may have come already, until [`Self::forget_change`].
    pub fn register_change(&self, change: &SampledChange) {
        self.reader
            .arrivals
            .lock()
            .register_change(to_expected_change(change), change.due);
    }

    pub fn forget_change(&self, change: &SampledChange) {
        self.reader.arrivals.lock().forget_change(to_expected_change(change));
    }
}

impl Probe for KafkaProbe {
    async fn poll_samples(&mut self, samples: &[&Sample]) -> Result<Vec<Option<Observation>>> {
        if let Some(outcome) = self.tasks.try_join_next() {
            outcome?.context("cannot read the run's Kafka topics")?;
        }
        let arrivals = self.reader.arrivals.lock();
        let observe = |sample: &&Sample| arrivals.get_observation(to_expected_change(&sample.change));
        Ok(samples.iter().map(observe).collect())
    }
}

fn to_expected_change(change: &SampledChange) -> ExpectedChange {
    let row = match change.op {
        Op::Delete => Seen::Deleted,
        _ if change.table.marker_column().is_some() => Seen::Version(change.version),
        _ => Seen::Unmarked,
    };
    ExpectedChange {
        row_id: (change.table_index, change.key),
        sample_number: change.number,
        row,
    }
}

struct TopicReader {
    topics: KafkaTopics,
    consumer: TopicConsumer,
    /// Where each partition ended when it was assigned, by topic and partition id.
    initial_end_offsets: Mutex<HashMap<String, HashMap<i32, i64>>>,
    arrivals: Mutex<Arrivals>,
    stop: CancellationToken,
}

impl TopicReader {
    /// A capture tool creates each topic at its first row, and a fault may add partitions.
    fn assign_new_partitions(&self) -> Result<()> {
        // Requests on the reading consumer's connections would wait behind its fetches.
        let client = self.topics.create_consumer()?;
        while !self.stop.is_cancelled() {
            let start_time = Instant::now();
            // While a broker is down, a request fails and is repeated in the next round.
            let partitions = self
                .topics
                .list_partitions(&client, KafkaLink::is_row_topic)
                .unwrap_or_default();
            let interval = start_time.elapsed() * DISCOVERY_INTERVAL_PER_REQUEST_TIME;
            for partition in partitions.iter().take_while(|_| !self.stop.is_cancelled()) {
                let is_new = self.get_initial_end_offset(&partition.topic, partition.id).is_none();
                if is_new && let Ok(offsets) = partition.fetch_offsets(&client) {
                    self.assign_partition(partition, offsets.end)?;
                }
            }
            let next_round = Instant::now() + interval.clamp(MIN_DISCOVERY_INTERVAL, MAX_DISCOVERY_INTERVAL);
            while Instant::now() < next_round && !self.stop.is_cancelled() {
                // Polling discards the errors that the client has queued.
                client.poll(POLL_TIMEOUT);
            }
        }
        Ok(())
    }

    fn get_initial_end_offset(&self, topic: &str, partition_id: i32) -> Option<i64> {
        self.initial_end_offsets.lock().get(topic)?.get(&partition_id).copied()
    }

    fn assign_partition(&self, partition: &Partition, end_offset: i64) -> Result<()> {
        let mut end_offsets = self.initial_end_offsets.lock();
        end_offsets
            .entry(partition.topic.clone())
            .or_default()
            .insert(partition.id, end_offset);
        Ok(self
            .consumer
            .incremental_assign(&topics::build_assignment([partition])?)?)
    }

    fn read_records(&self, mut tables: GeneratedTables) -> Result<()> {
        let mut decoder = Decoder::default();
        while !self.stop.is_cancelled() {
            // The client recovers from errors by itself.
            if let Some(Ok(record)) = self.consumer.poll(POLL_TIMEOUT) {
                self.record_arrivals(&record, &mut decoder, &mut tables);
            }
        }
        Ok(())
    }

    fn record_arrivals(&self, record: &BorrowedMessage, decoder: &mut Decoder, tables: &mut GeneratedTables) {
        let read_at = Instant::now();
        let Ok(Some(message)) = decoder.decode_message(record.topic(), record.payload()) else {
            return;
        };
        let Some((table_index, table)) = tables.find_table(&message.table) else {
            return;
        };
        let is_timely = Some(record.offset()) >= self.get_initial_end_offset(record.topic(), record.partition());
        for change in &message.changes {
            let (row, seen) = match change {
                Change::Upsert { after, .. } => (after, read_version(table, after)),
                Change::Delete(before) => (before, Seen::Deleted),
                Change::Truncate => continue,
            };
            if let Some(key) = table.read_key(|column| row.get_value(column)?.get_text()) {
                self.arrivals.lock().record_arrival(Arrival {
                    row_id: (*table_index, key),
                    row: seen,
                    read_at,
                    is_timely,
                });
            }
        }
    }
}

fn read_version(table: &Table, row: &Row) -> Seen {
    let marker = table.marker_column().and_then(|column| row.get_value(column));
    Seen::row(marker.and_then(|value| value.get_text()))
}

/// The workload's tables by name, each with its index.
struct GeneratedTables {
    workload_state: Arc<WorkloadState>,
    tables: BTreeMap<TableName, (usize, Arc<Table>)>,
}

impl GeneratedTables {
    fn new(workload_state: Arc<WorkloadState>) -> Self {
        Self {
            workload_state,
            tables: BTreeMap::new(),
        }
    }

    fn find_table(&mut self, name: &TableName) -> Option<&(usize, Arc<Table>)> {
        if self.tables.len() != self.workload_state.count_tables() {
            let tables = self.workload_state.list_tables().into_iter().enumerate();
            self.tables = tables
                .map(|(index, table)| (table.name.clone(), (index, table)))
                .collect();
        }
        self.tables.get(name)
    }
}
