//! Rebuilds a table's windows from the messages that were already applied.

use std::ops::{ControlFlow, Range};

use super::change::{Decoded, Rank};
use super::conflict::Conflict;
use super::location::PartitionId;
use super::order::{PartitionProgress, TableOrder};
use crate::model::{Result, TableName};

/// About 100 MiB.
const MAX_WINDOW_ENTRIES: usize = 1_500_000;
const FIRST_SCAN_LENGTH: i64 = 64;
const SCAN_GROWTH_FACTOR: i64 = 8;

/// Random access to a topic.
pub trait History: Send {
    /// Visits the messages at `offsets`, and returns where the partition begins. Unreadable messages are left out.
    fn scan(
        &mut self,
        partition: &PartitionId,
        offsets: Range<i64>,
        visit: &mut (dyn FnMut(Decoded) -> ControlFlow<()> + Send),
    ) -> impl Future<Output = Result<i64>> + Send;
}

/// Makes the windows complete from `rank` on.
pub async fn rebuild_windows(
    history: &mut impl History,
    table: &TableName,
    order: &mut TableOrder,
    rank: Rank,
) -> Result<Result<(), Conflict>> {
    let relevant = order
        .list_partitions()
        .filter(|(_, progress)| progress.max_rank >= rank);
    let partitions = Vec::from_iter(relevant.map(|(partition, progress)| (partition.clone(), progress.clone())));
    order.reset_windows(rank);
    for (partition, progress) in partitions {
        let Some(start) = find_scan_start(history, table, &partition, &progress, rank).await? else {
            let reason = format!("retention has removed the messages of {partition} that it must be compared with");
            return Ok(Err(Conflict::HistoryUnavailable(reason)));
        };
        let mut restore = |message: Decoded| {
            if let Some(change) = message
                .into_change_of(table)
                .filter(|change| change.get_rank() >= Some(rank))
            {
                order.restore(&partition, change);
            }
            if order.count_window_entries() > MAX_WINDOW_ENTRIES {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        };
        history
            .scan(&partition, start..progress.offsets.end, &mut restore)
            .await?;
        if order.count_window_entries() > MAX_WINDOW_ENTRIES {
            let reason = format!("those are of more than {MAX_WINDOW_ENTRIES} keys");
            return Ok(Err(Conflict::HistoryUnavailable(reason)));
        }
    }
    Ok(Ok(()))
}

/// An offset that no change of the table from `rank` on precedes. `None` if retention has removed such a change.
async fn find_scan_start(
    history: &mut impl History,
    table: &TableName,
    partition: &PartitionId,
    progress: &PartitionProgress,
    rank: Rank,
) -> Result<Option<i64>> {
    let ordered_end = progress.find_ordered_end(rank);
    let mut length = FIRST_SCAN_LENGTH;
    loop {
        let start = ordered_end.saturating_sub(length).max(progress.offsets.start);
        let mut first_rank = None;
        let mut find_first_rank = |message: Decoded| {
            first_rank = message.into_change_of(table).and_then(|change| change.get_rank());
            first_rank.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        };
        let first_offset = history
            .scan(partition, start..ordered_end, &mut find_first_rank)
            .await?;
        if first_rank.is_some_and(|first_rank| first_rank < rank) {
            return Ok(Some(start));
        }
        if start < first_offset {
            return Ok(None);
        }
        if start == progress.offsets.start {
            return Ok(Some(start));
        }
        length = length.saturating_mul(SCAN_GROWTH_FACTOR);
    }
}
