//! How far the copy of a whole table has got. This is what is saved, so that it resumes.

use crate::source::{Bound, Selection};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SnapshotProgress {
    /// `None` until the source has split the table. A range that has been read to its end is `None`.
    pub(crate) ranges: Option<Vec<Option<KeyRange>>>,
    /// Doris may hold rows that the source does not.
    pub(crate) sweeps: bool,
    /// Rows changed unseen while this pass was under way, so another follows it.
    pub(crate) repeats: bool,
    /// Nothing is read until an orphan check has found no row in Doris that the source lacks.
    pub(crate) awaits_orphan_check: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KeyRange {
    pub after: Option<Bound>,
    pub through: Option<Bound>,
}

impl SnapshotProgress {
    /// Only adds the source's rows.
    pub fn copying() -> Self {
        Self {
            ranges: None,
            sweeps: false,
            repeats: false,
            awaits_orphan_check: false,
        }
    }

    /// Also deletes the rows that the source lacks.
    pub fn sweeping() -> Self {
        Self {
            sweeps: true,
            ..Self::copying()
        }
    }

    /// The first copy into a table that someone else has filled.
    pub fn after_orphan_check() -> Self {
        Self {
            awaits_orphan_check: true,
            ..Self::copying()
        }
    }

    pub(super) fn is_split(&self) -> bool {
        self.ranges.is_some()
    }

    pub(super) fn split(&mut self, bounds: Vec<Bound>) {
        let edges: Vec<_> = [None]
            .into_iter()
            .chain(bounds.into_iter().map(Some))
            .chain([None])
            .collect();
        let range = |pair: &[Option<Bound>]| {
            Some(KeyRange {
                after: pair[0].clone(),
                through: pair[1].clone(),
            })
        };
        self.ranges = Some(edges.windows(2).map(range).collect());
    }

    /// The first unfinished range that `is_free`.
    pub(super) fn next(&self, is_free: impl Fn(usize) -> bool) -> Option<(usize, Selection)> {
        self.ranges
            .iter()
            .flatten()
            .enumerate()
            .filter(|(index, _)| is_free(*index))
            .find_map(|(index, range)| {
                let KeyRange { after, through } = range.clone()?;
                Some((index, Selection::Range { after, through }))
            })
    }

    pub(super) fn advance(&mut self, index: usize, more: Option<Bound>) {
        if let Some(ranges) = &mut self.ranges {
            ranges[index] = ranges[index].take().zip(more).map(|(range, after)| KeyRange {
                after: Some(after),
                ..range
            });
        }
    }

    pub(super) fn is_read(&self) -> bool {
        self.ranges
            .as_ref()
            .is_some_and(|ranges| ranges.iter().all(Option::is_none))
    }
}
