//! Times a snapshot or a drain, from its start to the commit of its last row.
//!
//! Comparing tables would take CPU from the pipeline, so it waits on the counts of the run's loads first. The check
//! that follows decides whether the rows are right, and the last commit before they were is the end.

use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::history::{self, CheckTrigger, Event, Phase, PhaseKind};

use super::Run;
use super::checks::{Checks, HaltDetector, StepResult};
use crate::observe::{IngestCounters, IngestCursor};
use crate::stages::Schedule;

/// With no count to wait for, the rows are taken to be in after this long with no load.
const QUIET_PERIOD: Duration = Duration::from_millis(1500);

const MIN_POLL_PERIOD_IN_CHECK: Duration = Duration::from_millis(50);
const MIN_ROW_COUNT_PERIOD: Duration = Duration::from_millis(500);

/// The rows that loads will carry. Changes to one key may be merged, and a filter drops some.
#[derive(Clone, Copy)]
pub enum Expected {
    Exactly(u64),
    AtMost(u64),
}

pub struct Transfer<'a> {
    run: &'a Run<'a>,
    expected: Expected,
    spooled: bool,
    ingest: IngestCursor<'a>,
    cpu_at_start: Option<Duration>,
    /// Spent by the last arrival.
    cpu: Option<Duration>,
    seems_complete: bool,
    /// For a batch route, the end of the pass that brought the rows. Later passes load them again.
    pass_end_time: Option<Instant>,
    /// Set where the target does not count loaded rows.
    stored_rows: Option<StoredRows>,
}

/// By how many rows the run's tables have grown.
struct StoredRows {
    initial_count: u64,
    growth: u64,
    next_count_time: Instant,
}

impl StoredRows {
    async fn start(counters: &IngestCounters) -> Option<Self> {
        let initial_count = counters.count_stored_rows().await.ok()?;
        Some(Self {
            initial_count,
            growth: 0,
            next_count_time: Instant::now() + MIN_ROW_COUNT_PERIOD,
        })
    }

    /// Counts again if that is due, which is seldom enough to take little from the loads.
    async fn refresh(&mut self, counters: &IngestCounters) {
        let start_time = Instant::now();
        if start_time < self.next_count_time {
            return;
        }
        if let Ok(row_count) = counters.count_stored_rows().await {
            self.growth = row_count.saturating_sub(self.initial_count);
        }
        self.next_count_time = Instant::now() + MIN_ROW_COUNT_PERIOD.max(10 * start_time.elapsed());
    }
}

impl<'a> Transfer<'a> {
    pub async fn begin(run: &'a Run<'a>, expected: Expected, spooled: bool) -> Result<Self> {
        if let Some(sim) = run.env.sim().filter(|_| spooled) {
            sim.spool(true).await?;
        }
        let stored_rows = if run.env.sim().is_none() {
            StoredRows::start(&run.ingest).await
        } else {
            None
        };
        let ingest = run.ingest.open_cursor().await;
        let cpu_at_start = run.pipeline_cpu();
        let cpu = cpu_at_start.map(|_| Duration::ZERO);
        Ok(Self {
            run,
            expected,
            spooled,
            ingest,
            cpu_at_start,
            cpu,
            seems_complete: false,
            pass_end_time: None,
            stored_rows,
        })
    }

    fn get_expected_rows(&self) -> u64 {
        let (Expected::Exactly(rows) | Expected::AtMost(rows)) = self.expected;
        rows
    }

    async fn poll(&mut self) {
        if self.pass_end_time.is_none() && self.ingest.poll().await {
            self.cpu = self.run.pipeline_cpu_since(self.cpu_at_start);
            self.run.progress.update(&match self.ingest.get_row_count() {
                // Only generated rows are expected, and a scenario's SQL may add others.
                Some(row_count) if row_count > self.get_expected_rows() => format!("{row_count} rows have arrived"),
                Some(row_count) => format!("{row_count} of {} rows have arrived", self.get_expected_rows()),
                None => "rows are arriving".to_owned(),
            });
        }
    }

    /// Returns when the rows seem to be in, the pipeline has stopped, or nothing has come for too long.
    pub async fn await_arrival(&mut self) -> Result<()> {
        if let Some(schedule) = self.run.pipeline.find_schedule() {
            self.wait_for_pass(&schedule).await;
            return Ok(());
        }
        let start_time = Instant::now();
        let mut halt_detector = HaltDetector::default();
        loop {
            if let Some(stored_rows) = &mut self.stored_rows {
                stored_rows.refresh(&self.run.ingest).await;
            }
            self.poll().await;
            let idle_time = self
                .run
                .compute_idle_time(self.ingest.get_last_load_time().max(start_time));
            let has_stopped = halt_detector.poll(&self.run.pipeline, idle_time).await;
            self.seems_complete = self.has_probably_arrived(idle_time);
            if self.seems_complete || has_stopped || idle_time > self.run.get_idle_timeout() {
                return Ok(());
            }
            tokio::time::sleep(self.run.ingest.get_poll_period()).await;
        }
    }

    /// Returns when a pass that began in this transfer has completed, passes keep failing, or one is stuck.
    async fn wait_for_pass(&mut self, schedule: &Schedule) {
        let start_time = self.ingest.opened_at;
        loop {
            let last_pass = schedule.get_last_completed_pass();
            if let Some(pass) = last_pass.filter(|pass| pass.started_at >= start_time) {
                self.cpu = self.run.pipeline_cpu_since(self.cpu_at_start);
                self.pass_end_time = Some(pass.ended_at);
                self.seems_complete = true;
                return;
            }
            self.ingest.poll().await;
            if schedule.keeps_failing(start_time) || self.run.is_schedule_stuck(schedule, &self.ingest) {
                return;
            }
            tokio::time::sleep(self.run.ingest.get_poll_period()).await;
        }
    }

    fn has_probably_arrived(&self, idle_time: Duration) -> bool {
        let loaded_rows = self.ingest.get_row_count();
        let row_count = loaded_rows
            .or(self.stored_rows.as_ref().map(|stored_rows| stored_rows.growth))
            .unwrap_or(0);
        // Deletes keep the growth of the tables below the rows loaded.
        let may_fall_short = matches!(self.expected, Expected::AtMost(_)) || loaded_rows.is_none();
        let is_quiet = self.ingest.has_received_rows() && idle_time > QUIET_PERIOD;
        row_count >= self.get_expected_rows() || (may_fall_short && is_quiet)
    }

    /// Checks the rows, and records the phase with `named`'s name.
    pub async fn check(
        mut self,
        checks: &Checks<'_>,
        trigger: CheckTrigger,
        kind: fn(history::Transfer) -> PhaseKind,
        named: Phase,
    ) -> StepResult {
        if let Some(sim) = self.run.env.sim().filter(|_| self.spooled) {
            self.run.progress.begin("applying the spooled loads");
            sim.spool(false).await?;
        }
        let keep_polling = async {
            loop {
                self.poll().await;
                tokio::time::sleep(self.run.ingest.get_poll_period().max(MIN_POLL_PERIOD_IN_CHECK)).await;
            }
        };
        let flow = tokio::select! { flow = Box::pin(checks.verify(trigger)) => flow?, never = keep_polling => never };
        self.poll().await;
        let rows = match trigger {
            CheckTrigger::Snapshot => checks.count_last_checked_rows(),
            _ => self.get_expected_rows(),
        };
        self.record(
            kind(history::Transfer {
                rows,
                finished: flow.is_continue(),
                pipeline_only: self.spooled,
            }),
            named,
        );
        Ok(flow)
    }

    /// For a snapshot under writes, whose rows can only be checked at the end of the run.
    pub fn record_unchecked(self, kind: fn(history::Transfer) -> PhaseKind) {
        let transfer = history::Transfer {
            rows: self.get_expected_rows(),
            finished: self.seems_complete,
            pipeline_only: false,
        };
        self.record(kind(transfer), Phase::default());
    }

    fn record(&self, mut kind: PhaseKind, named: Phase) {
        // The tool read those rows from the log, so they give no snapshot speed.
        if let PhaseKind::Snapshot(snapshot) = &mut kind
            && !self.run.prepared.config.takes_snapshot()
        {
            snapshot.rows = 0;
        }
        let recorder = self.run.recorder;
        let start = recorder.offset(self.ingest.opened_at);
        // Where loads could not be counted, the length is zero, and the phase has no throughput.
        let end = recorder.offset(self.pass_end_time.unwrap_or(self.ingest.get_last_load_time()));
        recorder.record(Event::Phase(Phase {
            start,
            end,
            pipeline_cpu: self.cpu,
            kind,
            ..named
        }));
    }
}
