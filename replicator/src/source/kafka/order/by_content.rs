//! Order for Canal, whose messages have no position. A repeat is recognized by its content.
//!
//! A change is new if no earlier one had the same statement time, transaction and rows. If one had, and the change
//! does not start from its key's current row, it is a repeat, and so are the known changes that follow it. What remains
//! is ambiguous, since a row can really go through the same change twice in one second.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::window::Window;
use super::{Precedents, Recency, Verdict, spans_keys};
use crate::config::{KafkaSource, Risk};
use crate::source::kafka::change::{Action, BatchStamp, Change, KeyHash, Rank, RowChange, RowImage, Shape};
use crate::source::kafka::conflict::Conflict;

/// Statement times are whole seconds, and concurrent statements commit on either side of a second's end.
const TIME_RESOLUTION_MS: Rank = 1000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ContentOrder {
    /// The rank of the last change that is ordered only if the table has one partition.
    last_spanning_rank: Option<Rank>,
    /// The fingerprint of the last new change, at which a run of repeats ends.
    last_fingerprint: KeyHash,
    is_repeating: bool,
    /// The attempt in which each fingerprint first came.
    #[serde(skip)]
    attempts: Window<u64>,
    #[serde(skip)]
    rows: Window<CurrentRow>,
}

#[derive(Debug, Clone, Copy)]
struct CurrentRow {
    content_hash: u64,
    partition_index: i32,
    /// The rank of the change that left it so.
    commit_ms: i64,
    /// An ambiguous change was applied, so the ones after it must be applied too.
    may_be_behind: bool,
}

impl CurrentRow {
    /// Whether a change that starts from `old_row` is known to come later. Only a partition keeps its order, so one
    /// from another partition must start from this row, or else be clearly newer.
    fn can_precede(&self, old_row: &Self) -> bool {
        let delay_ms = old_row.commit_ms - self.commit_ms;
        let continues = self.content_hash == old_row.content_hash && delay_ms >= 0;
        self.partition_index == old_row.partition_index || continues || delay_ms > TIME_RESOLUTION_MS as i64
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Novelty {
    New,
    Ambiguous,
    Repeated,
    /// It may be older than a change of its key that came from another partition.
    Unordered,
}

impl ContentOrder {
    pub fn is_complete_from(&self, rank: Rank) -> bool {
        self.attempts.is_complete_from(rank)
    }

    pub fn reset_windows(&mut self, complete_from: Rank) {
        self.attempts = Window::new(complete_from);
        self.rows = Window::default();
    }

    pub fn count_entries(&self) -> usize {
        self.attempts.count_entries() + self.rows.count_entries()
    }

    pub fn evict_older_generation(&mut self) {
        self.attempts.evict_older_generation();
        self.rows.evict_older_generation();
    }

    pub fn restore(&mut self, change: &mut Change, stamp: BatchStamp, partition_index: i32) {
        self.remove_repeats(change, stamp, partition_index);
    }

    pub fn judge(
        &mut self,
        change: &mut Change,
        stamp: BatchStamp,
        partition_index: i32,
        precedents: &Precedents,
        settings: &KafkaSource,
    ) -> Result<Verdict, Conflict> {
        let rank = change.get_rank().unwrap_or_default();
        let max_rank = precedents.max_rank.unwrap_or_default();
        let novelty = self.remove_repeats(change, stamp, partition_index);
        if novelty == Novelty::Repeated {
            return Ok(Verdict::Skip);
        }
        let is_old = rank + TIME_RESOLUTION_MS < max_rank;
        if novelty == Novelty::Ambiguous && is_old && !settings.accepts(Risk::Repeats) {
            return Err(Conflict::PossibleRepeat);
        }
        if spans_keys(change) {
            self.last_spanning_rank = self.last_spanning_rank.max(Some(rank));
        }
        if !precedents.has_other_partitions {
            return Ok(Verdict::Apply(Recency::Newest));
        }
        if self
            .last_spanning_rank
            .is_some_and(|spanning_rank| rank <= spanning_rank)
        {
            return Err(Conflict::UnorderedPartitions);
        }
        if novelty == Novelty::Unordered {
            return Err(Conflict::MovedKey);
        }
        Ok(Verdict::Apply(if rank > max_rank {
            Recency::Newest
        } else {
            Recency::Unknown
        }))
    }

    /// The novelty of what remains of the change. It is unordered or ambiguous if any row is.
    fn remove_repeats(&mut self, change: &mut Change, stamp: BatchStamp, partition_index: i32) -> Novelty {
        let commit_ms = change.commit_ms;
        let rank = change.get_rank().unwrap_or_default();
        let fingerprint = |content: [u64; 2]| {
            let parts = [rank as u64, stamp.transaction, content[0], content[1]];
            xxh3_128(parts.map(u64::to_le_bytes).as_flattened())
        };
        let (shape, rows) = match &mut change.action {
            Action::Rows { shape, rows } => (shape, rows),
            Action::Truncate | Action::Drop => {
                let novelty = self.classify(fingerprint([0, 0]), rank, stamp, None);
                if novelty != Novelty::Repeated {
                    self.rows = Window::default();
                }
                return novelty;
            }
        };
        let mut has_ambiguous_row = false;
        let mut has_unordered_row = false;
        rows.retain(|row| {
            let content = [&row.before, &row.after].map(|image| RowImage::hash_content(image.as_ref()));
            let first_image = row.before.as_ref().unwrap_or(row.get_newest_image());
            let start = (first_image.hash_key(shape), content[0]);
            let novelty = self.classify(fingerprint(content), rank, stamp, Some(start));
            has_ambiguous_row |= novelty == Novelty::Ambiguous;
            if novelty == Novelty::Repeated {
                return false;
            }
            let old_row = CurrentRow {
                content_hash: start.1,
                partition_index,
                commit_ms,
                may_be_behind: novelty == Novelty::Ambiguous,
            };
            if self
                .rows
                .get(start.0)
                .is_some_and(|current| !current.can_precede(&old_row))
            {
                has_unordered_row = true;
            } else {
                self.record_row(shape, row, rank, old_row);
            }
            true
        });
        match (rows.is_empty(), has_ambiguous_row) {
            (true, _) => Novelty::Repeated,
            _ if has_unordered_row => Novelty::Unordered,
            (false, true) => Novelty::Ambiguous,
            (false, false) => Novelty::New,
        }
    }

    /// `start` is the key that the change starts from, and the hash of that row.
    fn classify(
        &mut self,
        fingerprint: KeyHash,
        rank: Rank,
        stamp: BatchStamp,
        start: Option<(KeyHash, u64)>,
    ) -> Novelty {
        let first_attempt = self.attempts.get(fingerprint).copied();
        let current_row = start.and_then(|(key, _)| self.rows.get(key));
        let continues = current_row
            .zip(start)
            .is_none_or(|(row, (_, content_hash))| row.content_hash == content_hash);
        let may_be_behind = current_row.is_some_and(|row| row.may_be_behind);
        let novelty = match first_attempt {
            None => Novelty::New,
            Some(_) if !continues || self.is_repeating && !may_be_behind => Novelty::Repeated,
            Some(attempt) if attempt == stamp.attempt => Novelty::New,
            Some(_) => Novelty::Ambiguous,
        };
        if novelty == Novelty::New {
            self.attempts.insert(fingerprint, rank, stamp.attempt);
            self.last_fingerprint = fingerprint;
        }
        self.is_repeating = novelty == Novelty::Repeated && fingerprint != self.last_fingerprint;
        novelty
    }

    fn record_row(&mut self, shape: &Shape, row: &RowChange, rank: Rank, old_row: CurrentRow) {
        let old_key = row.before.as_ref().map(|image| (image.hash_key(shape), None));
        let new_key = row.after.as_ref().map(|image| (image.hash_key(shape), Some(image)));
        for (key, image) in old_key.into_iter().chain(new_key) {
            let current_row = CurrentRow {
                content_hash: RowImage::hash_content(image),
                ..old_row
            };
            self.rows.insert(key, rank, current_row);
        }
    }
}
