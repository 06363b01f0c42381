//! Order by the position in the database's log, which Debezium puts in each message.

use serde::{Deserialize, Serialize};

use super::window::Window;
use super::{PartitionProgress, Precedents, Recency, Verdict};
use crate::config::{KafkaSource, SecondSnapshot};
use crate::source::kafka::change::{Action, Change, CommitAccuracy, Gtid, LogPosition, ProducerId, Rank, RowImage};
use crate::source::kafka::conflict::Conflict;

const MAX_SERVERS: usize = 16;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct PositionOrder {
    producer: Option<ProducerId>,
    /// The least recently added is first.
    servers: Vec<ServerProgress>,
    /// Of streamed changes. A snapshot's rows have the time of another clock.
    max_commit_ms: i64,
    min_streamed_commit: Option<u64>,
    max_streamed_commit: u64,
    snapshot_commit: Option<u64>,
    /// Changes below this rank were truncated.
    truncated_below: Rank,
    #[serde(skip)]
    window: Window<KeyVersion>,
    /// The window could not be rebuilt below this rank.
    #[serde(skip)]
    trusted_below: Rank,
}

/// The newest transaction of one server.
#[derive(Debug, Serialize, Deserialize)]
struct ServerProgress {
    server: u64,
    number: u64,
    commit: u64,
}

#[derive(Debug)]
struct KeyVersion {
    version: u64,
    content_hash: u64,
}

impl PositionOrder {
    pub fn get_producer(&self) -> Option<ProducerId> {
        self.producer
    }

    pub fn has_snapshot(&self) -> bool {
        self.snapshot_commit.is_some()
    }

    pub fn get_truncation_rank(&self) -> Rank {
        self.truncated_below
    }

    pub fn discard_below(&mut self, rank: Rank) {
        self.truncated_below = self.truncated_below.max(rank);
    }

    pub fn reset_window(&mut self, complete_from: Rank) {
        self.window = Window::new(complete_from);
    }

    pub fn count_entries(&self) -> usize {
        self.window.count_entries()
    }

    pub fn evict_older_generation(&mut self) {
        self.window.evict_older_generation();
    }

    /// For a change below the table's highest rank.
    pub fn needs_history(
        &self,
        change: &Change,
        position: &LogPosition,
        partition: Option<&PartitionProgress>,
    ) -> bool {
        let rank = position.get_rank();
        matches!(change.action, Action::Rows { .. })
            && !self.window.is_complete_from(rank)
            && rank >= self.truncated_below
            && !self.is_taken_for_repeat(position, partition)
            && !self.is_other_log(change, position, partition)
    }

    /// Whether the position contradicts earlier ones, as after a failover, and so cannot be compared with them.
    pub fn is_other_log(&self, change: &Change, position: &LogPosition, partition: Option<&PartitionProgress>) -> bool {
        if self.producer.is_some_and(|producer| producer != position.producer) {
            return true;
        }
        let seems_repeated = has_partition_passed(position, partition);
        if position.is_snapshot {
            return seems_repeated && self.snapshot_commit.is_none_or(|commit| commit != position.commit);
        }
        // After a snapshot that interrupts it, the stream goes on from before the snapshot's position.
        let seems_repeated = seems_repeated && position.commit < self.max_streamed_commit;
        if seems_repeated && change.commit_ms > self.max_commit_ms {
            return true;
        }
        let Some(gtid) = position.gtid else {
            return false;
        };
        match self.servers.iter().find(|known| known.server == gtid.server) {
            Some(known) if gtid.number > known.number => position.commit < known.commit,
            Some(known) if gtid.number < known.number => position.commit > known.commit,
            Some(_) => false,
            None => seems_repeated && !self.servers.is_empty(),
        }
    }

    pub fn judge(
        &mut self,
        change: &mut Change,
        position: &LogPosition,
        precedents: &Precedents,
        settings: &KafkaSource,
    ) -> Result<Verdict, Conflict> {
        let rank = position.get_rank();
        let is_newest = precedents.max_rank.is_none_or(|max_rank| rank >= max_rank);
        let replaces_table = self.is_second_snapshot(position) && should_replace(settings.second_snapshot)?;
        self.record(change, position);
        if rank < self.truncated_below {
            return Ok(Verdict::Skip);
        }
        if replaces_table {
            self.truncate_below(rank, is_newest)?;
            return Ok(Verdict::TruncateAndApply);
        }
        let Action::Rows { .. } = change.action else {
            self.truncate_below(rank.saturating_add(1), is_newest)?;
            return Ok(Verdict::Apply(Recency::Newest));
        };
        if self.is_taken_for_repeat(position, precedents.partition) {
            return Ok(Verdict::Skip);
        }
        self.remove_superseded_rows(change, position);
        Ok(Verdict::Apply(if is_newest { Recency::Newest } else { Recency::Older }))
    }

    /// Keeps the rows that are newer than their key's entry in the window, and enters them.
    pub fn remove_superseded_rows(&mut self, change: &mut Change, position: &LogPosition) {
        let Action::Rows { shape, rows } = &mut change.action else {
            return;
        };
        rows.retain(|row| {
            let key = row.get_newest_image().hash_key(shape);
            let is_next = self.window.get(key).is_none_or(|last| {
                // One log event can change a row twice. The later change starts from the earlier one's result.
                let continues = || RowImage::hash_content(row.before.as_ref()) == last.content_hash;
                position.version > last.version || position.version == last.version && continues()
            });
            // A snapshot has each key once, so its rows need no entries.
            if is_next && !position.is_snapshot {
                let entry = KeyVersion {
                    version: position.version,
                    content_hash: RowImage::hash_content(row.after.as_ref()),
                };
                self.window.insert(key, position.get_rank(), entry);
            }
            is_next
        });
    }

    /// For rows that are written with no position: any change of their keys that follows must be applied.
    pub fn forget_keys(&mut self, change: &Change) {
        if let Action::Rows { shape, rows } = &change.action {
            rows.iter()
                .for_each(|row| self.window.remove(row.get_newest_image().hash_key(shape)));
        }
    }

    /// From now on, takes the changes below `rank` for repeats if their partition has passed them.
    pub fn trust_partitions_below(&mut self, rank: Rank) {
        self.trusted_below = rank;
    }

    /// That its partition has passed a change is no proof by itself: the producer may have lost the change on its way
    /// to another partition, before the topic grew. So the window decides where it can.
    fn is_taken_for_repeat(&self, position: &LogPosition, partition: Option<&PartitionProgress>) -> bool {
        let rank = position.get_rank();
        let has_no_history = rank < self.trusted_below && !self.window.is_complete_from(rank);
        (position.is_snapshot || has_no_history) && has_partition_passed(position, partition)
    }

    fn is_second_snapshot(&self, position: &LogPosition) -> bool {
        let earlier_commit = self.snapshot_commit.or(self.min_streamed_commit);
        position.is_snapshot && earlier_commit.is_some_and(|commit| commit < position.commit)
    }

    fn truncate_below(&mut self, rank: Rank, is_newest: bool) -> Result<(), Conflict> {
        if !is_newest {
            return Err(Conflict::LateTruncate);
        }
        self.truncated_below = rank;
        Ok(())
    }

    fn record(&mut self, change: &Change, position: &LogPosition) {
        self.producer = Some(position.producer);
        if position.is_snapshot {
            self.snapshot_commit = self.snapshot_commit.max(Some(position.commit));
            return;
        }
        self.max_commit_ms = self.max_commit_ms.max(change.commit_ms);
        self.min_streamed_commit = Some(position.commit.min(self.min_streamed_commit.unwrap_or(u64::MAX)));
        self.max_streamed_commit = self.max_streamed_commit.max(position.commit);
        if let Some(gtid) = position.gtid {
            self.record_transaction(gtid, position.commit);
        }
    }

    fn record_transaction(&mut self, gtid: Gtid, commit: u64) {
        let newest = ServerProgress {
            server: gtid.server,
            number: gtid.number,
            commit,
        };
        match self.servers.iter_mut().find(|known| known.server == gtid.server) {
            Some(known) if known.commit < commit => *known = newest,
            Some(_) => {}
            None => {
                self.servers.drain(..self.servers.len().saturating_sub(MAX_SERVERS - 1));
                self.servers.push(newest);
            }
        }
    }
}

/// Whether the partition has had a later transaction. A producer fills a partition in order, so it is sending changes again.
fn has_partition_passed(position: &LogPosition, partition: Option<&PartitionProgress>) -> bool {
    let Some(partition) = partition else {
        return false;
    };
    let is_comparable = match position.commit_accuracy {
        CommitAccuracy::Exact => true,
        CommitAccuracy::PerTransaction { transaction_id } => partition.last_transaction_id != Some(transaction_id),
        CommitAccuracy::Estimated => false,
    };
    is_comparable && Rank::from(position.commit) < partition.max_rank >> u64::BITS
}

fn should_replace(policy: SecondSnapshot) -> Result<bool, Conflict> {
    match policy {
        SecondSnapshot::Stop => Err(Conflict::SecondSnapshot),
        SecondSnapshot::Upsert => Ok(false),
        SecondSnapshot::Replace => Ok(true),
    }
}
