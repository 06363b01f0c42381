//! Finds rows that were ever visible in a state they must not be in, even if the end state is right.
//!
//! In a generated table every write stamps the row's marker with its transaction's number, which rises for each key,
//! and a deleted key is never used again. So the states of one key, in the order they were visible, are enough.

use std::collections::HashMap;

use anyhow::Result;
use cdcbench_reports::history::{AnomalyKind, TableCheck};
use doris_sim::Control;

use crate::workload::Table;

/// The latest loads listed for a wrong row.
const MOST_LOADS: usize = 10;

/// What the target held for a key at one moment.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Seen {
    Version(u64),
    /// A row whose marker is NULL or no number.
    Unmarked,
    /// A load deleted the key.
    Deleted,
    /// A query did not find it, so it is deleted if it was ever there.
    Absent,
}

impl Seen {
    /// A row with this text in its marker column.
    pub fn row(marker: Option<&str>) -> Self {
        marker
            .and_then(Table::read_number)
            .map_or(Self::Unmarked, Self::Version)
    }
}

/// The furthest state that one key has been seen in.
#[derive(Clone, Copy, Debug, Default)]
pub enum KeyState {
    #[default]
    Unseen,
    At(u64),
    Deleted,
}

impl KeyState {
    /// Takes the key's next state. `committed` must be true for a transaction whose outcome is not yet known.
    pub fn see(&mut self, seen: Seen, committed: impl Fn(u64) -> bool) -> Option<(AnomalyKind, String)> {
        *self = match (*self, seen) {
            (Self::Unseen, Seen::Absent) => Self::Unseen,
            (_, Seen::Deleted | Seen::Absent) => Self::Deleted,
            (_, Seen::Unmarked) => return Some((AnomalyKind::NeverCommitted, "a row with no version".into())),
            (_, Seen::Version(new)) if !committed(new) => {
                return Some((
                    AnomalyKind::NeverCommitted,
                    format!("version {new}, which the source did not commit"),
                ));
            }
            (Self::Deleted, Seen::Version(new)) => {
                return Some((
                    AnomalyKind::Resurrected,
                    format!("version {new} after the row was deleted"),
                ));
            }
            (Self::At(old), Seen::Version(new)) if new < old => {
                return Some((AnomalyKind::WentBackwards, format!("version {new} after version {old}")));
            }
            (_, Seen::Version(new)) => Self::At(new),
        };
        None
    }
}

/// Fills in, for each example of a wrong row, the labels of the loads that touched its key.
pub async fn name_loads(sim: &Control, database: &str, table: &str, check: &mut TableCheck) -> Result<()> {
    if check.examples.is_empty() || check.key.is_empty() {
        return Ok(());
    }
    let mut loads: HashMap<_, Vec<String>> = check.examples.iter().map(|row| (row.key.clone(), Vec::new())).collect();
    let mut commits = sim.commits(database, table, &check.key).await?;
    while let Some(row) = commits.next().await? {
        if let Some(labels) = loads.get_mut(&format_key(&check.key, &row.values)) {
            labels.push(if row.deleted {
                format!("{} (delete)", row.label)
            } else {
                row.label.to_string()
            });
            labels.dedup();
            labels.drain(..labels.len().saturating_sub(MOST_LOADS));
        }
    }
    for row in &mut check.examples {
        row.loads = loads[&row.key].clone();
    }
    Ok(())
}

pub(super) fn format_key(columns: &[String], values: &[Option<String>]) -> String {
    let mut text = String::new();
    for (column, value) in columns.iter().zip(values) {
        let separator = if text.is_empty() { "" } else { ", " };
        text.extend([separator, column, "=", value.as_deref().unwrap_or("NULL")]);
    }
    text
}

#[cfg(test)]
mod tests {
    use AnomalyKind::{NeverCommitted, Resurrected, WentBackwards};
    use Seen::{Absent, Deleted, Unmarked, Version};

    use super::*;

    const ROLLED_BACK: u64 = 13;

    fn kinds(states: &[Seen]) -> Vec<AnomalyKind> {
        let mut key = KeyState::default();
        states
            .iter()
            .filter_map(|seen| Some(key.see(*seen, |number| number != ROLLED_BACK)?.0))
            .collect()
    }

    #[test]
    fn repeats_and_skipped_versions_are_no_anomaly() {
        assert_eq!(
            kinds(&[Absent, Version(1), Version(1), Version(5), Deleted, Deleted, Absent]),
            []
        );
    }

    #[test]
    fn each_anomaly_is_named_even_when_the_end_state_is_right() {
        assert_eq!(kinds(&[Version(5), Version(4), Version(6)]), [WentBackwards]);
        assert_eq!(kinds(&[Version(5), Absent, Version(5), Absent]), [Resurrected]);
        assert_eq!(kinds(&[Deleted, Version(5), Deleted]), [Resurrected]);
        assert_eq!(kinds(&[Version(5), Version(ROLLED_BACK), Version(6)]), [NeverCommitted]);
        assert_eq!(kinds(&[Unmarked, Version(1)]), [NeverCommitted]);
    }
}
