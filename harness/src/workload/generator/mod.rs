//! Decides what each transaction writes. It has no clock and no connection, so a seed always gives the same writes.

mod live_keys;

use std::sync::Arc;

use cdcbench_reports::history::{Op, RowCounts};
use indexmap::IndexSet;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::builder::{BuildOptions, TableRequest, build_tables};
use super::numbering::{KeyCounters, KeyRange};
use super::schema::TableDefinition;
use super::versions::VersionDistribution;
use super::{Table, WorkloadState};
use crate::input::BadInput;
use crate::scenario::{Mix, TransactionSizes, Writes};
use live_keys::LiveKeys;

/// About the size of a transaction that writes initial rows.
const FILL_BYTES: usize = 512 << 10;

/// A sampled row is not deleted until this many more samples have been drawn.
pub const PROTECTED_SAMPLE_COUNT: u64 = 5000;

/// The change of a transaction that the probes are to track.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// Counts the run's samples.
    pub number: u64,
    pub table_index: usize,
    pub op: Op,
    pub key: u64,
}

/// Row changes to one table, each to a different key.
#[derive(Clone, Debug)]
pub struct Transaction {
    /// The version of the rows that it writes.
    pub version: u64,
    pub table: Arc<Table>,
    /// Only this writer ever touches these keys, so a key's versions commit in order.
    pub writer: usize,
    pub inserts: KeyRange,
    pub updates: Vec<u64>,
    pub deletes: Vec<u64>,
    pub roll_back: bool,
    pub sample: Option<Sample>,
}

impl Transaction {
    fn with_inserts(table: &Arc<Table>, writer: usize, version: u64, inserts: KeyRange) -> Self {
        Self {
            version,
            table: table.clone(),
            writer,
            inserts,
            updates: Vec::new(),
            deletes: Vec::new(),
            roll_back: false,
            sample: None,
        }
    }

    fn count_changes(&self) -> RowCounts {
        RowCounts {
            inserts: self.inserts.count,
            updates: self.updates.len() as u64,
            deletes: self.deletes.len() as u64,
        }
    }

    pub fn count_rows(&self) -> u64 {
        self.count_changes().total()
    }

    fn select_change(&self, rng: &mut ChaCha8Rng) -> Option<(Op, u64)> {
        let inserts = self.inserts.iter().map(|key| (Op::Insert, key));
        let updates = self.updates.iter().map(|&key| (Op::Update, key));
        let deletes = self.deletes.iter().map(|&key| (Op::Delete, key));
        inserts
            .chain(updates)
            .chain(deletes)
            .nth(rng.random_range(0..self.count_rows().max(1)) as usize)
    }
}

struct TableState {
    table: Arc<Table>,
    keys_by_writer: Vec<LiveKeys>,
    /// Keys below this were seen in the target by a check, so their absence there means a delete.
    checked_below: u64,
    has_sample: bool,
    is_exhausted: bool,
}

pub struct Generator {
    rng: ChaCha8Rng,
    workload_state: Arc<WorkloadState>,
    writer_count: usize,
    last_writer: usize,
    sample_count: u64,
    states: Vec<TableState>,
    counters: KeyCounters,
    /// Where the writes differ from what the scenario requests.
    notes: IndexSet<String>,
}

/// The kind of transactions that one step requests.
pub struct Recipe {
    versions: Arc<VersionDistribution>,
    /// One for each table.
    mixes: Vec<Mix>,
    skew: f64,
    sample_probability: f64,
}

impl Generator {
    pub fn new(seed: u64, writer_count: usize, workload_state: Arc<WorkloadState>) -> Self {
        Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            workload_state,
            writer_count,
            last_writer: 0,
            sample_count: 0,
            states: Vec::new(),
            counters: KeyCounters::default(),
            notes: IndexSet::new(),
        }
    }

    pub fn take_notes(&mut self) -> IndexSet<String> {
        std::mem::take(&mut self.notes)
    }

    pub fn list_tables_in(&self, schema: &str) -> Vec<Arc<Table>> {
        self.states
            .iter()
            .map(|state| &state.table)
            .filter(|table| table.name.schema == schema)
            .cloned()
            .collect()
    }

    /// Starts generating the tables of one database, and returns the transactions that write their initial rows.
    pub fn add_tables(
        &mut self,
        requests: Vec<TableRequest>,
        options: BuildOptions,
    ) -> Result<Vec<Transaction>, BadInput> {
        let schema = &options.database.actual;
        let built = build_tables(requests, &self.list_tables_in(schema), options, &mut self.counters)?;
        self.notes.extend(built.notes);
        let mut transactions = Vec::new();
        for table in built.tables.into_iter().map(Arc::new) {
            self.add_state(&table);
            for inserts in table
                .initial_keys
                .split((FILL_BYTES / table.estimate_row_bytes()).max(1) as u64)
            {
                transactions.push(Transaction::with_inserts(&table, self.select_next_writer(), 0, inserts));
            }
        }
        for TableState {
            table, keys_by_writer, ..
        } in &mut self.states
        {
            if table.name.schema == *schema && built.parent_names.contains(&table.name.name) {
                let is_referenced = |key| table.initial_keys.find_unreserved_position(key).is_some();
                keys_by_writer
                    .iter_mut()
                    .for_each(|keys| keys.protect_referenced(is_referenced));
            }
        }
        Ok(transactions)
    }

    fn add_state(&mut self, table: &Arc<Table>) {
        let mut keys_by_writer = vec![LiveKeys::default(); self.writer_count];
        let writers = (0..self.writer_count).cycle();
        for (key, writer) in table
            .initial_keys
            .iter()
            .filter(|&key| !table.is_read_only(key))
            .zip(writers)
        {
            keys_by_writer[writer].extend([key]);
        }
        self.workload_state.add_table(table.clone());
        self.states.push(TableState {
            table: table.clone(),
            keys_by_writer,
            checked_below: 0,
            has_sample: false,
            is_exhausted: false,
        });
    }

    /// Applies the triggers of `definition`, which `setup` may have created since `table` was added.
    pub fn update_definition(&mut self, table: &Arc<Table>, definition: &TableDefinition) {
        if let Some(index) = self.states.iter().position(|state| Arc::ptr_eq(&state.table, table)) {
            let table = Arc::new(table.with_assigned_columns(definition));
            self.workload_state.replace_table(index, table.clone());
            self.states[index].table = table;
        }
    }

    /// Every row written so far has been seen in the target.
    pub fn mark_checked(&mut self) {
        for state in &mut self.states {
            state.checked_below = self.counters.peek(state.table.counter).start;
        }
    }

    pub fn build_recipe(&mut self, writes: &Writes, sample_probability: f64) -> Result<Recipe, BadInput> {
        let mut weights = Vec::new();
        let mut mixes = Vec::new();
        for TableState { table, has_sample, .. } in &mut self.states {
            *has_sample = false;
            let is_selected = writes.tables.is_empty() || writes.tables.contains(&table.entry);
            let weight = if is_selected { table.weight } else { 0.0 };
            let (mix, note) = restrict_mix(writes.mix.unwrap_or(table.mix), table);
            self.notes.extend(note.filter(|_| weight > 0.0));
            weights.push(weight);
            mixes.push(mix);
        }
        let versions = VersionDistribution::new(&weights, writes.rollback / 100.0)
            .ok_or_else(|| BadInput::new("no table to write to has a `weight` above 0"))?;
        Ok(Recipe {
            versions: Arc::new(versions),
            mixes,
            skew: writes.skew,
            sample_probability,
        })
    }

    /// A number from 0 up to 1.
    pub fn draw_fraction(&mut self) -> f64 {
        self.rng.random()
    }

    pub fn draw_size(&mut self, sizes: &TransactionSizes) -> u64 {
        sizes.get_quantile(self.rng.random())
    }

    fn select_next_writer(&mut self) -> usize {
        self.last_writer = (self.last_writer + 1) % self.writer_count;
        self.last_writer
    }

    /// A transaction of `row_count` changes, or of fewer if the table has run out of both unused keys and rows.
    pub fn generate_transaction(&mut self, recipe: &Recipe, row_count: u64) -> Transaction {
        let mut writer = self.select_next_writer();
        let Self {
            rng,
            workload_state,
            states,
            counters,
            notes,
            sample_count,
            ..
        } = self;
        let assignment = workload_state.issue_version(&recipe.versions);
        let table_index = assignment.table_index;
        let state = &mut states[table_index];
        let table = state.table.clone();
        let unused_key_count = counters.count_available(table.counter, table.max_key);
        if unused_key_count < row_count {
            writer = state.find_writer_with_rows(writer);
        }

        let mut mix = recipe.mixes[table_index];
        let can_update = table.key.is_some() && table.list_updated_columns().next().is_some();
        if unused_key_count == 0 {
            // Deletes would empty the table, since no key is used twice.
            mix = if can_update { Mix::UPDATES } else { mix };
            if !std::mem::replace(&mut state.is_exhausted, true) {
                notes.insert(format!(
                    "{} ran out of unused keys, and got no more inserts.",
                    table.label
                ));
            }
        }
        let skew = if recipe.skew > 0.0 { recipe.skew } else { table.skew };
        let keys = &mut state.keys_by_writer[writer];
        let (updates, deletes) = keys.draw_changes(rng, mix, skew, row_count);
        let insert_count = row_count - (updates.len() + deletes.len()) as u64;
        let inserts = counters.take(table.counter, insert_count.min(unused_key_count));

        let mut transaction = Transaction {
            version: assignment.version,
            table,
            writer,
            inserts,
            updates,
            deletes,
            roll_back: assignment.is_rolled_back,
            sample: None,
        };
        workload_state.record_changes(assignment, transaction.count_changes());
        if transaction.roll_back {
            keys.extend(transaction.deletes.iter().copied());
            return transaction;
        }
        keys.extend(inserts.iter());
        if recipe.sample_probability > 0.0 && (rng.random_bool(recipe.sample_probability) || !state.has_sample) {
            let is_observable = |&(op, key): &(Op, u64)| op != Op::Delete || key < state.checked_below;
            if let Some((op, key)) = transaction.select_change(rng).filter(is_observable) {
                *sample_count += 1;
                let number = *sample_count;
                transaction.sample = Some(Sample {
                    number,
                    table_index,
                    op,
                    key,
                });
                state.has_sample = true;
                keys.protect_sample(key, number);
            }
        }
        transaction
    }

    /// For each table that has an unused key, a transaction that inserts one row. Such a row is never changed again.
    pub fn generate_barriers(&mut self) -> Vec<Transaction> {
        let mut transactions = Vec::new();
        for (table_index, TableState { table, .. }) in self.states.iter().enumerate() {
            if self.counters.count_available(table.counter, table.max_key) > 0 {
                let inserts = self.counters.take(table.counter, 1);
                let version = self.workload_state.record_barrier(table_index);
                transactions.push(Transaction::with_inserts(table, 0, version, inserts));
            }
        }
        transactions
    }
}

impl TableState {
    /// The first writer from `first_writer` on that owns a row.
    fn find_writer_with_rows(&self, first_writer: usize) -> usize {
        let mut writers = (first_writer..self.keys_by_writer.len()).chain(0..first_writer);
        writers
            .find(|&writer| !self.keys_by_writer[writer].is_empty())
            .unwrap_or(first_writer)
    }
}

/// The part of `mix` that `table` allows, and a note if that is not all of it.
fn restrict_mix(mix: Mix, table: &Table) -> (Mix, Option<String>) {
    let label = &table.label;
    if table.key.is_none() && !mix.only_inserts() {
        return (
            Mix::INSERTS,
            Some(format!(
                "{label} got only inserts: none of its columns can identify a row."
            )),
        );
    }
    if mix.update > 0.0 && table.list_updated_columns().next().is_none() {
        let half = mix.update / 2.0;
        let note = format!("{label} got inserts and deletes in place of updates: it has no column to update.");
        return (
            Mix {
                insert: mix.insert + half,
                update: 0.0,
                delete: mix.delete + half,
            },
            Some(note),
        );
    }
    (mix, None)
}

#[cfg(test)]
mod tests;
