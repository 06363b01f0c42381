//! Takes a started run through its snapshot, its steps and its last check.

use std::ops::ControlFlow::{Break, Continue};
use std::time::Duration;

use anyhow::Result;
use cdcbench_reports::history::{CheckTrigger, Event, Phase, PhaseKind, StopTrigger};

use super::Run;
use super::checks::{Checks, StepResult};
use super::source::Source;
use super::spec::apply_redeploy;
use super::transfer::{Expected, Transfer};
use crate::fault::{Declared, Injector, Record};
use crate::model::Node;
use crate::scenario::{Action, Backlog, ExpectedOutcome, Mix, PipelineAction, Redeploy, Scenario, Step};
use crate::workload::{Workload, WriteCounters};

pub struct Steps<'a> {
    pub(super) run: &'a Run<'a>,
    injector: &'a Injector<'a>,
    checks: &'a Checks<'a>,
    pub(super) source: Source,
    pub(super) workload: Workload,
    started_step_count: usize,
}

impl<'a> Steps<'a> {
    pub fn new(run: &'a Run, injector: &'a Injector, checks: &'a Checks, source: Source, workload: Workload) -> Self {
        Self {
            run,
            injector,
            checks,
            source,
            workload,
            started_step_count: 0,
        }
    }

    pub async fn run(mut self) -> Result<()> {
        self.run.record_max_delay();
        self.run_until_last_check().await?;
        self.record_skipped_steps();
        Ok(())
    }

    async fn run_until_last_check(&mut self) -> Result<()> {
        let (run, injector, scenario) = (self.run, self.injector, &self.run.prepared.scenario);
        self.checks.record_source().await;
        run.progress
            .begin("starting the pipeline, and waiting for its snapshot");
        let overlaps = scenario.wait_for_snapshot == Some(false);
        let mut transfer = Transfer::begin(
            run,
            Expected::Exactly(run.replicated_rows()),
            scenario.spool && !overlaps,
        )
        .await?;
        run.pipeline.start().await?;
        let arrival = with_faults(run, injector, &scenario.during_snapshot, async {
            run.pipeline.await_ready().await?;
            transfer.await_arrival().await
        });
        let flow = if overlaps {
            // Steps that ran while a slow pipeline was still starting would overlap nothing.
            let steps = async {
                run.pipeline.await_ready().await?;
                self.all_steps().await
            };
            let ((), flow) = tokio::try_join!(arrival, steps)?;
            transfer.record_unchecked(PhaseKind::Snapshot);
            flow
        } else {
            arrival.await?;
            let flow = transfer
                .check(
                    self.checks,
                    CheckTrigger::Snapshot,
                    PhaseKind::Snapshot,
                    Phase::default(),
                )
                .await?;
            if flow.is_break() {
                return Ok(());
            }
            self.workload.mark_checked();
            run.pipeline.checkpoint_after_snapshot().await?;
            self.all_steps().await?
        };
        if flow.is_continue() {
            self.checks
                .heal_and_verify_end(&self.source, &mut self.workload)
                .await
                .map(drop)?;
        }
        Ok(())
    }

    async fn all_steps(&mut self) -> StepResult {
        for (index, step) in self.run.prepared.scenario.steps.iter().enumerate() {
            // Whatever is still on its way would otherwise be counted into the drain.
            let needs_check = matches!(step.action, Action::Backlog(_)) && !self.checks.is_current();
            if needs_check && self.check().await?.is_break() {
                return Ok(Break(()));
            }
            if step.writes().is_some() {
                self.checks.note_unrecorded_writes().await;
            }
            self.started_step_count = index + 1;
            let start = self.run.recorder.now();
            let earlier_fault_count = self.run.recorder.read(|history| history.faults.len());
            let flow = Box::pin(self.step(step)).await?;
            if find_stop_step(&self.run.prepared.scenario) == Some(index) {
                self.record_stop_trigger(index, start, earlier_fault_count);
            }
            if flow.is_break() {
                return Ok(Break(()));
            }
        }
        Ok(Continue(()))
    }

    /// The trigger is the first fault of the step at `index`, or else the step's `start`.
    fn record_stop_trigger(&self, index: usize, start: Duration, earlier_fault_count: usize) {
        let step_name = format_step_name(index, &self.run.prepared.scenario.steps[index]);
        let first_fault = self.run.recorder.read(|history| {
            history.faults[earlier_fault_count..].iter().find_map(|fault| {
                Some(StopTrigger {
                    name: format!("the fault \"{}\"", fault.name),
                    at: fault.window?.start,
                })
            })
        });
        let trigger = first_fault.unwrap_or(StopTrigger {
            name: step_name,
            at: start,
        });
        self.run.recorder.record(Event::StopTrigger(trigger));
    }

    fn record_skipped_steps(&self) {
        let scenario = &self.run.prepared.scenario;
        let required_count = scenario.expect.stop_at_step.unwrap_or(scenario.steps.len());
        let skipped = scenario
            .steps
            .iter()
            .enumerate()
            .take(required_count)
            .skip(self.started_step_count);
        let recorder = self.run.recorder;
        for (index, step) in skipped {
            recorder.record(Event::SkippedStep(format_step_name(index, step)));
            for fault in Record::from_skipped(&step.during).faults {
                recorder.record(Event::Fault(fault));
            }
        }
    }

    async fn step(&mut self, Step { action, during }: &Step) -> StepResult {
        let (run, injector) = (self.run, self.injector);
        match action {
            Action::Backlog(backlog) => return self.backlog(backlog, during).await,
            Action::Check if during.is_empty() => return self.check().await,
            Action::Load(load) => {
                self.workload.warm_up().await;
                with_faults(run, injector, during, self.load(load)).await?;
            }
            _ => {
                let start = run.recorder.now();
                with_faults(run, injector, during, self.plain_step(action)).await?;
                run.recorder.record(Event::Phase(Phase {
                    start,
                    end: run.recorder.now(),
                    ..Phase::default()
                }));
            }
        }
        self.checks.note_end_of_writes();
        if matches!(action, Action::Check) {
            self.check().await
        } else {
            Ok(Continue(()))
        }
    }

    async fn plain_step(&mut self, action: &Action) -> Result<()> {
        let (run, checks) = (self.run, self.checks);
        match action {
            Action::Sql(step) => {
                run.progress.update("running SQL");
                run.source_watch.begin_sql().await;
                let after_statement = async |statement: &_| {
                    checks.record_source_after(statement).await;
                    run.source_watch.observe_sql().await;
                };
                self.source.run(step, after_statement).await?;
                run.source_watch.end_sql().await;
                Ok(())
            }
            Action::TargetSql(sql) => self.source.run_on_target(sql).await,
            Action::Wait(span) => {
                run.progress.update(&format!("waiting {span}"));
                tokio::time::sleep(span.0).await;
                Ok(())
            }
            Action::Pipeline(PipelineAction::Stop) => run.pipeline.stop().await,
            Action::Pipeline(PipelineAction::Kill) => run.pipeline.kill().await,
            Action::Pipeline(PipelineAction::Start) => run.start_pipeline().await,
            Action::Pipeline(PipelineAction::Hold) => run.pipeline.pause().await,
            Action::Pipeline(PipelineAction::Release) => run.pipeline.resume().await,
            Action::Redeploy(change) => self.redeploy(change).await,
            Action::AddShard => self.source.add_shard(&run.prepared.scenario, &mut self.workload).await,
            // These keep their own time; see `step`.
            Action::Load(_) | Action::Backlog(_) | Action::Check => Ok(()),
        }
    }

    async fn check(&mut self) -> StepResult {
        let flow = self.checks.heal_and_verify().await?;
        self.workload.mark_checked();
        Ok(flow)
    }

    async fn redeploy(&mut self, change: &Redeploy) -> Result<()> {
        let run = self.run;
        run.progress.begin("redeploying the pipeline");
        run.pipeline.stop().await?;
        run.pipeline.redeploy(|config| apply_redeploy(config, change))?;
        let deployment = run.pipeline.describe_deployment();
        run.contract.send_replace(deployment.contract);
        self.source.grant_target_databases().await?;
        self.source.target.create_tables(&deployment.target_statements).await?;
        run.record_max_delay();
        run.start_pipeline().await
    }

    async fn backlog(&mut self, backlog: &Backlog, faults: &[Declared]) -> StepResult {
        let run = self.run;
        run.pipeline.pause().await?;
        let (start, counters) = (run.recorder.now(), std::sync::Arc::<WriteCounters>::default());
        run.progress
            .begin(&format!("writing a backlog of {} rows", backlog.rows));
        let show = async {
            loop {
                tokio::time::sleep(Duration::from_millis(250)).await;
                run.progress.update(&format!(
                    "backlog: {} of {} rows written",
                    counters.read().committed.total(),
                    backlog.rows
                ));
            }
        };
        tokio::select! { written = self.workload.backlog(backlog, &counters) => written?, never = show => never }
        let phase = Phase {
            name: backlog.name.clone(),
            warm_up: backlog.warm_up,
            ..Phase::default()
        };
        let writing = Phase {
            start,
            end: run.recorder.now(),
            kind: PhaseKind::Backlog,
            ..phase.clone()
        };
        run.recorder.record(Event::Phase(writing));
        self.checks.note_end_of_writes();

        run.progress.begin("draining the backlog");
        let whole = backlog.writes.mix.is_some_and(Mix::only_inserts) && run.every_row_lands();
        let expected = if whole {
            Expected::Exactly(backlog.rows)
        } else {
            Expected::AtMost(backlog.rows)
        };
        let mut transfer = Transfer::begin(run, expected, backlog.spool).await?;
        let drain = async {
            run.pipeline.resume().await?;
            transfer.await_arrival().await
        };
        with_faults(run, self.injector, faults, drain).await?;
        let flow = transfer
            .check(self.checks, CheckTrigger::Step, PhaseKind::Drain, phase)
            .await?;
        self.workload.mark_checked();
        Ok(flow)
    }
}

/// The index of the step before which an expected stop must not come. `None` if it may come in the snapshot.
fn find_stop_step(scenario: &Scenario) -> Option<usize> {
    if scenario.expect.outcome != ExpectedOutcome::Stopped {
        return None;
    }
    match scenario.expect.stop_at_step {
        Some(number) => number.checked_sub(1),
        None if !scenario.during_snapshot.is_empty() => None,
        None => Some(
            scenario
                .steps
                .iter()
                .position(|step| !step.during.is_empty())
                .unwrap_or(0),
        ),
    }
}

fn format_step_name(index: usize, step: &Step) -> String {
    let keyword = match step.action {
        Action::Load(_) => "load",
        Action::Backlog(_) => "backlog",
        Action::Sql(_) => "sql",
        Action::TargetSql(_) => "target_sql",
        Action::Wait(_) => "wait",
        Action::Check => "check",
        Action::Pipeline(_) => "pipeline",
        Action::Redeploy(_) => "redeploy",
        Action::AddShard => "add_shard",
    };
    format!("step {} ({keyword})", index + 1)
}

async fn with_faults<T>(
    run: &Run<'_>,
    injector: &Injector<'_>,
    faults: &[Declared],
    step: impl Future<Output = Result<T>>,
) -> Result<T> {
    let (outcome, record) = injector.run_step(faults, Box::pin(step)).await;
    let fault_events = record.faults.into_iter().map(Event::Fault);
    for event in fault_events.chain(record.errors.into_iter().map(Event::HarnessError)) {
        run.recorder.record(event);
    }
    outcome
}

impl Run<'_> {
    pub(super) async fn start_pipeline(&self) -> Result<()> {
        self.pipeline.start().await?;
        self.pipeline.await_ready().await
    }

    /// Keeps the longest delay of any contract that the run has had.
    fn record_max_delay(&self) {
        let max_delay = self.contract.borrow().get_max_delay();
        self.recorder
            .update_pipeline(|record| record.max_delay = record.max_delay.max(max_delay));
    }

    /// The generated rows that the snapshot is sure to bring.
    fn replicated_rows(&self) -> u64 {
        let plan = &self.contract.borrow().plan;
        let specs = &self.prepared.scenario.tables;
        let tables = self.workload_state.list_tables();
        let whole = tables
            .iter()
            .filter(|table| plan.list_mappings(&table.name).iter().any(|landing| !landing.filtered));
        whole
            .filter_map(|table| specs.iter().find(|spec| spec.name == table.entry))
            .map(|spec| spec.rows)
            .sum()
    }

    fn every_row_lands(&self) -> bool {
        let plan = &self.contract.borrow().plan;
        self.workload_state
            .list_tables()
            .iter()
            .all(|table| plan.list_mappings(&table.name).iter().any(|landing| !landing.filtered))
    }

    pub(super) fn pipeline_cpu(&self) -> Option<Duration> {
        self.pipeline.measure_usage().map(|usage| usage.cpu)
    }

    pub(super) fn pipeline_cpu_since(&self, reading: Option<Duration>) -> Option<Duration> {
        Some(self.pipeline_cpu()?.saturating_sub(reading?))
    }
}
