//! Runs the generator against the source: fills tables, and writes loads and backlogs.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cdcbench_checker::TableName;
use cdcbench_reports::history::{Op, RowCounts};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::builder::{BuildOptions, TableRequest};
use super::generator::{Generator, Recipe, Transaction};
use super::schedule::Schedule;
use super::writer::{Outcome, Writer};
use super::{SourceDatabase, Table, WorkloadState, preset, schema};
use crate::env::Environment;
use crate::input::BadInput;
use crate::observe::Recorder;
use crate::scenario::{self, Action, Backlog, Load, Scenario, TransactionSizes};

/// A transaction that begins this long after it was due counts as late.
const LATE_AFTER: Duration = Duration::from_millis(10);
/// A load that has fallen behind goes on for this long past its end.
const OVERTIME: Duration = Duration::from_secs(10);
const SAMPLES_PER_LOAD: f64 = 600.0;
const SAMPLES_PER_SECOND: std::ops::RangeInclusive<f64> = 20.0..=200.0;
/// Transactions waiting for each writer.
const WRITER_QUEUE_CAPACITY: usize = 64;
const BARRIER_TIMEOUT: Duration = Duration::from_secs(5);
/// After this many timeouts the source is taken to be unavailable, and the remaining tables get no barrier row.
const MAX_BARRIER_TIMEOUTS: u32 = 3;

/// A sampled change that the source has acknowledged.
pub struct SampledChange {
    /// Counts the run's samples.
    pub number: u64,
    /// In [`WorkloadState::list_tables`].
    pub table_index: usize,
    pub table: Arc<Table>,
    pub op: Op,
    pub key: u64,
    pub version: u64,
    pub due: Instant,
    pub at: Instant,
}

/// Running totals of one step's writes.
#[derive(Default)]
pub struct WriteCounters {
    inserts: AtomicU64,
    updates: AtomicU64,
    deletes: AtomicU64,
    rolled_back: AtomicU64,
    indeterminate: AtomicU64,
    late_starts: AtomicU64,
    /// How long each transaction took since this was last emptied.
    took: Mutex<Vec<Duration>>,
}

/// A reading of a [`WriteCounters`].
#[derive(Clone, Copy, Default)]
pub struct WriteCounts {
    pub committed: RowCounts,
    pub rolled_back_rows: u64,
    pub indeterminate_rows: u64,
    pub late_starts: u64,
}

impl WriteCounters {
    pub fn read(&self) -> WriteCounts {
        let [inserts, updates, deletes] =
            [&self.inserts, &self.updates, &self.deletes].map(|count| count.load(Relaxed));
        WriteCounts {
            committed: RowCounts {
                inserts,
                updates,
                deletes,
            },
            rolled_back_rows: self.rolled_back.load(Relaxed),
            indeterminate_rows: self.indeterminate.load(Relaxed),
            late_starts: self.late_starts.load(Relaxed),
        }
    }

    /// How long the paced transactions since the last call took.
    pub fn take_times(&self) -> Vec<Duration> {
        std::mem::take(&mut self.took.lock())
    }

    fn count(&self, transaction: &Transaction, outcome: Outcome) {
        if transaction.roll_back {
            self.rolled_back.fetch_add(transaction.count_rows(), Relaxed);
            return;
        }
        self.inserts.fetch_add(transaction.inserts.count, Relaxed);
        self.updates.fetch_add(transaction.updates.len() as u64, Relaxed);
        self.deletes.fetch_add(transaction.deletes.len() as u64, Relaxed);
        self.indeterminate.fetch_add(
            if outcome == Outcome::Settled {
                transaction.count_rows()
            } else {
                0
            },
            Relaxed,
        );
    }
}

/// A load's schedule, tied to the moment at which it starts.
pub struct Pace {
    pub start: Instant,
    schedule: Schedule,
}

impl Pace {
    pub fn starting_now(load: &Load) -> Self {
        Self {
            start: Instant::now(),
            schedule: Schedule::new(load),
        }
    }

    pub fn rows(&self) -> u64 {
        self.schedule.rows()
    }

    pub fn rows_due_by(&self, at: Instant) -> u64 {
        self.schedule.rows_by(at - self.start)
    }
}

pub struct Workload {
    generator: Generator,
    workload_state: Arc<WorkloadState>,
    writers: Vec<Writer>,
    seed: u64,
    max_version: u64,
    recorder: Recorder,
}

type Due = (Transaction, Option<Instant>);

impl Workload {
    /// On PostgreSQL the writers connect to `database`.
    pub fn new(env: &Arc<Environment>, database: &str, scenario: &Scenario, seed: u64, recorder: &Recorder) -> Self {
        let workload_state = Arc::new(WorkloadState::new(seed));
        Self {
            generator: Generator::new(seed, scenario.writers(), workload_state.clone()),
            workload_state,
            writers: (0..scenario.writers())
                .map(|_| Writer::new(env.clone(), database, recorder.clone()))
                .collect(),
            seed,
            max_version: estimate_max_version(scenario),
            recorder: recorder.clone(),
        }
    }

    pub fn get_state(&self) -> &Arc<WorkloadState> {
        &self.workload_state
    }

    /// Every row written so far has been seen in the target.
    pub fn mark_checked(&mut self) {
        self.generator.mark_checked();
    }

    /// The statements that create the tables of `specs` that have a preset.
    pub fn definitions(specs: &[&scenario::Table], engine: crate::engine::Engine) -> Vec<String> {
        let presets = specs
            .iter()
            .filter_map(|spec| Some((spec.names(), preset::columns(spec, spec.preset?, engine))));
        let create = |name: &str, columns: &str| format!("CREATE TABLE {} ({columns})", engine.quote(name));
        presets
            .flat_map(|(names, columns)| names.into_iter().map(move |name| create(&name, &columns)))
            .collect()
    }

    /// Gives the tables of `specs`, which exist in `database`, their first rows, and writes to them from now on. Also
    /// reads the triggers of the tables in `database` that were filled earlier.
    pub async fn fill(
        &mut self,
        specs: &[&scenario::Table],
        database: &SourceDatabase,
        counters: &Arc<WriteCounters>,
    ) -> Result<()> {
        let earlier_tables = self.generator.list_tables_in(&database.actual);
        if specs.is_empty() && earlier_tables.is_empty() {
            return Ok(());
        }
        let session = self.writers[0].connect(database.server).await?;
        let mut definitions = schema::read_tables(session, &database.actual).await?;
        for table in &earlier_tables {
            if let Some(definition) = definitions.get(&table.name.name) {
                self.generator.update_definition(table, definition);
            }
        }
        let mut requests = Vec::new();
        for &spec in specs {
            for name in spec.names() {
                let missing = || {
                    BadInput(format!(
                        "table `{name}` has no `preset`, and `setup` does not create it"
                    ))
                };
                let mut definition = definitions.remove(&name).ok_or_else(missing)?;
                if spec.preset.is_none() {
                    definition
                        .read_max_values(session, &TableName::new(&database.actual, &name))
                        .await?;
                }
                requests.push(TableRequest { spec, name, definition });
            }
        }
        let options = BuildOptions {
            database,
            engine: session.engine(),
            seed: self.seed,
            max_version: self.max_version,
        };
        let transactions = self.generator.add_tables(requests, options)?;
        self.record_notes();
        self.write_parents_first(transactions, counters).await
    }

    /// This order lets an account that may not turn foreign key checks off fill tables that form no cycle.
    async fn write_parents_first(
        &mut self,
        mut pending: Vec<Transaction>,
        counters: &Arc<WriteCounters>,
    ) -> Result<()> {
        while !pending.is_empty() {
            let pending_names: HashSet<_> = pending.iter().map(|pending| pending.table.name.name.clone()).collect();
            let is_ready = |table: &Table| !table.parent_names.iter().any(|parent| pending_names.contains(parent));
            let mut ready: Vec<_> = pending
                .extract_if(.., |transaction| is_ready(&transaction.table))
                .collect();
            if ready.is_empty() {
                ready = std::mem::take(&mut pending);
            }
            write_all(
                &mut self.writers,
                ready.into_iter().map(|transaction| (transaction, None)),
                counters,
                None,
            )
            .await?;
        }
        Ok(())
    }

    /// Writes as fast as the source takes it.
    pub async fn backlog(&mut self, backlog: &Backlog, counters: &Arc<WriteCounters>) -> Result<()> {
        let recipe = self.generator.build_recipe(&backlog.writes, 0.0)?;
        let transactions = generate_step(&mut self.generator, &recipe, &backlog.writes.rows_per_txn, backlog.rows);
        write_all(
            &mut self.writers,
            transactions.map(|(transaction, _)| (transaction, None)),
            counters,
            None,
        )
        .await?;
        self.record_notes();
        Ok(())
    }

    /// Inserts one row with an unused key into each generated table, and returns the tables that accepted it. The
    /// scenario's SQL may have dropped, altered or locked the others.
    pub async fn insert_barrier_rows(&mut self) -> Vec<TableName> {
        let writer = &mut self.writers[0];
        let mut table_names = Vec::new();
        let mut timeout_count = 0;
        for transaction in self.generator.generate_barriers() {
            match tokio::time::timeout(BARRIER_TIMEOUT, writer.write(&transaction)).await {
                Ok(Ok(_)) => table_names.push(transaction.table.name.clone()),
                Ok(Err(_)) => {}
                Err(_) => {
                    writer.disconnect(transaction.table.server);
                    timeout_count += 1;
                }
            }
            if timeout_count == MAX_BARRIER_TIMEOUTS {
                break;
            }
        }
        table_names
    }

    fn record_notes(&mut self) {
        self.generator
            .take_notes()
            .into_iter()
            .for_each(|note| self.recorder.note(note));
    }

    /// Opens the connections, so that a load's first writes are not late.
    pub async fn warm_up(&mut self) {
        // A source that is down now is the load's to wait for.
        futures_util::future::join_all(self.writers.iter_mut().map(|writer| writer.connect(0))).await;
    }

    /// Writes each transaction when it is due, or as soon after as its writer is free.
    pub async fn load(
        &mut self,
        load: &Load,
        pace: &Pace,
        counters: &Arc<WriteCounters>,
        samples: &mpsc::Sender<SampledChange>,
    ) -> Result<()> {
        let seconds = load.length.0.as_secs_f64();
        let sizes = &load.writes.rows_per_txn;
        let sample_count =
            seconds * (SAMPLES_PER_LOAD / seconds).clamp(*SAMPLES_PER_SECOND.start(), *SAMPLES_PER_SECOND.end());
        let transaction_count = (pace.rows() as f64 / sizes.get_mean()).ceil();
        let recipe = self
            .generator
            .build_recipe(&load.writes, (sample_count / transaction_count).min(1.0))?;
        let deadline = pace.start + load.length.0 + OVERTIME;
        let mut generated = generate_step(&mut self.generator, &recipe, sizes, pace.rows());
        // The deadline is checked first, because a generated transaction must be written.
        let transactions = std::iter::from_fn(move || (Instant::now() < deadline).then(|| generated.next())?)
            .map(|(transaction, position)| (transaction, Some(pace.start + pace.schedule.due(position))));
        write_all(&mut self.writers, transactions, counters, Some(samples)).await?;
        self.record_notes();
        Ok(())
    }
}

/// An upper bound of the number of transactions that `scenario` writes.
fn estimate_max_version(scenario: &Scenario) -> u64 {
    /// Covers barrier rows, and sizes that happen to average less than their mean.
    const MARGIN: f64 = 1.1;
    let counts = scenario.steps.iter().map(|step| match &step.action {
        Action::Load(load) => Schedule::new(load).rows() as f64 / load.writes.rows_per_txn.get_mean(),
        Action::Backlog(backlog) => backlog.rows as f64 / backlog.writes.rows_per_txn.get_mean(),
        _ => 0.0,
    });
    (counts.sum::<f64>() * MARGIN) as u64
}

/// The transactions of a step, each with a random position among its own rows, so that writes which are due at that
/// position do not synchronize with the pipeline's timers.
fn generate_step(
    generator: &mut Generator,
    recipe: &Recipe,
    sizes: &TransactionSizes,
    total_row_count: u64,
) -> impl Iterator<Item = (Transaction, f64)> {
    let mut generated_count = 0;
    std::iter::from_fn(move || {
        if generated_count == total_row_count {
            return None;
        }
        let row_count = generator.draw_size(sizes).min(total_row_count - generated_count);
        let position = generated_count as f64 + generator.draw_fraction() * row_count as f64;
        generated_count += row_count;
        Some((generator.generate_transaction(recipe, row_count), position))
    })
}

async fn write_all(
    writers: &mut Vec<Writer>,
    transactions: impl Iterator<Item = Due>,
    counters: &Arc<WriteCounters>,
    samples: Option<&mpsc::Sender<SampledChange>>,
) -> Result<()> {
    let (mut queues, mut tasks) = (Vec::new(), JoinSet::new());
    for writer in writers.drain(..) {
        let (queue, work) = mpsc::channel(WRITER_QUEUE_CAPACITY);
        queues.push(queue);
        tasks.spawn(write_queued(writer, work, counters.clone(), samples.cloned()));
    }
    for due in transactions {
        // A writer that has failed closes its queue, and its error is picked up below.
        if queues[due.0.writer].send(due).await.is_err() {
            break;
        }
    }
    drop(queues);
    while let Some(finished) = tasks.join_next().await {
        writers.push(finished.context("a writer crashed")??);
    }
    Ok(())
}

async fn write_queued(
    mut writer: Writer,
    mut work: mpsc::Receiver<Due>,
    counters: Arc<WriteCounters>,
    samples: Option<mpsc::Sender<SampledChange>>,
) -> Result<Writer> {
    while let Some((transaction, due)) = work.recv().await {
        if let Some(due) = due.filter(|due| *due > Instant::now()) {
            tokio::time::sleep_until(due.into()).await;
        }
        let began = Instant::now();
        let outcome = writer.write(&transaction).await?;
        let at = Instant::now();
        counters.count(&transaction, outcome);
        let Some(due) = due else { continue };
        counters
            .late_starts
            .fetch_add((began - due > LATE_AFTER).into(), Relaxed);
        counters.took.lock().push(at - began);
        if let (Some(samples), Some(sample), Outcome::Acknowledged) = (&samples, transaction.sample, outcome) {
            let change = SampledChange {
                number: sample.number,
                table_index: sample.table_index,
                table: transaction.table,
                op: sample.op,
                key: sample.key,
                version: transaction.version,
                due,
                at,
            };
            samples.send(change).await.context("the latency probe has stopped")?;
        }
    }
    Ok(writer)
}
