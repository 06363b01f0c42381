//! Turns the rows that did not cancel into findings.

use std::borrow::Cow;
use std::io;

use super::bag::{Bag, Surplus};
use crate::Options;
use crate::layout::{HashedRow, Layout};
use crate::value::Explanation;

/// How many unpaired rows of a group are tried as a row's partner.
const SEARCH_WIDTH: usize = 256;

#[derive(Clone)]
pub(crate) struct Finding<'a> {
    pub(crate) source: Option<Cow<'a, [u8]>>,
    pub(crate) target: Option<Cow<'a, [u8]>>,
    /// A target row whose key is there already.
    pub(crate) repeats: bool,
    pub(crate) count: u64,
}

impl<'a> Finding<'a> {
    pub(crate) fn pair(source: &'a [u8], target: &'a [u8], count: u64) -> Self {
        Self {
            source: Some(source.into()),
            target: Some(target.into()),
            repeats: false,
            count,
        }
    }

    fn lone(Surplus { row, count }: Surplus<'a>, source_has_key: bool) -> Self {
        let (source, target) = if count > 0 {
            (Some(row.into()), None)
        } else {
            (None, Some(row.into()))
        };
        Self {
            source,
            target,
            repeats: count < 0 && source_has_key,
            count: count.unsigned_abs(),
        }
    }

    pub(crate) fn row(&self) -> &[u8] {
        self.source.as_deref().or(self.target.as_deref()).unwrap_or_default()
    }

    pub(crate) fn both(&self) -> Option<(&[u8], &[u8])> {
        self.source.as_deref().zip(self.target.as_deref())
    }

    /// Without a key, a further copy of a row may also be one that the source deleted.
    pub(crate) fn is_kept(&self, layout: &Layout) -> bool {
        let is_duplicate_key = self.repeats && layout.is_keyed();
        layout.keeps_deleted_rows && self.source.is_none() && !is_duplicate_key
    }

    pub(crate) fn fails(&self, layout: &Layout, options: &Options) -> bool {
        if self.is_kept(layout) {
            return false;
        }
        self.both().is_none_or(|(source, target)| {
            layout
                .disagreements(source, target)
                .any(|found| match found.explanation {
                    None => true,
                    Some(Explanation::Lossy(loss)) => !options.allows(loss),
                    Some(Explanation::Equal(_)) => false,
                })
        })
    }

    pub(crate) fn into_owned(self) -> Finding<'static> {
        let own = |row: Option<Cow<'_, [u8]>>| row.map(|row| Cow::Owned(row.into_owned()));
        Finding {
            source: own(self.source),
            target: own(self.target),
            repeats: self.repeats,
            count: self.count,
        }
    }
}

pub(crate) fn settle(
    bag: Bag,
    layout: &Layout,
    budget_bytes: usize,
    found: &mut dyn FnMut(Finding<'_>),
) -> io::Result<()> {
    if layout.is_keyed() {
        settle_keyed(bag, layout, found)
    } else {
        settle_keyless(bag, layout, budget_bytes, found)
    }
}

fn settle_keyed(bag: Bag, layout: &Layout, found: &mut dyn FnMut(Finding<'_>)) -> io::Result<()> {
    bag.settle(&mut |group| {
        for rows in group
            .rows
            .chunk_by_mut(|a, b| layout.identity(a.row) == layout.identity(b.row))
        {
            let source_has_key = group.had_match || rows.iter().any(|surplus| surplus.count > 0);
            if rows.len() > 2 {
                pair_up(rows, |source, target| is_explained(layout, source, target), found);
            }
            pair_up(rows, |_, _| true, found);
            report_unpaired(rows, source_has_key, found);
        }
        Ok(())
    })
}

/// Without a key, two rows are partners only if every difference between them has a name.
fn settle_keyless(
    bag: Bag,
    layout: &Layout,
    budget_bytes: usize,
    found: &mut dyn FnMut(Finding<'_>),
) -> io::Result<()> {
    let mut alike = Bag::new(budget_bytes / 2);
    let mut scratch = Vec::new();
    bag.settle(&mut |group| {
        for &surplus in group.rows.iter() {
            if surplus.count < 0 && group.had_match {
                found(Finding::lone(surplus, true));
            } else {
                alike.add(
                    HashedRow::new(surplus.row, layout.likeness_hash(surplus.row, &mut scratch)),
                    surplus.count,
                )?;
            }
        }
        Ok(())
    })?;
    alike.settle(&mut |group| {
        pair_up(group.rows, |source, target| is_explained(layout, source, target), found);
        report_unpaired(group.rows, false, found);
        Ok(())
    })
}

fn is_explained(layout: &Layout, source: &[u8], target: &[u8]) -> bool {
    layout
        .disagreements(source, target)
        .all(|found| found.explanation.is_some())
}

fn pair_up(rows: &mut [Surplus<'_>], fit: impl Fn(&[u8], &[u8]) -> bool, found: &mut dyn FnMut(Finding<'_>)) {
    if rows.len() < 2 {
        return;
    }
    let mut targets: std::collections::VecDeque<usize> = (0..rows.len()).filter(|&at| rows[at].count < 0).collect();
    for source in 0..rows.len() {
        while rows[source].count > 0 {
            let partner = targets
                .iter()
                .take(SEARCH_WIDTH)
                .position(|&target| fit(rows[source].row, rows[target].row));
            let Some(place) = partner else { break };
            let target = targets[place];
            let count = rows[source].count.min(-rows[target].count);
            found(Finding::pair(rows[source].row, rows[target].row, count.unsigned_abs()));
            rows[source].count -= count;
            rows[target].count += count;
            if rows[target].count == 0 {
                targets.remove(place);
            }
        }
    }
}

fn report_unpaired(rows: &[Surplus<'_>], source_has_key: bool, found: &mut dyn FnMut(Finding<'_>)) {
    for &surplus in rows.iter().filter(|surplus| surplus.count != 0) {
        found(Finding::lone(surplus, source_has_key));
    }
}
