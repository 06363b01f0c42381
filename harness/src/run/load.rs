//! A `load` step: the writes, what runs beside them, and their record.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::history::{self, Emitter, Event, Measurement, Phase, PhaseKind, WriteTick};
use futures_util::future::try_join_all;
use tokio_util::sync::CancellationToken;

use super::steps::Steps;
use super::{Run, audit};
use crate::observe::{list_table_writes, run_queries};
use crate::scenario::Load;
use crate::workload::{Pace, TableTotals, WriteCounters, WriteCounts};

const TICK: Duration = Duration::from_millis(500);

impl Steps<'_> {
    pub(super) async fn load(&mut self, load: &Load) -> Result<()> {
        let (run, source) = (self.run, &self.source);
        let earlier_totals = run.workload_state.list_totals();
        let (cpu_before, pace, counters) = (
            run.pipeline_cpu(),
            Pace::starting_now(load),
            Arc::<WriteCounters>::default(),
        );
        run.progress
            .begin(&format!("writing {} rows/s for {}", load.rate.0, load.length));
        let mut ticker = Ticker {
            run,
            load,
            pace: &pace,
            counters: &counters,
            since: pace.start,
            before: WriteCounts::default(),
        };

        let load_end = CancellationToken::new();
        let writing = async {
            let writes = async {
                self.workload.load(load, &pace, &counters, &run.latency.samples).await?;
                tokio::time::sleep_until((pace.start + load.length.0).into()).await;
                anyhow::Ok(())
            };
            let (queries, database) = (&run.prepared.scenario.queries.0, run.binding.namespace.main_database());
            tokio::select! {
                outcome = writes => outcome?,
                refused = run_queries(queries, &run.env, &source.target.query_account, &database, run.recorder) => refused?,
                () = ticker.keep_ticking() => {}
                never = Box::pin(run.trim_source_logs()) => match never {},
            }
            load_end.cancel();
            ticker.tick();
            ticker.record_phase(cpu_before, &earlier_totals);
            anyhow::Ok(())
        };
        let alongside = try_join_all(load.alongside.iter().map(async |beside| {
            let mut session = source.open().await?;
            tokio::time::sleep_until((pace.start + beside.at.0).into()).await;
            source.run_alongside(&mut session, &beside.sql).await
        }));
        let auditing = Box::pin(audit::drain_during_load(run, &load_end));
        tokio::try_join!(writing, alongside, auditing).map(drop)
    }
}

/// Turns the running totals into the history's ticks.
struct Ticker<'a> {
    run: &'a Run<'a>,
    load: &'a Load,
    pace: &'a Pace,
    counters: &'a WriteCounters,
    since: Instant,
    before: WriteCounts,
}

impl Ticker<'_> {
    async fn keep_ticking(&mut self) {
        let end = self.pace.start + self.load.length.0;
        loop {
            // A sliver of a tick at the end would show as a wild rate.
            let next = self.since + TICK;
            let too_near_the_end = next.max(end) - next.min(end) < TICK / 2;
            tokio::time::sleep_until((if too_near_the_end { next + TICK } else { next }).into()).await;
            self.tick();
        }
    }

    fn tick(&mut self) {
        let (now, written, recorder) = (Instant::now(), self.counters.read(), self.run.recorder);
        let tick = WriteTick {
            start: recorder.offset(self.since),
            end: recorder.offset(now),
            requested_rows: self.pace.rows_due_by(now) - self.pace.rows_due_by(self.since),
            committed_rows: written.committed.total() - self.before.committed.total(),
            late_starts: written.late_starts - self.before.late_starts,
        };
        let rate = tick.committed_rows as f64 / (now - self.since).as_secs_f64();
        recorder.measure(Measurement::Writes(tick));
        let seen = recorder.get_sample_count();
        let mut times = self.counters.take_times();
        times.sort();
        if let Some(p99) = times.get(times.len() * 99 / 100) {
            recorder.point(Emitter::SOURCE, "write time p99", "ms", p99.as_secs_f64() * 1e3);
        }
        let (elapsed, length) = ((now - self.pace.start).as_secs(), self.load.length);
        self.run.progress.update(&format!(
            "{elapsed}s of {length}, {rate:.0} rows/s, {seen} samples seen"
        ));
        (self.since, self.before) = (now, written);
    }

    fn record_phase(&self, cpu_before: Option<Duration>, earlier_totals: &[TableTotals]) {
        let plan = &self.run.contract.borrow().plan;
        let WriteCounts {
            committed,
            rolled_back_rows,
            indeterminate_rows,
            ..
        } = self.before;
        let (planned, requested_rows) = (self.load.length.0, self.pace.rows());
        let phase = Phase {
            name: self.load.name.clone(),
            start: self.run.recorder.offset(self.pace.start),
            end: self.run.recorder.offset(self.since),
            pipeline_cpu: self.run.pipeline_cpu_since(cpu_before),
            kind: PhaseKind::Load(history::Load {
                planned,
                requested_rows,
                committed,
                rolled_back_rows,
                indeterminate_rows,
                tables: Some(list_table_writes(
                    &self.run.workload_state,
                    earlier_totals,
                    plan,
                    &self.run.binding.namespace,
                )),
            }),
            warm_up: false,
        };
        self.run.recorder.record(Event::Phase(phase));
    }
}
