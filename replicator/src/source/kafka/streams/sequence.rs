//! When a stamped message may be applied.

use std::time::{Duration, Instant};

use super::StampedMessage;
use crate::source::kafka::change::Rank;
use crate::source::kafka::merge::Head;
use crate::source::kafka::state::SavedState;

/// A Kafka transaction becomes visible in each partition separately, and a failing broker can delay that.
const GAP_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a stream that is joined in mid-topic waits for an earlier message in another partition.
const JOIN_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    Next,
    Repeat,
    /// It begins its stream or a new epoch, unless another partition shows an earlier message within `delay`.
    First {
        delay: Duration,
    },
    /// The message before it has not been applied.
    AfterGap,
}

impl SavedState {
    pub fn find_turn(&self, message: &StampedMessage) -> Turn {
        let stamp = &message.stamp;
        let Some(stream) = self.streams.0.get(&stamp.stream) else {
            let is_settled = message.schema_header.is_some() || message.timestamp_ms < self.started_at_ms;
            return match stamp.sequence {
                1 => Turn::First { delay: Duration::ZERO },
                _ if !self.is_partial => Turn::AfterGap,
                _ if is_settled => Turn::First { delay: JOIN_DELAY },
                _ => Turn::First { delay: GAP_TIMEOUT },
            };
        };
        if (stamp.epoch, stamp.sequence) <= (stream.epoch, stream.last_sequence) {
            Turn::Repeat
        } else if stamp.epoch == stream.epoch && stamp.sequence == stream.last_sequence + 1 {
            Turn::Next
        } else if stamp.sequence == 1 {
            Turn::First { delay: Duration::ZERO }
        } else {
            Turn::AfterGap
        }
    }
}

impl Turn {
    pub fn build_head(self, message: &StampedMessage, received_at: Instant) -> Head {
        // The sequences of two streams cannot be compared, but one producer's timestamps can.
        let rank = Rank::from(message.timestamp_ms.cast_unsigned()) << 64 | Rank::from(message.stamp.sequence);
        let (rank, delay) = match self {
            Self::Next | Self::Repeat => (None, Duration::ZERO),
            Self::First { delay } => (Some(rank), delay),
            // Last, since the missing message may be behind the first one of another stream.
            Self::AfterGap => (Some(rank | 1 << (Rank::BITS - 1)), GAP_TIMEOUT),
        };
        Head::Message {
            rank,
            due_at: received_at + delay,
        }
    }
}
