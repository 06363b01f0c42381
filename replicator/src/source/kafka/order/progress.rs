//! How far one table's changes have come in one partition.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::source::kafka::change::Rank;

const MAX_REGRESSIONS: usize = 8;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PartitionProgress {
    /// From the table's first message to after its last.
    pub offsets: Range<i64>,
    pub max_rank: Rank,
    /// The transaction of `max_rank`, if its messages name one.
    pub last_transaction_id: Option<u64>,
    /// Oldest first.
    regressions: Vec<Regression>,
}

/// From `offset` on, some messages have a rank below `max_rank`, which an earlier message has.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
struct Regression {
    offset: i64,
    max_rank: Rank,
}

impl PartitionProgress {
    pub fn new(first_offset: i64) -> Self {
        Self {
            offsets: first_offset..first_offset,
            max_rank: 0,
            last_transaction_id: None,
            regressions: Vec::new(),
        }
    }

    pub fn record(&mut self, offset: i64, rank: Rank, transaction_id: Option<u64>) {
        self.offsets.end = offset + 1;
        if rank >= self.max_rank {
            self.max_rank = rank;
            self.last_transaction_id = transaction_id;
            return;
        }
        if self
            .regressions
            .last()
            .is_some_and(|last| last.max_rank == self.max_rank)
        {
            return;
        }
        if self.regressions.len() == MAX_REGRESSIONS {
            // The merged record only makes a scan start earlier.
            self.regressions[1].offset = self.regressions[0].offset;
            self.regressions.remove(0);
        }
        self.regressions.push(Regression {
            offset,
            max_rank: self.max_rank,
        });
    }

    /// Below this offset, a message with a rank under `rank` proves that no earlier one has `rank` or more.
    pub fn find_ordered_end(&self, rank: Rank) -> i64 {
        let first_relevant = self.regressions.iter().find(|regression| regression.max_rank >= rank);
        first_relevant.map_or(self.offsets.end, |regression| regression.offset)
    }
}
