//! Where the target keeps no record of commits, reads the latest sampled rows again and again to find anomalies.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::history::{Anomaly, AnomalyKind, Event, Op};

use crate::model::Contract;
use crate::observe::anomaly::KeyState;
use crate::observe::probe::{DorisProbe, Observation, Probe, Sample};
use crate::observe::{Recorder, SourceWatch};
use crate::workload::WorkloadState;

const MAX_WATCHED_ROWS: usize = 2000;
const WATCH_INTERVAL: Duration = Duration::from_secs(1);
/// Rows that are due within this time share a query.
const BATCHING_MARGIN: Duration = Duration::from_millis(100);

struct WatchedRow {
    sample: Arc<Sample>,
    state: KeyState,
    next_poll: Instant,
    /// Set once the row has shown an anomaly, or another writer may have changed it.
    is_finished: bool,
}

pub struct RowWatch {
    workload_state: Arc<WorkloadState>,
    source_watch: Arc<SourceWatch>,
    recorder: Recorder,
    is_batch_route: bool,
    /// Oldest first.
    rows: VecDeque<WatchedRow>,
}

impl RowWatch {
    pub fn new(
        workload_state: &Arc<WorkloadState>,
        source_watch: &Arc<SourceWatch>,
        contract: &Contract,
        recorder: &Recorder,
    ) -> Self {
        Self {
            workload_state: workload_state.clone(),
            source_watch: source_watch.clone(),
            recorder: recorder.clone(),
            is_batch_route: contract.is_scheduled(),
            rows: VecDeque::new(),
        }
    }

    pub fn add_row(&mut self, sample: Arc<Sample>, arrival: Observation) {
        if self.rows.len() == MAX_WATCHED_ROWS {
            self.rows.pop_front();
        }
        let is_deleted = sample.change.op == Op::Delete;
        self.rows.push_back(WatchedRow {
            sample,
            state: if is_deleted {
                KeyState::Deleted
            } else {
                KeyState::Unseen
            },
            next_poll: arrival.time + WATCH_INTERVAL,
            is_finished: false,
        });
        self.judge_row(self.rows.len() - 1, arrival);
    }

    pub fn get_next_poll(&self) -> Option<Instant> {
        self.rows.iter().map(|row| row.next_poll).min()
    }

    pub async fn poll_due_rows(&mut self, probe: &mut DorisProbe) -> Result<()> {
        self.rows.retain(|row| !row.is_finished);
        let deadline = Instant::now() + BATCHING_MARGIN;
        let indexes = Vec::from_iter((0..self.rows.len()).filter(|&index| self.rows[index].next_poll <= deadline));
        let samples = Vec::from_iter(indexes.iter().map(|&index| &*self.rows[index].sample));
        let observations = probe.poll_samples(&samples).await?;
        for (index, observation) in indexes.into_iter().zip(observations) {
            self.rows[index].next_poll = Instant::now() + WATCH_INTERVAL;
            if let Some(observation) = observation {
                self.judge_row(index, observation);
            }
        }
        Ok(())
    }

    fn judge_row(&mut self, index: usize, observation: Observation) {
        let row = &mut self.rows[index];
        let change = &row.sample.change;
        row.is_finished = !self.source_watch.is_exclusive(&change.table.name);
        if row.is_finished || self.source_watch.is_running_sql() {
            return;
        }
        let is_committed = |version| self.workload_state.is_committed(version);
        if let Some((kind, detail)) = row.state.see(observation.row, is_committed) {
            // The source keeps a watched row, so it was the pass that removed it.
            let was_refilled = self.is_batch_route && kind == AnomalyKind::Resurrected && change.op != Op::Delete;
            let kind = if was_refilled { AnomalyKind::Emptied } else { kind };
            self.recorder.record(Event::Anomaly(Anomaly {
                kind,
                at: self.recorder.offset(observation.time),
                table: change.table.label.clone(),
                key: change.table.describe_key(change.key),
                detail: format!("a query showed {detail}"),
            }));
            row.is_finished = true;
        }
    }
}
