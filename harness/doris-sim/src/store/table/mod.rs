//! A table's rows, and the queue through which committed loads become visible, in order.
//!
//! While a load is being written, readers are given the snapshot from before it. So a load is
//! atomic, and a query never waits for one.

mod aggregation;
mod merge;
mod partition_changes;
mod partitioning;
mod storage;
mod tombstones;
mod versions;

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use fjall::Snapshot;

use super::input::{Body, Plan};
use super::record::{Record, RecordedLoad};
use super::schema::{self, Schema};
use crate::error::{DorisError, Outcome, doris_error};
use crate::lock;
use crate::sql::Model;
use crate::value::row::{self, Batch, Splitter};
pub use aggregation::check_aggregation;
use merge::Merger;
pub use partitioning::Partitioning;
pub use storage::{Storage, View, Visit};
use tombstones::{TombstoneBatch, TombstoneQueue};
pub use versions::PartitionVersions;

/// The rows of one transaction.
pub struct Load {
    pub plan: Arc<Plan>,
    pub content: Content,
    pub rows: u64,
    pub bytes: u64,
}

pub enum Content {
    Parsed(Batch),
    Spooled(Body),
}

pub struct Committed {
    /// Rises in commit order, over all tables.
    pub number: u64,
    pub label: Arc<str>,
    pub load: Load,
    pub not_before: Instant,
    /// Already true for a spooled load, which is applied before anything can read its table.
    pub visible: Arc<AtomicBool>,
}

pub struct Table {
    pub id: u64,
    pub storage: Storage,
    pub record: Arc<Record>,
    current: Mutex<Current>,
    queue: Mutex<VecDeque<Committed>>,
    spooled_through: AtomicU64,
    versions: Mutex<PartitionVersions>,
    /// By the number of a range partition.
    partition_versions: Mutex<HashMap<u64, PartitionVersions>>,
    writer: Mutex<Writer>,
}

struct Current {
    schema: Arc<Schema>,
    before_load: Option<Snapshot>,
    /// The number of the last load that is in the rows and in the record.
    applied_through: u64,
}

#[derive(Default)]
struct Writer {
    /// Tells apart the equal keys of a duplicate-key table.
    rows_written: u64,
    tombstones: TombstoneQueue,
    failure: Option<DorisError>,
}

impl Table {
    pub fn new(id: u64, schema: Arc<Schema>, storage: &Storage) -> Self {
        Self {
            id,
            storage: storage.clone(),
            record: Arc::new(storage.create_record()),
            current: Mutex::new(Current {
                schema,
                before_load: None,
                applied_through: 0,
            }),
            queue: Mutex::default(),
            spooled_through: AtomicU64::new(0),
            versions: Mutex::new(PartitionVersions::new()),
            partition_versions: Mutex::default(),
            writer: Mutex::default(),
        }
    }

    pub fn schema(&self) -> Arc<Schema> {
        Arc::clone(&lock(&self.current).schema)
    }

    pub fn get_versions(&self) -> PartitionVersions {
        lock(&self.versions).clone()
    }

    /// For a change that leaves stored rows valid. Keeps the current partitions, since a load may have added one.
    pub fn set_schema(&self, mut schema: Schema) {
        let mut current = lock(&self.current);
        schema.partitioning.clone_from(&current.schema.partitioning);
        current.schema = Arc::new(schema);
    }

    /// What is visible now.
    pub fn view(&self) -> View {
        self.apply_spooled();
        self.get_applied_view()
    }

    /// What is visible now, without the spooled loads that have not been applied.
    pub fn get_applied_view(&self) -> View {
        let current = lock(&self.current);
        let snapshot = current
            .before_load
            .clone()
            .unwrap_or_else(|| self.storage.database.snapshot());
        View {
            prefix: self.prefix(&current.schema),
            schema: Arc::clone(&current.schema),
            last_load: current.applied_through,
            rows: self.storage.rows.clone(),
            snapshot,
        }
    }

    fn prefix(&self, schema: &Schema) -> Vec<u8> {
        [&self.id.to_be_bytes()[2..], &schema.rewrites.to_be_bytes()[2..]].concat()
    }

    /// The number of the last load that a query can see.
    pub fn get_last_visible_load(&self) -> u64 {
        let applied_through = lock(&self.current).applied_through;
        applied_through.max(self.spooled_through.load(Ordering::Acquire))
    }

    /// Must be called in commit order.
    pub fn enqueue(&self, committed: Committed) {
        let number = committed.number;
        let spooled = committed.visible.load(Ordering::Acquire);
        if committed.load.rows > 0 {
            let mut versions = lock(&self.versions);
            versions.record_commit();
            if spooled {
                versions.record_publication();
            }
        }
        lock(&self.queue).push_back(committed);
        if spooled {
            self.spooled_through.store(number, Ordering::Release);
        }
    }

    pub fn apply_spooled(&self) {
        let spooled = self.spooled_through.load(Ordering::Acquire);
        let applied_through = lock(&self.current).applied_through;
        if spooled > applied_through {
            // A failure is kept for whoever switches spooling off.
            _ = self.publish_through(spooled);
        }
    }

    /// Makes a committed load visible, after all those before it.
    pub fn publish_through(&self, last: u64) -> Outcome<()> {
        let mut writer = lock(&self.writer);
        let mut outcome = Ok(());
        let next = || lock(&self.queue).pop_front_if(|committed| committed.number <= last);
        while let Some(Committed {
            number,
            label,
            load,
            not_before,
            visible,
        }) = next()
        {
            std::thread::sleep(not_before.saturating_duration_since(Instant::now()));
            // `enqueue` has already published the version of a spooled load.
            let publishes_version = load.rows > 0 && !visible.load(Ordering::Acquire);
            if let Err(error) = self.apply(&mut writer, number, &label, load) {
                let failure = doris_error!("load {label} was committed, but could not be applied: {error}");
                tracing::error!("{failure}");
                writer.failure.get_or_insert(failure);
                if number == last {
                    outcome = Err(error);
                }
            }
            let mut current = lock(&self.current);
            current.before_load = None;
            if publishes_version {
                lock(&self.versions).record_publication();
            }
            current.applied_through = number;
            visible.store(true, Ordering::Release);
        }
        outcome
    }

    /// The first committed load that could not be applied.
    pub fn take_failure(&self) -> Option<DorisError> {
        lock(&self.writer).failure.take()
    }

    /// Sets `before_load`, which the caller clears to make the load visible.
    fn apply(&self, writer: &mut Writer, number: u64, label: &Arc<str>, load: Load) -> Outcome<()> {
        let before = self.get_applied_view();
        let mut batch = match load.content {
            Content::Parsed(batch) => batch,
            Content::Spooled(body) => body.parse(&load.plan)?.accepted(&load.plan)?,
        };
        batch = self.route_rows(&load.plan.schema, batch)?;
        if batch.0.is_empty() {
            return Ok(());
        }
        if load.plan.schema.rewrites != before.schema.rewrites {
            batch = converted(&batch, &load.plan.schema, &before.schema)?;
        }
        lock(&self.current).before_load = Some(before.snapshot.clone());
        let rows = self.write(writer, &before.schema, batch, Merger::new(&before.schema, &load.plan))?;
        let label = Arc::clone(label);
        Ok(self.record.append(&RecordedLoad { number, label, rows })?)
    }

    /// Returns the rows as they were stored.
    fn write(
        &self,
        writer: &mut Writer,
        schema: &Schema,
        batch: Batch,
        mut merger: Option<Merger<'_>>,
    ) -> Outcome<Batch> {
        let mut key = self.prefix(schema);
        let prefix_bytes = key.len();
        let keys = schema.keys();
        let key_slots = keys.iter().map(|column| column.slot + 1).max().unwrap_or(0);
        let mut splitter = Splitter::default();
        let mut merged = Batch::default();
        let mut tombstones = TombstoneBatch::default();
        for mut row in batch.rows() {
            key.truncate(prefix_bytes);
            schema::push_key(keys, splitter.split_first(row, key_slots), &mut key);
            if let Model::Duplicate = schema.model {
                writer.rows_written += 1;
                key.extend_from_slice(&writer.rows_written.to_be_bytes());
            }
            if let Some(merger) = &mut merger {
                let Some(winner) = merger.merge(self.storage.rows.get(&key)?.as_deref(), row) else {
                    continue;
                };
                merged.push(winner);
                row = winner;
            }
            if row::is_deleted(row) {
                tombstones.push(&key, row);
            }
            self.storage.rows.insert(key.as_slice(), row)?;
        }
        writer.tombstones.push(tombstones);
        Ok(if merger.is_some() { merged } else { batch })
    }

    /// Copies every row into the types and key of `schema`, and then switches to it.
    pub fn rewrite(&self, mut schema: Schema) -> Outcome<()> {
        self.apply_spooled();
        let mut writer = lock(&self.writer);
        let old = self.get_applied_view();
        schema.rewrites = old.schema.rewrites + 1;
        let copied = old.scan_batches(&mut |rows| {
            let rows = converted(&rows, &old.schema, &schema)?;
            self.write(&mut writer, &schema, rows, None).map(drop)
        });
        if let Err(error) = copied {
            // The next attempt will use the same prefix.
            let partial_copy = View {
                prefix: self.prefix(&schema),
                ..self.get_applied_view()
            };
            self.storage.remove_rows(&partial_copy)?;
            return Err(error);
        }
        self.set_schema(schema);
        drop(writer);
        self.storage.remove_rows(&old)
    }

    /// Removes every tombstone, and returns their count.
    pub fn remove_tombstones(&self) -> Outcome<u64> {
        self.apply_spooled();
        let mut writer = lock(&self.writer);
        let mut removed_count = 0;
        while let Some(batch) = writer.tombstones.pop() {
            removed_count += batch.remove_from(&self.storage.rows)?;
        }
        Ok(removed_count)
    }

    pub fn remove_expired_tombstones(&self, min_age: Duration) -> Outcome<()> {
        loop {
            // Locked for one batch at a time, so that loads go on.
            let mut writer = lock(&self.writer);
            let Some(batch) = writer.tombstones.pop_expired(min_age) else {
                return Ok(());
            };
            batch.remove_from(&self.storage.rows)?;
        }
    }

    pub fn remove_rows(self) -> Outcome<()> {
        self.storage.remove_rows(&self.get_applied_view())
    }
}

fn converted(batch: &Batch, from: &Schema, to: &Schema) -> Outcome<Batch> {
    let from = from.by_slot();
    let to = to.by_slot();
    let mut splitter = Splitter::default();
    let mut converted = Batch::default();
    for row in batch.rows() {
        converted.try_push(|out| schema::convert(&from, &to, splitter.split(row), out))?;
    }
    Ok(converted)
}
