//! Which partition of a topic goes next. No I/O.
//!
//! Partitions are merged by rank, so that a backlog is applied in the database's order. That keeps the windows small,
//! and puts a truncate between the rows of other partitions. It is not what keeps a row from going back: a producer
//! can always deliver to one partition later than to another.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::change::Rank;
use super::location::PartitionId;
use crate::model::Position;

/// How long a message waits for an older one to reach a partition that is at its end.
pub const HOLD_BACK: Duration = Duration::from_millis(20);

/// What a partition can offer now.
#[derive(Debug, Clone, Copy)]
pub enum Head {
    Message {
        /// `None` for a message that needs no order.
        rank: Option<Rank>,
        /// When it may go ahead of partitions that are at their end.
        due_at: Instant,
    },
    /// It has messages that have not been fetched yet.
    Fetching,
    AtEnd,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Choice {
    Take(usize),
    WaitUntil(Instant),
    WaitForMessages,
    /// Another topic has, or may have, a message that must go first.
    WaitForOtherTopic,
}

pub fn choose_partition(heads: impl Iterator<Item = Head>, now: Instant) -> Choice {
    let mut lowest: Option<(Rank, usize, Instant)> = None;
    let mut is_any_fetching = false;
    let mut is_any_at_end = false;
    for (index, head) in heads.enumerate() {
        match head {
            Head::Message { rank: None, .. } => return Choice::Take(index),
            Head::Message {
                rank: Some(rank),
                due_at,
            } => {
                if lowest.is_none_or(|(lowest_rank, ..)| rank < lowest_rank) {
                    lowest = Some((rank, index, due_at));
                }
            }
            Head::Fetching => is_any_fetching = true,
            Head::AtEnd => is_any_at_end = true,
        }
    }
    match lowest {
        None => Choice::WaitForMessages,
        Some(_) if is_any_fetching => Choice::WaitForMessages,
        Some((_, _, due_at)) if is_any_at_end && now < due_at => Choice::WaitUntil(due_at),
        Some((_, index, _)) => Choice::Take(index),
    }
}

/// The positions up to which an earlier session loaded some table.
///
/// The runtime skips what such a position holds. That is right only if all of it is replayed before anything else,
/// as it was applied, and partitions interleave differently each time. So the replay passes each position in turn.
#[derive(Debug, Default)]
pub struct ReplayBarriers(VecDeque<Position>);

impl ReplayBarriers {
    /// `positions` are points of one history, so each holds the ones before it.
    pub fn new(mut positions: Vec<Position>) -> Self {
        positions.sort_by_key(|position| position.spans().iter().map(|span| u128::from(span.last)).sum::<u128>());
        positions.dedup();
        Self(positions.into())
    }

    /// The offset at which the partition must wait for the current barrier.
    pub fn get_limit(&self, partition: &PartitionId) -> i64 {
        self.0
            .front()
            .map_or(i64::MAX, |barrier| partition.get_next_offset(barrier))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn pass(&mut self) {
        self.0.pop_front();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_rank_goes_first_once_no_partition_can_have_a_lower_one() {
        let now = Instant::now();
        let due_at = now + HOLD_BACK;
        let message = |rank| Head::Message { rank, due_at };
        let choose = |heads: [Head; 2], now| choose_partition(heads.into_iter(), now);

        assert_eq!(choose([message(Some(2)), message(Some(1))], now), Choice::Take(1));
        assert_eq!(
            choose([message(Some(2)), Head::Fetching], due_at),
            Choice::WaitForMessages
        );
        assert_eq!(choose([message(Some(2)), Head::AtEnd], now), Choice::WaitUntil(due_at));
        assert_eq!(choose([message(Some(2)), Head::AtEnd], due_at), Choice::Take(0));
        assert_eq!(choose([Head::Fetching, message(None)], now), Choice::Take(1));
    }

    #[test]
    fn barriers_are_passed_from_the_oldest() {
        let partitions = [0, 1].map(|index| PartitionId::new("topic", index));
        let newer = Position::from_iter([partitions[0].build_span_before(5), partitions[1].build_span_before(2)]);
        let mut barriers = ReplayBarriers::new(vec![newer, partitions[0].build_span_before(3).into()]);

        for expected in [[3, 0], [5, 2], [i64::MAX; 2]] {
            assert_eq!(
                partitions.each_ref().map(|partition| barriers.get_limit(partition)),
                expected
            );
            barriers.pass();
        }
    }
}
