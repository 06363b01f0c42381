//! Which changes of a table are applied, so that no row goes back. No I/O.
//!
//! A producer that restarts sends changes again, and a key moves when its topic gets more partitions. So a change is
//! compared with the last one of its key, in a [`Window`](window::Window) of recent changes. Where the window does
//! not reach back far enough, the caller rebuilds it from the topic.

mod by_content;
mod by_position;
mod progress;
mod window;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use self::by_content::ContentOrder;
use self::by_position::PositionOrder;
pub use self::progress::PartitionProgress;
use super::change::{Action, Change, CommitAccuracy, ProducerId, Provenance, Rank};
use super::conflict::Conflict;
use super::location::{Location, PartitionId};
use crate::config::{KafkaSource, Risk};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TableOrder {
    partitions: BTreeMap<PartitionId, PartitionProgress>,
    /// `None` before the first change that has a rank.
    max_rank: Option<Rank>,
    by_position: PositionOrder,
    by_content: ContentOrder,
}

/// What to do with a change. Rows that must not be applied have been removed from it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Apply(Recency),
    /// The change begins a snapshot that replaces the table.
    TruncateAndApply,
    Skip,
}

/// How a change compares with all earlier messages of its table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recency {
    Newest,
    Older,
    Unknown,
}

/// What the table had before a change.
struct Precedents<'a> {
    /// In the change's own partition.
    partition: Option<&'a PartitionProgress>,
    has_other_partitions: bool,
    max_rank: Option<Rank>,
}

impl TableOrder {
    pub fn list_partitions(&self) -> impl Iterator<Item = (&PartitionId, &PartitionProgress)> {
        self.partitions.iter()
    }

    /// `None` before the first change that has a log position.
    pub fn get_producer(&self) -> Option<ProducerId> {
        self.by_position.get_producer()
    }

    pub fn has_snapshot(&self) -> bool {
        self.by_position.has_snapshot()
    }

    /// The highest rank of any change, truncate or drop.
    pub fn get_max_rank(&self) -> Rank {
        self.by_position.get_truncation_rank().max(self.max_rank.unwrap_or(0))
    }

    /// Skips the changes below `rank` from now on.
    pub fn discard_below(&mut self, rank: Rank) {
        self.by_position.discard_below(rank);
    }

    /// Whether the change's position contradicts earlier ones, as after a failover.
    pub fn is_other_log(&self, location: Location, change: &Change) -> bool {
        let partition = self.partitions.get(location.partition);
        let position = change.provenance.get_position();
        position.is_some_and(|position| self.by_position.is_other_log(change, position, partition))
    }

    /// The rank from which the windows must be rebuilt before `change` can be judged, if they must.
    pub fn find_missing_rank(&self, location: Location, change: &Change) -> Option<Rank> {
        let rank = change.get_rank()?;
        let max_rank = self.max_rank.filter(|max_rank| rank <= *max_rank)?;
        let is_missing = match &change.provenance {
            Provenance::Log(position) => {
                let partition = self.partitions.get(location.partition);
                rank < max_rank && self.by_position.needs_history(change, position, partition)
            }
            _ => !self.by_content.is_complete_from(rank),
        };
        is_missing.then_some(rank)
    }

    /// Empties the windows. Every earlier change from `rank` on must then be given to [`Self::restore`].
    pub fn reset_windows(&mut self, rank: Rank) {
        self.by_position.reset_window(rank);
        self.by_content.reset_windows(rank);
    }

    /// To be called after deserialization, since windows are not saved.
    pub fn mark_windows_incomplete(&mut self) {
        self.reset_windows(self.max_rank.map_or(0, |rank| rank.saturating_add(1)));
    }

    /// To be called if the windows could not be rebuilt. Returns whether `change` can be judged without them.
    pub fn abandon_windows(&mut self, location: Location, change: &Change) -> bool {
        self.mark_windows_incomplete();
        self.by_position
            .trust_partitions_below(self.max_rank.unwrap_or_default());
        self.find_missing_rank(location, change).is_none()
    }

    /// The changes of one partition must come in their order.
    pub fn restore(&mut self, partition: &PartitionId, mut change: Change) {
        match change.provenance {
            Provenance::Log(position) => self.by_position.remove_superseded_rows(&mut change, &position),
            Provenance::Batch(stamp) => self.by_content.restore(&mut change, stamp, partition.index),
            Provenance::Reread | Provenance::Unknown => {}
        }
    }

    pub fn count_window_entries(&self) -> usize {
        self.by_position.count_entries() + self.by_content.count_entries()
    }

    pub fn evict_older_generation(&mut self) {
        self.by_position.evict_older_generation();
        self.by_content.evict_older_generation();
    }

    pub fn judge(
        &mut self,
        location: Location,
        change: &mut Change,
        settings: &KafkaSource,
    ) -> Result<Verdict, Conflict> {
        let partition = self.partitions.get(location.partition);
        let precedents = Precedents {
            partition,
            has_other_partitions: self.partitions.len() > usize::from(partition.is_some()),
            max_rank: self.max_rank,
        };
        let verdict = match change.provenance {
            Provenance::Log(position) => self.by_position.judge(change, &position, &precedents, settings)?,
            Provenance::Batch(stamp) => {
                self.by_content
                    .judge(change, stamp, location.partition.index, &precedents, settings)?
            }
            Provenance::Reread => {
                self.by_position.forget_keys(change);
                Verdict::Apply(Recency::Unknown)
            }
            Provenance::Unknown if !settings.accepts(Risk::Repeats) => return Err(Conflict::NoPosition),
            Provenance::Unknown if !precedents.has_other_partitions => Verdict::Apply(Recency::Newest),
            Provenance::Unknown if spans_keys(change) => return Err(Conflict::UnorderedPartitions),
            Provenance::Unknown => Verdict::Apply(Recency::Unknown),
        };
        let is_in_statement_topic = matches!((&change.action, change.provenance), (Action::Drop, Provenance::Log(_)));
        if !is_in_statement_topic {
            self.record(location, change);
        }
        let has_no_rows = matches!(&change.action, Action::Rows { rows, .. } if rows.is_empty());
        Ok(if has_no_rows { Verdict::Skip } else { verdict })
    }

    fn record(&mut self, location: Location, change: &Change) {
        if !self.partitions.contains_key(location.partition) {
            self.partitions
                .insert(location.partition.clone(), PartitionProgress::new(location.offset));
        }
        let Some((rank, progress)) = change.get_rank().zip(self.partitions.get_mut(location.partition)) else {
            return;
        };
        let transaction_id = match change.provenance {
            Provenance::Log(position) => match position.commit_accuracy {
                CommitAccuracy::PerTransaction { transaction_id } => Some(transaction_id),
                CommitAccuracy::Exact | CommitAccuracy::Estimated => None,
            },
            _ => None,
        };
        progress.record(location.offset, rank, transaction_id);
        self.max_rank = self.max_rank.max(Some(rank));
    }
}

/// Whether the change concerns a key other than the one that chose its partition.
fn spans_keys(change: &Change) -> bool {
    match &change.action {
        Action::Rows { shape, rows } => rows.iter().any(|row| {
            let images = row.before.as_ref().zip(row.after.as_ref());
            images.is_some_and(|(before, after)| before.hash_key(shape) != after.hash_key(shape))
        }),
        Action::Truncate | Action::Drop => true,
    }
}
