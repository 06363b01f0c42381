//! Places in a source's log.
//!
//! A position is the set of transactions before it, so it means the same on a promoted replica.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One numbered sequence of transactions, packed as the source likes: a MariaDB domain and server id, a MySQL
/// server UUID, or a constant for PostgreSQL's single log.
pub type Origin = u128;

/// The numbers `first..=last` of one origin. As the name of a transaction, `last` identifies it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Span {
    pub origin: Origin,
    pub first: u64,
    pub last: u64,
}

impl Span {
    /// `number` and all before it: a log sequence number, a MariaDB GTID, a file and offset.
    pub fn through(origin: Origin, number: u64) -> Self {
        Self {
            origin,
            first: 0,
            last: number,
        }
    }

    /// `number` alone, where earlier ones may still come: a MySQL GTID.
    pub fn one(origin: Origin, number: u64) -> Self {
        Self {
            origin,
            first: number,
            last: number,
        }
    }
}

/// A set of transactions, as sorted spans that neither overlap nor touch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position(Vec<Span>);

impl Position {
    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// The highest number held for `origin`.
    pub fn last(&self, origin: Origin) -> Option<u64> {
        self.0
            .iter()
            .rev()
            .find(|span| span.origin == origin)
            .map(|span| span.last)
    }

    #[inline]
    pub fn add(&mut self, span: Span) {
        match self.0.last_mut() {
            // The next transaction of a log, nearly always.
            Some(end)
                if end.origin == span.origin && (end.first..=end.last.saturating_add(1)).contains(&span.first) =>
            {
                end.last = end.last.max(span.last);
            }
            _ => self.insert(span),
        }
    }

    fn insert(&mut self, mut span: Span) {
        let start = self
            .0
            .partition_point(|s| (s.origin, s.last.saturating_add(1)) < (span.origin, span.first));
        let end = self
            .0
            .partition_point(|s| (s.origin, s.first) <= (span.origin, span.last.saturating_add(1)));
        if start >= end {
            return self.0.insert(start, span);
        }
        span.first = span.first.min(self.0[start].first);
        span.last = span.last.max(self.0[end - 1].last);
        self.0[start] = span;
        self.0.drain(start + 1..end);
    }

    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|span| self.add(*span));
    }

    pub fn contains(&self, span: Span) -> bool {
        self.0
            .iter()
            .any(|s| s.origin == span.origin && s.first <= span.first && span.last <= s.last)
    }

    /// Whether this is at or after `other`. Two positions can each lack something of the other.
    pub fn covers(&self, other: &Self) -> bool {
        other.0.iter().all(|span| self.contains(*span))
    }
}

impl FromIterator<Span> for Position {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Self {
        let mut position = Self::default();
        spans.into_iter().for_each(|span| position.add(span));
        position
    }
}

impl From<Span> for Position {
    fn from(span: Span) -> Self {
        Self(vec![span])
    }
}

/// Where a Kafka message is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MessageLocation {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

impl MessageLocation {
    /// `letter` must be an object.
    pub fn add_to_letter(self, letter: &mut serde_json::Value) {
        letter["topic"] = self.topic.into();
        letter["partition"] = self.partition.into();
        letter["offset"] = self.offset.into();
    }
}

impl fmt::Display for MessageLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "topic {}, partition {}, offset {}",
            self.topic, self.partition, self.offset
        )
    }
}

/// All that a source needs to resume between two transactions.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub position: Position,
    /// The source's own record as of `position`, such as its schemas. The source versions its format.
    pub state: Vec<u8>,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_position_holds_exactly_what_was_added(added in prop::collection::vec((0..3u128, 0..30u64, 0..4u64), 0..20)) {
            let position: Position = added.iter().map(|&(origin, first, n)| Span { origin, first, last: first + n }).collect();
            let model: BTreeSet<_> = added.iter().flat_map(|&(o, first, n)| (first..=first + n).map(move |i| (o, i))).collect();
            for (origin, number) in (0..3).flat_map(|origin| (0..40).map(move |number| (origin, number))) {
                prop_assert_eq!(position.contains(Span::one(origin, number)), model.contains(&(origin, number)));
            }
            prop_assert_eq!(position, model.iter().map(|&(origin, number)| Span::one(origin, number)).collect());
        }
    }

    #[test]
    fn a_gap_is_not_covered() {
        let gapped: Position = [Span::through(1, 4), Span::one(1, 6)].into_iter().collect();

        assert!(!gapped.covers(&Span::through(1, 6).into()));
        assert!(Position::from(Span::through(1, 6)).covers(&gapped));
    }
}
