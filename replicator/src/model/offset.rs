//! A place in the log that may lie inside a transaction, so that a large one can be split over loads.

use std::collections::BTreeMap;

use crate::model::{Position, Span, TableName};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ChangeOffset {
    pub position: Position,
    /// The transaction after `position`, and how many of each table's changes in it are included.
    pub partial: Option<(Span, BTreeMap<TableName, u64>)>,
}

impl ChangeOffset {
    /// Whether the table's change number `ordinal` of `txn`, counted from one, is at or before this offset.
    #[inline]
    pub fn includes(&self, txn: Span, table: &TableName, ordinal: u64) -> bool {
        let counted = |(open, counts): &(Span, BTreeMap<_, _>)| *open == txn && counts.get(table) >= Some(&ordinal);
        self.position.contains(txn) || self.partial.as_ref().is_some_and(counted)
    }

    pub fn covers(&self, other: &Self) -> bool {
        let counted = |(txn, counts): &(Span, BTreeMap<_, _>)| counts.iter().all(|(t, n)| self.includes(*txn, t, *n));
        self.position.covers(&other.position) && other.partial.as_ref().is_none_or(counted)
    }

    pub fn merge(&mut self, other: &Self) {
        if !self.covers(other) {
            self.position.merge(&other.position);
            self.partial = other.partial.clone().or(self.partial.take());
        }
        self.partial.take_if(|(txn, _)| self.position.contains(*txn));
    }

    /// Every transaction that this offset touches.
    pub fn reach(&self) -> Position {
        self.position
            .spans()
            .iter()
            .copied()
            .chain(self.partial.iter().map(|(txn, _)| *txn))
            .collect()
    }
}

impl From<Position> for ChangeOffset {
    fn from(position: Position) -> Self {
        Self {
            position,
            partial: None,
        }
    }
}
