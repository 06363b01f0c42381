//! Runs faults concurrently with a step, and records what happened.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::Result;
use cdcbench_reports::history;
use futures_util::future::join_all;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::active::{ActiveFaults, Claim};
use super::context::FaultContext;
use super::declared::Declared;
use super::definition::{Entry, Fault, RandomFaults, ScheduledFault};
use super::execution::{FaultExecution, FaultOrigin, FaultOutcome, StepState};
use super::kind::random::SchemaChange;
use super::node::FaultTarget;
use crate::env::NodeId;

/// What became of one step's faults.
#[derive(Debug, Default)]
pub struct Record {
    pub faults: Vec<history::Fault>,
    /// Faults that could not be made or undone.
    pub errors: Vec<String>,
}

/// One for each run.
pub struct Injector<'a> {
    active_faults: ActiveFaults<'a>,
    /// How many `random` entries have been drawn, so that each gets faults of its own.
    random_entry_count: AtomicU64,
}

impl<'a> Injector<'a> {
    pub fn new(context: FaultContext<'a>) -> Self {
        Self {
            active_faults: ActiveFaults::new(context),
            random_entry_count: AtomicU64::new(0),
        }
    }

    /// Runs `step` and `faults` together, and returns when the step has ended and every fault has been undone.
    /// Faults with no `at` are active, or armed for their phase, before the step is first polled.
    pub async fn run_step<T>(&self, faults: &[Declared], step: impl Future<Output = T>) -> (T, Record) {
        let (start_barrier, mut barrier_released) = mpsc::channel::<()>(1);
        let state = StepState::default();
        let entries: Vec<_> = faults
            .iter()
            .map(|fault| self.run_entry(&fault.entry, &state, start_barrier.clone()))
            .collect();
        drop(start_barrier);
        let step = async {
            barrier_released.recv().await;
            state.start_time.send_replace(Some(Instant::now()));
            let output = step.await;
            state.ended.cancel();
            output
        };
        let (output, records) = tokio::join!(step, join_all(entries));
        (output, records.into_iter().collect())
    }

    /// Undoes whatever a cancelled step left active.
    pub async fn heal(&self) -> Result<()> {
        self.active_faults.undo_all_node_faults().await?;
        if let Some(sim) = self.active_faults.context.env.sim() {
            sim.heal().await?;
        }
        Ok(())
    }

    async fn run_entry(&self, entry: &Entry, step: &StepState, start_barrier: mpsc::Sender<()>) -> Record {
        match entry {
            Entry::Single(scheduled) => {
                let execution =
                    FaultExecution::new(&self.active_faults, step, FaultOrigin::Declared, Some(start_barrier));
                run_fault(execution, scheduled).await
            }
            Entry::Random(random) => {
                drop(start_barrier);
                self.run_random_faults(*random, step).await
            }
        }
    }

    /// A drawn fault may find nothing to act on, as when another has the pipeline down. It is then left out.
    /// The entry as a whole has not fired unless at least half of its faults did.
    async fn run_random_faults(&self, random: RandomFaults, step: &StepState) -> Record {
        let entry_index = self.random_entry_count.fetch_add(1, Ordering::Relaxed);
        let drawn = random.draw_faults(&self.active_faults.context, entry_index);
        let create_execution = || FaultExecution::new(&self.active_faults, step, FaultOrigin::Drawn, None);
        let faults = join_all(
            drawn
                .faults
                .iter()
                .map(|scheduled| run_fault(create_execution(), scheduled)),
        );
        let schema_changes = async {
            let mut records = Vec::new();
            for change in &drawn.schema_changes {
                records.push(run_schema_change(create_execution(), change).await);
            }
            records
        };
        let (fault_records, change_records) = tokio::join!(faults, schema_changes);
        let mut record: Record = fault_records.into_iter().chain(change_records).collect();
        let drawn_count = record.faults.len();
        record.faults.retain(|fault| fault.window.is_some());
        let fired_count = record.faults.len();
        if fired_count * 2 < drawn_count {
            let name = format!("{} of {drawn_count} random faults", drawn_count - fired_count);
            record.faults.extend(Record::from_unfired(name).faults);
        }
        record
    }
}

async fn run_fault(mut execution: FaultExecution<'_>, scheduled: &ScheduledFault) -> Record {
    let result = trigger_and_inject(&mut execution, scheduled).await;
    let outcome = execution.into_outcome(result);
    Record::new(scheduled.to_string(), scheduled.fault.hinders_writes(), outcome)
}

async fn trigger_and_inject(execution: &mut FaultExecution<'_>, scheduled: &ScheduledFault) -> Result<()> {
    let ScheduledFault { trigger, fault } = scheduled;
    let context = execution.get_context();
    let is_due = execution.wait_for_offset(trigger.at).await;
    if !is_due {
        return Ok(());
    }
    let _claim_guard = match select_claim(&**fault, context) {
        Some(claim) => Some(execution.acquire_claim(claim).await),
        None => None,
    };
    if let Some(phase) = trigger.when {
        let has_reached_phase = execution.pause_at_phase(phase).await?;
        if !has_reached_phase {
            return Ok(());
        }
    }
    // Killing and starting a pipeline that has halted by itself would hide the halt.
    if let Some(node) = fault.get_node()
        && !context.is_node_running(node).await?
    {
        return Ok(());
    }
    context.pipeline.note_fault();
    let result = fault.inject(execution).await;
    context.pipeline.note_fault();
    result
}

fn select_claim(fault: &dyn Fault, context: &FaultContext) -> Option<Claim> {
    match fault.get_node() {
        Some(FaultTarget::Pipeline(name)) => Some(Claim::Stage(context.capabilities.pipeline.find_stage_name(name))),
        Some(FaultTarget::Server(id)) => Some(Claim::Server(*id)),
        None => fault.get_claim(),
    }
}

async fn run_schema_change(mut execution: FaultExecution<'_>, change: &SchemaChange) -> Record {
    // Later changes build on this one, so it runs even if the step has ended.
    execution.wait_for_offset(change.at).await;
    let _claim_guard = execution.acquire_claim(Claim::Server(NodeId::Source)).await;
    let start = execution.read_clock();
    let result = change.execute(execution.get_context()).await;
    if result.is_ok() {
        execution.record_fired(start);
    }
    Record::new(change.sql.clone(), true, execution.into_outcome(result))
}

impl Record {
    /// The record of `faults` when their step did not run.
    pub fn from_skipped(faults: &[Declared]) -> Self {
        let format_name = |fault: &Declared| match &fault.entry {
            Entry::Single(scheduled) => scheduled.to_string(),
            Entry::Random(_) => "random faults".to_owned(),
        };
        faults.iter().map(format_name).map(Self::from_unfired).collect()
    }

    fn from_unfired(name: String) -> Self {
        let outcome = FaultOutcome {
            window: None,
            result: Ok(()),
        };
        Self::new(name, false, outcome)
    }

    fn new(name: String, hinders_writes: bool, FaultOutcome { window, result }: FaultOutcome) -> Self {
        let error = result.err().map(|error| format!("{name}: {error:#}"));
        Self {
            faults: vec![history::Fault {
                name,
                window,
                hinders_writes,
            }],
            errors: Vec::from_iter(error),
        }
    }
}

impl FromIterator<Self> for Record {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.faults.extend(part.faults);
            all.errors.extend(part.errors);
        }
        all.faults
            .sort_by_key(|fault| fault.window.map_or(Duration::MAX, |window| window.start));
        all
    }
}
