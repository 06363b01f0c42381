//! A table's delete markers in the order of writing, so that compaction removes the oldest without a scan.

use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hasher};
use std::time::{Duration, Instant};

use fjall::Keyspace;

use crate::error::Outcome;
use crate::value::row::Batch;

/// Doris removes tombstones in a base compaction, which a table with few writes does not get for a day.
const MIN_RETAINED_COUNT: usize = 1000;

/// The tombstones that one load wrote.
#[derive(Default)]
pub struct TombstoneBatch {
    /// Each entry is the hash of the row, then its key.
    entries: Batch,
    count: usize,
}

impl TombstoneBatch {
    pub fn push(&mut self, key: &[u8], row: &[u8]) {
        self.entries.push(&[&hash_row(row), key].concat());
        self.count += 1;
    }

    /// Removes the tombstones that no later row has overwritten, and returns their count.
    pub fn remove_from(self, rows: &Keyspace) -> Outcome<u64> {
        let mut removed_count = 0;
        for (row_hash, key) in self.entries.rows().filter_map(<[u8]>::split_first_chunk) {
            let is_current = rows.get(key)?.is_some_and(|row| hash_row(&row) == *row_hash);
            if is_current {
                rows.remove(key)?;
                removed_count += 1;
            }
        }
        Ok(removed_count)
    }
}

fn hash_row(row: &[u8]) -> [u8; 8] {
    let mut hasher = DefaultHasher::new();
    hasher.write(row);
    hasher.finish().to_le_bytes()
}

#[derive(Default)]
pub struct TombstoneQueue {
    /// With the time of writing, oldest first.
    batches: VecDeque<(Instant, TombstoneBatch)>,
    count: usize,
}

impl TombstoneQueue {
    pub fn push(&mut self, batch: TombstoneBatch) {
        if batch.count > 0 {
            self.count += batch.count;
            self.batches.push_back((Instant::now(), batch));
        }
    }

    pub fn pop(&mut self) -> Option<TombstoneBatch> {
        let (_, batch) = self.batches.pop_front()?;
        self.count -= batch.count;
        Some(batch)
    }

    /// Returns the oldest batch if it has reached `min_age`, and [`MIN_RETAINED_COUNT`] tombstones are newer.
    pub fn pop_expired(&mut self, min_age: Duration) -> Option<TombstoneBatch> {
        let (written_at, batch) = self.batches.front()?;
        let is_expired = written_at.elapsed() >= min_age && self.count - batch.count >= MIN_RETAINED_COUNT;
        if is_expired { self.pop() } else { None }
    }
}

#[cfg(test)]
mod tests {
    use fjall::{Database, KeyspaceCreateOptions};

    use super::*;

    fn create_batch(count: usize) -> TombstoneBatch {
        let mut batch = TombstoneBatch::default();
        for index in 0..count {
            batch.push(&index.to_be_bytes(), b"tombstone");
        }
        batch
    }

    #[test]
    fn a_batch_expires_only_when_it_is_old_and_enough_tombstones_are_newer() {
        let mut queue = TombstoneQueue::default();
        queue.push(create_batch(5));
        queue.push(create_batch(MIN_RETAINED_COUNT - 1));
        assert!(queue.pop_expired(Duration::ZERO).is_none());

        queue.push(create_batch(1));
        assert!(queue.pop_expired(Duration::MAX).is_none());
        assert_eq!(queue.pop_expired(Duration::ZERO).unwrap().count, 5);
        assert!(queue.pop_expired(Duration::ZERO).is_none());
    }

    #[test]
    fn removal_keeps_a_key_that_was_written_again() {
        let directory = std::env::temp_dir().join(uuid::Uuid::new_v4().to_string());
        let database = Database::builder(directory).temporary(true).open().unwrap();
        let rows = database.keyspace("rows", KeyspaceCreateOptions::default).unwrap();
        let mut batch = TombstoneBatch::default();
        for key in ["deleted", "deleted", "inserted again"] {
            rows.insert(key, "tombstone").unwrap();
            batch.push(key.as_bytes(), b"tombstone");
        }
        rows.insert("inserted again", "row").unwrap();

        assert_eq!(batch.remove_from(&rows).unwrap(), 1);

        assert!(!rows.contains_key("deleted").unwrap());
        assert_eq!(rows.get("inserted again").unwrap().unwrap(), b"row");
    }
}
