//! Whether a table's messages account for all of its rows. No I/O.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::change::{Action, Change, LogPosition, Provenance, Rank, RowChange, Shape};
use super::conflict::UnloggedChange;
use crate::model::Cell;

const SAMPLED_KEY_COUNT: usize = 8;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Completeness {
    /// The lowest rank among the rows since the table was last empty.
    first_row_rank: Option<Rank>,
    /// The messages have shown the table being created or emptied.
    has_known_start: bool,
    /// The latest time in any message of the table.
    max_commit_ms: i64,
    /// At most one of each risk.
    gaps: Vec<Gap>,
    /// The lowest keys that are known to exist. A table that is made again tends to begin with the same ones.
    sampled_keys: BTreeMap<SampledKey, Insertion>,
}

/// A change with no row messages. It matters only if the table had rows at the time.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Gap {
    pub change: UnloggedChange,
    /// Rows below this rank are older than the change.
    pub rank: Rank,
    /// The table may have had rows that no message has shown.
    pub affects_unseen_rows: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct SampledKey {
    /// The length and the first bytes of the first key column, which sorts small integers first.
    prefix: u64,
    hash: u64,
}

#[derive(Debug, Serialize, Deserialize)]
struct Insertion {
    partition_index: i32,
    version: u64,
}

impl Completeness {
    pub fn has_rows(&self) -> bool {
        self.first_row_rank.is_some()
    }

    /// Only a log position can show that the rows are all later than a message.
    pub fn has_rows_before(&self, provenance: &Provenance) -> bool {
        let rank = provenance.get_position().map_or(Rank::MAX, LogPosition::get_rank);
        self.first_row_rank.is_some_and(|first_rank| first_rank <= rank)
    }

    pub fn has_only_rows_after(&self, provenance: &Provenance) -> bool {
        self.has_rows() && !self.has_rows_before(provenance)
    }

    pub fn has_gaps(&self) -> bool {
        !self.gaps.is_empty()
    }

    pub fn has_known_start(&self) -> bool {
        self.has_known_start
    }

    pub fn get_max_commit_ms(&self) -> i64 {
        self.max_commit_ms
    }

    /// The table is empty as of `commit_ms`.
    pub fn record_empty_table(&mut self, commit_ms: i64) {
        *self = Self {
            has_known_start: true,
            max_commit_ms: self.max_commit_ms.max(commit_ms),
            ..Self::default()
        };
    }

    pub fn switch_log(&mut self) {
        self.first_row_rank = self.first_row_rank.map(|_| 0);
        self.gaps.iter_mut().for_each(|gap| gap.rank = 0);
        self.sampled_keys.clear();
    }

    /// The rows that `gap` affects are rejected if they arrive later.
    pub fn add_gap(&mut self, mut gap: Gap) {
        let risk = gap.change.get_risk();
        for earlier in self.gaps.extract_if(.., |earlier| earlier.change.get_risk() == risk) {
            gap.rank = gap.rank.max(earlier.rank);
            gap.affects_unseen_rows |= earlier.affects_unseen_rows;
        }
        self.gaps.push(gap);
    }

    /// Records a change that is applied, and returns what it shows to be missing from the messages. Each finding is
    /// returned once.
    pub fn observe(&mut self, change: &Change, partition_index: i32) -> Vec<UnloggedChange> {
        let Action::Rows { shape, rows } = &change.action else {
            self.record_empty_table(change.commit_ms);
            return Vec::new();
        };
        let rank = change.get_rank();
        self.first_row_rank = Some(self.first_row_rank.unwrap_or(Rank::MAX).min(rank.unwrap_or(0)));
        self.max_commit_ms = self.max_commit_ms.max(change.commit_ms);
        let mut findings = self.take_gaps(change);
        let Some(position) = change.provenance.get_position() else {
            return findings;
        };
        if position.is_snapshot {
            self.sampled_keys
                .retain(|_, insertion| insertion.version >= position.version);
            // MySQL's stream can repeat an insert that a snapshot without locks has seen.
            if change.table.schema.is_none() {
                return findings;
            }
        }
        for row in rows {
            let insertion = Insertion {
                partition_index,
                version: position.version,
            };
            findings.extend(self.sample_key(shape, row, insertion).err());
        }
        findings
    }

    fn take_gaps(&mut self, change: &Change) -> Vec<UnloggedChange> {
        if self.gaps.is_empty() {
            return Vec::new();
        }
        let rank = change.get_rank().unwrap_or(Rank::MAX);
        let shows_whole_table = change.provenance.is_snapshot() || matches!(change.provenance, Provenance::Reread);
        if shows_whole_table {
            self.gaps.iter_mut().for_each(|gap| gap.affects_unseen_rows = false);
        }
        let gaps = self
            .gaps
            .extract_if(.., |gap| rank < gap.rank || gap.affects_unseen_rows);
        gaps.map(|gap| gap.change).collect()
    }

    fn sample_key(&mut self, shape: &Shape, row: &RowChange, insertion: Insertion) -> Result<(), UnloggedChange> {
        if !row.is_insert && row.after.is_some() {
            return Ok(());
        }
        let image = row.get_newest_image();
        let prefix = build_prefix(image.get_cell(shape.key[0]));
        let highest_key = self.sampled_keys.last_key_value().map(|(key, _)| key);
        if self.sampled_keys.len() == SAMPLED_KEY_COUNT && highest_key.is_some_and(|key| key.prefix < prefix) {
            return Ok(());
        }
        let key = SampledKey {
            prefix,
            hash: image.hash_key(shape) as u64,
        };
        let earlier = self.sampled_keys.remove(&key);
        if !row.is_insert {
            return Ok(());
        }
        // The delete of a key that has moved may still be on its way in the old partition.
        let is_duplicate = earlier.is_some_and(|earlier| {
            earlier.partition_index == insertion.partition_index && earlier.version < insertion.version
        });
        self.sampled_keys.insert(key, insertion);
        if self.sampled_keys.len() > SAMPLED_KEY_COUNT {
            self.sampled_keys.pop_last();
        }
        if is_duplicate {
            let change = "a key was inserted again with no delete between, as when a table is dropped and created \
                          again, or a truncate is not sent";
            return Err(UnloggedChange::Rows(change.into()));
        }
        Ok(())
    }
}

fn build_prefix(cell: Cell) -> u64 {
    let Cell::Value(text) = cell else {
        return 0;
    };
    let mut bytes = [0; size_of::<u64>()];
    bytes[0] = u8::try_from(text.len()).unwrap_or(u8::MAX);
    bytes[1..]
        .iter_mut()
        .zip(text)
        .for_each(|(byte, source)| *byte = *source);
    u64::from_be_bytes(bytes)
}
