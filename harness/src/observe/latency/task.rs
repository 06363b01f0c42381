//! Polls the probes for each sample until it has reached the target, and records when each probe saw it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::history::{LatencySample, Measurement, Op};
use tokio::sync::{mpsc, watch};
use tokio::time::sleep_until;

use super::row_watch::RowWatch;
use super::{CloseRequest, Delivery, TargetState};
use crate::env::Environment;
use crate::model::Contract;
use crate::observe::anomaly::Seen;
use crate::observe::probe::{DorisProbe, KafkaProbe, Observation, Probe, Routes, Sample, build_routes};
use crate::observe::{Recorder, SourceWatch};
use crate::workload::{PROTECTED_SAMPLE_COUNT, SampledChange, WorkloadState};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(1);
const MIN_RETRY_INTERVAL: Duration = Duration::from_millis(20);
/// A sample is polled again after its age divided by this, so the bracket stays in proportion to the latency.
const AGE_PER_POLL_INTERVAL: u32 = 25;
const MAX_BATCHING_MARGIN: Duration = Duration::from_millis(60);
/// A sample that may never arrive is given up after this many newer ones, which takes over an hour in a long load.
const MAX_OPTIONAL_SAMPLE_AGE: u64 = 100_000;
/// The pipeline may read a record before the Kafka probe does, which then gets this long.
const KAFKA_PROBE_TIMEOUT: Duration = Duration::from_secs(1);

struct TrackedSample {
    sample: Arc<Sample>,
    /// A filter or the scenario's SQL may rightly keep this version from the target.
    may_never_arrive: bool,
    last_miss: Option<Instant>,
    /// When the sample is next polled for, or its wait for the Kafka probe ends.
    deadline: Instant,
    state: SampleState,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SampleState {
    /// Not seen in the target yet.
    Open,
    /// To be recorded, with the time at which it reached Kafka.
    Closed {
        first_seen: Option<Instant>,
    },
    Finished,
}

pub struct TrackingTask {
    doris: DorisProbe,
    kafka: Option<KafkaProbe>,
    /// `None` on doris-sim, whose record of commits is audited instead.
    row_watch: Option<RowWatch>,
    contract: watch::Receiver<Contract>,
    workload_state: Arc<WorkloadState>,
    source_watch: Arc<SourceWatch>,
    recorder: Recorder,
    delivery: watch::Sender<Delivery>,
    routes: Routes,
    /// How many tables the workload had when `routes` was built.
    routed_table_count: usize,
    tracked: Vec<TrackedSample>,
    last_sample_number: u64,
    /// The number of the newest sample that has arrived, by the index of its table.
    newest_seen_numbers: HashMap<usize, u64>,
}

impl TrackingTask {
    pub fn new(
        env: &Arc<Environment>,
        kafka: Option<KafkaProbe>,
        contract: watch::Receiver<Contract>,
        workload_state: &Arc<WorkloadState>,
        source_watch: &Arc<SourceWatch>,
        recorder: &Recorder,
    ) -> Self {
        Self {
            doris: DorisProbe::new(env, workload_state),
            kafka,
            row_watch: env
                .sim()
                .is_none()
                .then(|| RowWatch::new(workload_state, source_watch, &contract.borrow(), recorder)),
            contract,
            workload_state: workload_state.clone(),
            source_watch: source_watch.clone(),
            recorder: recorder.clone(),
            delivery: watch::Sender::default(),
            routes: Routes::new(),
            routed_table_count: 0,
            tracked: Vec::new(),
            last_sample_number: 0,
            newest_seen_numbers: HashMap::new(),
        }
    }

    pub(super) fn subscribe_to_delivery(&self) -> watch::Receiver<Delivery> {
        self.delivery.subscribe()
    }

    pub(super) async fn run(
        mut self,
        mut changes: mpsc::Receiver<SampledChange>,
        mut close_requests: mpsc::Receiver<CloseRequest>,
    ) -> Result<()> {
        self.doris.connect().await;
        self.refresh_routes();
        loop {
            self.publish_oldest_open();
            let sample_deadline = self.tracked.iter().map(|tracked| tracked.deadline).min();
            let watch_deadline = self.row_watch.as_ref().and_then(RowWatch::get_next_poll);
            let deadline = sample_deadline.into_iter().chain(watch_deadline).min();
            tokio::select! {
                biased;
                Some(change) = changes.recv() => self.track_change(change),
                Some((target_state, done)) = close_requests.recv() => {
                    self.close_samples(target_state).await?;
                    // The receiver is gone only if the run was interrupted.
                    let _ = done.send(());
                }
                () = sleep_until(deadline.unwrap_or_else(Instant::now).into()), if deadline.is_some() => {
                    self.poll_due_samples().await?;
                    let is_watch_due = watch_deadline.is_some_and(|deadline| deadline <= Instant::now());
                    if let Some(row_watch) = self.row_watch.as_mut().filter(|_| is_watch_due) {
                        row_watch.poll_due_rows(&mut self.doris).await?;
                    }
                }
                else => return Ok(()),
            }
        }
    }

    fn publish_oldest_open(&self) {
        let is_awaited = |tracked: &&TrackedSample| tracked.state == SampleState::Open && !tracked.may_never_arrive;
        let oldest_open = self
            .tracked
            .iter()
            .filter(is_awaited)
            .map(|tracked| tracked.sample.change.at)
            .min();
        self.delivery.send_modify(|delivery| delivery.oldest_open = oldest_open);
    }

    /// A redeploy changes the contract, and a new shard adds tables.
    fn refresh_routes(&mut self) {
        let has_new_tables = self.workload_state.count_tables() != self.routed_table_count;
        if has_new_tables || self.contract.has_changed().unwrap_or(false) {
            let tables = self.workload_state.list_tables();
            self.routes = build_routes(&self.contract.borrow_and_update().plan, &tables);
            self.routed_table_count = tables.len();
        }
    }

    fn track_change(&mut self, change: SampledChange) {
        self.refresh_routes();
        self.last_sample_number = self.last_sample_number.max(change.number);
        let label = &change.table.label;
        let target_row = match self.routes.get(&change.table.name) {
            Some(Ok(route)) => route.find_target_row(&change),
            Some(Err(cause)) => return self.recorder.note(format!("No latency from {label}: {cause}.")),
            None => return,
        };
        let target_row = match target_row {
            Ok(target_row) => target_row,
            Err(cause) => {
                let changes = match change.op {
                    Op::Insert => "inserts into",
                    Op::Update => "updates of",
                    Op::Delete => "deletes from",
                };
                return self
                    .recorder
                    .note(format!("No latency from {changes} {label}: {cause}."));
            }
        };
        if let Some(kafka) = &self.kafka {
            kafka.register_change(&change);
        }
        self.tracked.push(TrackedSample {
            may_never_arrive: target_row.is_filtered,
            last_miss: None,
            deadline: change.at,
            state: SampleState::Open,
            sample: Arc::new(Sample { change, target_row }),
        });
    }

    async fn close_samples(&mut self, target_state: TargetState) -> Result<()> {
        // The first attempt may only find that the connection has gone.
        for _ in 0..2 {
            self.poll_target(|_| true).await?;
        }
        for tracked in self
            .tracked
            .iter_mut()
            .filter(|tracked| tracked.state == SampleState::Open)
        {
            if target_state == TargetState::Unequal {
                tracked.state = SampleState::Closed { first_seen: None };
                continue;
            }
            tracked.state = SampleState::Finished;
            if !tracked.may_never_arrive {
                // Equal rows prove that the change has arrived, so it is the probe that failed to detect it.
                self.recorder.note(format!(
                    "No latency from some changes to {}: the rows are equal, but do not show the written key or version.",
                    tracked.sample.change.table.label
                ));
            }
        }
        self.record_closed_samples(|_| true).await
    }

    /// Samples that are nearly due are included, which saves many small queries.
    async fn poll_due_samples(&mut self) -> Result<()> {
        let now = Instant::now();
        let get_margin = |committed: Instant| MAX_BATCHING_MARGIN.min((now - committed) / (2 * AGE_PER_POLL_INTERVAL));
        self.poll_target(|tracked| tracked.deadline <= now + get_margin(tracked.sample.change.at))
            .await?;
        self.record_closed_samples(|tracked| tracked.deadline <= now).await
    }

    fn list_indexes(&self, is_selected: impl Fn(&TrackedSample) -> bool) -> Vec<usize> {
        (0..self.tracked.len())
            .filter(|&index| is_selected(&self.tracked[index]))
            .collect()
    }

    async fn poll_target(&mut self, is_due: impl Fn(&TrackedSample) -> bool) -> Result<()> {
        let indexes = self.list_indexes(|tracked| tracked.state == SampleState::Open && is_due(tracked));
        let observations = poll_probe(&mut self.doris, &self.tracked, &indexes).await?;
        let now = Instant::now();
        for (index, observation) in indexes.into_iter().zip(observations) {
            let tracked = &mut self.tracked[index];
            let change = &tracked.sample.change;
            tracked.may_never_arrive |= !self.source_watch.is_exclusive(&change.table.name);
            let min_interval = if observation.is_some() {
                MIN_POLL_INTERVAL
            } else {
                MIN_RETRY_INTERVAL
            };
            tracked.deadline = now + min_interval.max((now - change.at) / AGE_PER_POLL_INTERVAL);
            match observation {
                Some(observation) if observation.has_arrived => self.record_arrival(index, observation),
                Some(observation) => self.record_miss(index, observation),
                None => {}
            }
        }
        Ok(())
    }

    fn record_miss(&mut self, index: usize, observation: Observation) {
        let tracked = &mut self.tracked[index];
        let change = &tracked.sample.change;
        let newer_sample_count = self.last_sample_number - change.number;
        let may_be_deleted = newer_sample_count >= PROTECTED_SAMPLE_COUNT;
        let newest_seen_number = self.newest_seen_numbers.get(&change.table_index);
        let is_overtaken = may_be_deleted && newest_seen_number.is_some_and(|number| *number > change.number);
        if tracked.may_never_arrive && (is_overtaken || newer_sample_count >= MAX_OPTIONAL_SAMPLE_AGE) {
            tracked.state = SampleState::Finished;
        } else if is_overtaken && observation.row == Seen::Absent {
            // The pipeline has passed the write, and the row's delete has hidden it.
            self.record_arrival(index, observation);
        } else {
            tracked.last_miss = Some(observation.time);
        }
    }

    fn record_arrival(&mut self, index: usize, arrival: Observation) {
        let tracked = &mut self.tracked[index];
        tracked.state = SampleState::Closed {
            first_seen: Some(arrival.time),
        };
        tracked.deadline = arrival.time + KAFKA_PROBE_TIMEOUT;

        let Sample { change, target_row } = &*tracked.sample;
        let newest_number = self.newest_seen_numbers.entry(change.table_index).or_default();
        *newest_number = change.number.max(*newest_number);
        self.delivery.send_modify(|delivery| {
            let newest_commit = delivery.newest_seen.entry(change.table.server).or_insert(change.at);
            *newest_commit = change.at.max(*newest_commit);
        });
        let shows_versions = target_row.shows_own_versions() && !tracked.may_never_arrive;
        if let Some(row_watch) = self.row_watch.as_mut().filter(|_| shows_versions) {
            row_watch.add_row(tracked.sample.clone(), arrival);
        }
    }

    /// A sample that the Kafka probe has not read yet is recorded only if `has_timed_out`.
    async fn record_closed_samples(&mut self, has_timed_out: impl Fn(&TrackedSample) -> bool) -> Result<()> {
        let indexes = self.list_indexes(|tracked| matches!(tracked.state, SampleState::Closed { .. }));
        let observations = match &mut self.kafka {
            Some(kafka) => poll_probe(kafka, &self.tracked, &indexes).await?,
            None => vec![None; indexes.len()],
        };
        for (index, observation) in indexes.into_iter().zip(observations) {
            let tracked = &mut self.tracked[index];
            let arrival = observation.filter(|observation| observation.has_arrived);
            let is_awaited = observation.is_some() && arrival.is_none() && !has_timed_out(tracked);
            if !is_awaited {
                let latency = tracked.to_latency_sample(arrival.map(|arrival| arrival.time), &self.recorder);
                self.recorder.measure(Measurement::Sample(latency));
                tracked.state = SampleState::Finished;
            }
        }
        for finished in self
            .tracked
            .extract_if(.., |tracked| tracked.state == SampleState::Finished)
        {
            if let Some(kafka) = &self.kafka {
                kafka.forget_change(&finished.sample.change);
            }
        }
        Ok(())
    }
}

async fn poll_probe(
    probe: &mut impl Probe,
    tracked: &[TrackedSample],
    indexes: &[usize],
) -> Result<Vec<Option<Observation>>> {
    let samples = Vec::from_iter(indexes.iter().map(|&index| &*tracked[index].sample));
    probe.poll_samples(&samples).await
}

impl TrackedSample {
    fn to_latency_sample(&self, reached_kafka: Option<Instant>, recorder: &Recorder) -> LatencySample {
        let change = &self.sample.change;
        let get_offset = |instant| recorder.offset(instant);
        let first_seen = match self.state {
            SampleState::Closed { first_seen } => first_seen,
            SampleState::Open | SampleState::Finished => None,
        };
        LatencySample {
            table: change.table.label.clone(),
            key: change.table.describe_key(change.key),
            op: change.op,
            due: get_offset(change.due),
            committed: get_offset(change.at),
            reached_kafka: reached_kafka.map(get_offset),
            last_miss: self.last_miss.map(get_offset),
            first_seen: first_seen.map(get_offset),
        }
    }
}
