//! The key-value store that holds every table's rows, and snapshots of one table in it.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, Readable, Snapshot};

use crate::error::Outcome;
use crate::store::record::{Record, RecordedLoad};
use crate::store::schema::Schema;
use crate::value::key::{self, KeyRange};
use crate::value::row::{self, Batch};

const SCAN_BATCH_BYTES: usize = 1 << 20;
/// Stands for the label of a load that has been discarded from the record.
const UNKNOWN_LABEL: &str = "(earlier load)";

/// One keyspace holds every table, since making one costs several syncs. Keys start with [`View::prefix`].
#[derive(Clone)]
pub struct Storage {
    pub(super) database: Database,
    pub(super) rows: Keyspace,
    record_directory: PathBuf,
}

impl Storage {
    pub fn open(directory: &Path) -> Outcome<Self> {
        let record_directory = directory.join("commits");
        std::fs::create_dir_all(&record_directory)?;
        let database = Database::builder(directory.join("rows"))
            .journal_compression(CompressionType::None)
            .open()?;
        let rows = database.keyspace("rows", || KeyspaceCreateOptions::default().manual_journal_persist(true))?;
        Ok(Self {
            database,
            rows,
            record_directory,
        })
    }

    pub(super) fn create_record(&self) -> Record {
        Record::new(self.record_directory.join(uuid::Uuid::new_v4().to_string()))
    }

    /// Returns a new record in which `view.last_load` wrote every row of `view`.
    pub fn copy_to_record(&self, view: &View) -> Outcome<Record> {
        let record = self.create_record();
        view.scan_batches(&mut |rows| {
            let load = RecordedLoad {
                number: view.last_load,
                label: UNKNOWN_LABEL.into(),
                rows,
            };
            Ok(record.append(&load)?)
        })?;
        Ok(record)
    }

    pub(super) fn remove_rows(&self, view: &View) -> Outcome<()> {
        view.scan_all(&mut |key, _| Ok(self.rows.remove(key)?))
    }
}

/// A table at one moment. It includes tombstones.
pub struct View {
    pub schema: Arc<Schema>,
    pub prefix: Vec<u8>,
    /// The number of the last load that the view includes.
    pub last_load: u64,
    pub(super) rows: Keyspace,
    pub(super) snapshot: Snapshot,
}

pub type Visit<'a> = &'a mut dyn FnMut(&[u8]) -> Outcome<ControlFlow<()>>;
pub(super) type VisitKeyed<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Outcome<()>;

impl View {
    pub fn has_live_row(&self, key: &[u8]) -> Outcome<bool> {
        Ok(self
            .snapshot
            .get(&self.rows, key)?
            .is_some_and(|row| !row::is_deleted(&row)))
    }

    /// Visits the rows of ascending ranges, or the same backwards, until told to stop.
    pub fn scan(&self, ranges: &[KeyRange], backwards: bool, visit: Visit<'_>) -> Outcome<()> {
        for index in 0..ranges.len() {
            let range = &ranges[if backwards { ranges.len() - 1 - index } else { index }];
            if range.single {
                match self.snapshot.get(&self.rows, &range.start)? {
                    Some(row) if visit(&row)?.is_break() => return Ok(()),
                    _ => continue,
                }
            }
            let mut rows = self
                .snapshot
                .range(&self.rows, range.start.as_slice()..range.end.as_slice());
            while let Some(guard) = if backwards { rows.next_back() } else { rows.next() } {
                if visit(&guard.value()?)?.is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    /// Visits every row, in batches of a bounded size.
    pub(super) fn scan_batches(&self, visit: &mut dyn FnMut(Batch) -> Outcome<()>) -> Outcome<()> {
        let mut batch = Batch::default();
        self.scan_all(&mut |_, row| {
            batch.push(row);
            if batch.0.len() > SCAN_BATCH_BYTES {
                visit(std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        visit(batch)
    }

    pub(super) fn scan_all(&self, visit: VisitKeyed<'_>) -> Outcome<()> {
        let end = [self.prefix.as_slice(), &[key::PAST]].concat();
        self.snapshot
            .range(&self.rows, self.prefix.as_slice()..end.as_slice())
            .try_for_each(|guard| {
                let (key, row) = guard.into_inner()?;
                visit(&key, &row)
            })
    }
}
