//! The tables that each name has referred to, and which of their recorded loads have been drained under that name.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Weak};

use super::record::{Record, RecordedLoad};
use super::schema::{Column, Schema};
use super::table::Table;
use crate::control::CommittedRow;
use crate::error::Outcome;
use crate::value::row::{self, Splitter};

type VisitRow<'a> = &'a mut dyn FnMut(CommittedRow) -> Outcome<()>;
type RowCopy = LazyLock<Outcome<Record>, Box<dyn FnOnce() -> Outcome<Record> + Send>>;

/// By database and table name. A history outlives both.
#[derive(Default)]
pub struct NameHistories(BTreeMap<(String, String), NameHistory>);

#[derive(Default)]
struct NameHistory {
    /// Oldest first.
    past: Vec<FixedAssignment>,
    current: Option<(Arc<Table>, Assignment)>,
    generation: u32,
    has_been_drained: bool,
}

/// The period in which one table has the name.
#[derive(Clone)]
struct Assignment {
    record: Arc<Record>,
    generation: u32,
    last_inherited_load: u64,
    /// The loads up to this one were drained, or are in `inherited_rows`.
    last_skipped_load: u64,
    /// The table's rows when it got the name, if its record no longer held all of them.
    inherited_rows: Option<Arc<RowCopy>>,
}

/// An [`Assignment`] up to the moment at which it ended, or at which a read began.
#[derive(Clone)]
struct FixedAssignment {
    assignment: Assignment,
    /// Weak, so that the rows of a dropped table can be removed.
    table: Weak<Table>,
    schema: Arc<Schema>,
    last_load: u64,
}

/// The undrained commits of one name at one moment. Reading them needs no lock on the catalog.
#[derive(Default)]
pub struct PendingCommits(Vec<FixedAssignment>);

impl NameHistories {
    /// Records that the name now refers to `table`, or to none. Returns the table that it referred to.
    pub fn assign(&mut self, database: &str, name: &str, table: Option<Arc<Table>>) -> Option<Arc<Table>> {
        let history = self.0.entry((database.to_owned(), name.to_owned())).or_default();
        history.generation += 1;
        let next = table.map(|table| {
            let assignment = Assignment::new(&table, history.generation);
            (table, assignment)
        });
        let (previous_table, previous_assignment) = std::mem::replace(&mut history.current, next)?;
        history.past.push(previous_assignment.fix(&previous_table));
        Some(previous_table)
    }

    pub fn get_pending_commits(&self, database: &str, name: &str) -> PendingCommits {
        let Some(history) = self.0.get(&(database.to_owned(), name.to_owned())) else {
            return PendingCommits::default();
        };
        let current = history.current.iter().map(|(table, assignment)| assignment.fix(table));
        PendingCommits(history.past.iter().cloned().chain(current).collect())
    }

    /// Leaves `commits` out of later reads of the name, and deletes the loads that no other name needs.
    pub fn mark_drained(&mut self, database: &str, name: &str, commits: &PendingCommits) {
        let Some(history) = self.0.get_mut(&(database.to_owned(), name.to_owned())) else {
            return;
        };
        history.has_been_drained = true;
        for drained in &commits.0 {
            let generation = drained.assignment.generation;
            let past = history.past.iter_mut().map(|fixed| &mut fixed.assignment);
            let current = history.current.iter_mut().map(|(_, assignment)| assignment);
            for assignment in past.chain(current).filter(|other| other.generation == generation) {
                assignment.last_skipped_load = drained.last_load;
                assignment.inherited_rows = None;
            }
        }
        history.past.retain(FixedAssignment::has_pending_rows);
        for drained in &commits.0 {
            let record = &drained.assignment.record;
            let last_unneeded_load = self
                .list_needed_assignments()
                .filter(|assignment| Arc::ptr_eq(&assignment.record, record))
                .map(|assignment| assignment.last_skipped_load)
                .min();
            record.discard_through(last_unneeded_load.unwrap_or(drained.last_load));
        }
    }

    /// The past of a name that nobody drains, such as a staging table's, must not keep a record from shrinking.
    fn list_needed_assignments(&self) -> impl Iterator<Item = &Assignment> {
        self.0.values().flat_map(|history| {
            let past = history.past.iter().filter(|_| history.has_been_drained);
            let current = history.current.iter().map(|(_, assignment)| assignment);
            past.map(|fixed| &fixed.assignment).chain(current)
        })
    }
}

impl Assignment {
    fn new(table: &Table, generation: u32) -> Self {
        let mut last_skipped_load = 0;
        let mut inherited_rows = None;
        if table.record.has_discarded_loads() {
            let view = table.get_applied_view();
            let storage = table.storage.clone();
            last_skipped_load = view.last_load;
            let row_copy = Arc::new(RowCopy::new(Box::new(move || storage.copy_to_record(&view))));
            inherited_rows = Some(Arc::clone(&row_copy));
            // The caller holds the catalog's lock, and an open view blocks compaction: copy now, in the background.
            std::thread::spawn(move || _ = LazyLock::force(&row_copy));
        }
        Self {
            record: Arc::clone(&table.record),
            generation,
            last_inherited_load: table.get_last_visible_load(),
            last_skipped_load,
            inherited_rows,
        }
    }

    fn fix(&self, table: &Arc<Table>) -> FixedAssignment {
        FixedAssignment {
            assignment: self.clone(),
            table: Arc::downgrade(table),
            schema: table.schema(),
            last_load: table.get_last_visible_load(),
        }
    }
}

impl FixedAssignment {
    fn has_pending_rows(&self) -> bool {
        self.assignment.inherited_rows.is_some() || self.assignment.last_skipped_load < self.last_load
    }

    fn read(&self, column_names: &[String], visit: VisitRow<'_>) -> Outcome<()> {
        if let Some(table) = self.table.upgrade() {
            table.apply_spooled();
        }
        let assignment = &self.assignment;
        let columns: Vec<_> = column_names.iter().map(|name| self.schema.column(name)).collect();
        let mut splitter = Splitter::default();
        let mut visit_load = |load: RecordedLoad| -> Outcome<()> {
            for bytes in load.rows.rows() {
                let row = splitter.split(bytes);
                let read_text = |column: &Option<&Column>| Some(String::from_utf8_lossy((*column)?.read(row)?).into());
                visit(CommittedRow {
                    load: load.number,
                    label: Arc::clone(&load.label),
                    generation: assignment.generation,
                    is_inherited: load.number <= assignment.last_inherited_load,
                    deleted: row::is_deleted(bytes),
                    values: columns.iter().map(read_text).collect(),
                })?;
            }
            Ok(())
        };
        if let Some(row_copy) = &assignment.inherited_rows {
            let record = LazyLock::force(row_copy).as_ref().map_err(Clone::clone)?;
            record.read(0, u64::MAX, &mut visit_load)?;
        }
        assignment
            .record
            .read(assignment.last_skipped_load, self.last_load, &mut visit_load)
    }
}

impl PendingCommits {
    /// Visits the rows in commit order. Values are as their column's type printed them at the time.
    pub fn read(&self, column_names: &[String], visit: VisitRow<'_>) -> Outcome<()> {
        self.0.iter().try_for_each(|fixed| fixed.read(column_names, visit))
    }
}
