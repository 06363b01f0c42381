//! The ways in which the copier can write the table `orders`.

use std::time::Duration;

use serde::Deserialize;

use super::copier::{Change, Row, Table};

/// Indexes of columns of the `orders` preset.
const VERSION: usize = 2;
const AMOUNT: usize = 3;
const NOTE: usize = 5;
const CREATE_TIME: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Behavior {
    // Right.
    Plain,
    PollsSlowly,
    PollsByUpdateTime,
    WritesRowByRow,
    WritesTwice,
    RewritesEveryRow,
    SwapsInFullCopy,
    // Leaves wrong rows.
    LosesSnapshotRow,
    LosesInserts,
    LosesUpdates,
    LosesDeletes,
    IgnoresUpdatesToNull,
    SkipsTable,
    SkipsColumn,
    DuplicatesRows,
    TurnsEmptyIntoNull,
    ReplacesNonAscii,
    TruncatesText,
    DropsSigns,
    DropsFractionalSeconds,
    Stalls,
    // Shows a wrong state, and then corrects it.
    ReordersUpdates,
    ReplaysDeletedRows,
    DeletesAndCopies,
    TruncatesAndCopies,
    DropsAndCopies,
    SwapsInPartialCopy,
    InventsVersions,
    InventsVersionsAndTruncates,
    ZeroesAmounts,
}

impl Behavior {
    pub fn get_extra_delay(self) -> Duration {
        if self == Self::PollsSlowly {
            Duration::from_millis(1500)
        } else {
            Duration::ZERO
        }
    }

    /// `table` already has the rows after `changes`.
    pub fn build_statements(self, table: &Table, mut changes: Vec<Change>) -> Vec<String> {
        let is_snapshot = table.batch_count == 0;
        changes.retain(|change| !self.loses_change(change, is_snapshot));
        for row in changes.iter_mut().filter_map(|change| change.after.as_mut()) {
            self.corrupt_row(row);
        }
        if is_snapshot {
            self.build_snapshot(table, changes)
        } else {
            self.build_batch(table, &changes)
        }
    }

    fn loses_change(self, change: &Change, is_snapshot: bool) -> bool {
        match (self, &change.before, &change.after) {
            (Self::LosesSnapshotRow, ..) => change.key == "7",
            (Self::LosesInserts, None, _) | (Self::Stalls, ..) => !is_snapshot,
            (Self::LosesUpdates, Some(_), Some(_)) | (Self::LosesDeletes, _, None) => true,
            (Self::IgnoresUpdatesToNull, Some(before), Some(after)) => before
                .iter()
                .zip(after)
                .any(|(old, new)| old.is_some() && new.is_none()),
            _ => false,
        }
    }

    fn corrupt_row(self, row: &mut Row) {
        let (index, corrupt_value): (_, fn(&str) -> Option<String>) = match self {
            Self::TurnsEmptyIntoNull => (NOTE, |text| (!text.is_empty()).then(|| text.into())),
            Self::ReplacesNonAscii => (NOTE, |text| Some(text.replace(|c: char| !c.is_ascii(), "?"))),
            Self::TruncatesText => (NOTE, |text| Some(text.chars().take(10).collect())),
            Self::DropsSigns => (AMOUNT, |text| Some(text.replace('-', ""))),
            Self::DropsFractionalSeconds => (CREATE_TIME, |text| text.split('.').next().map(String::from)),
            _ => return,
        };
        row[index] = row[index].as_deref().and_then(corrupt_value);
    }

    fn build_snapshot(self, table: &Table, mut changes: Vec<Change>) -> Vec<String> {
        let mut table = table.clone();
        let mut key_model = "UNIQUE";
        match self {
            Self::SkipsTable => return Vec::new(),
            Self::SkipsColumn => {
                table.columns.truncate(CREATE_TIME);
                changes
                    .iter_mut()
                    .filter_map(|change| change.after.as_mut())
                    .for_each(|row| row.truncate(CREATE_TIME));
            }
            Self::DuplicatesRows => {
                key_model = "DUPLICATE";
                changes.push(changes[0].clone());
            }
            _ => {}
        }
        [vec![table.build_create(key_model)], table.build_writes(&changes)].concat()
    }

    fn build_batch(self, table: &Table, changes: &[Change]) -> Vec<String> {
        let writes = table.build_writes(changes);
        let full_copy = Vec::from_iter(table.build_insert(table.rows.values()));
        let insert_old_rows = |is_delete: bool| {
            let selected = changes.iter().filter(|change| change.after.is_none() == is_delete);
            Vec::from_iter(table.build_insert(selected.filter_map(|change| change.before.as_ref())))
        };
        let damage = self.build_damage(table);
        match self {
            Self::WritesRowByRow => changes
                .chunks(1)
                .flat_map(|change| table.build_writes(change))
                .collect(),
            Self::WritesTwice => [writes.clone(), writes].concat(),
            Self::RewritesEveryRow => [writes, full_copy].concat(),
            Self::SwapsInFullCopy => build_swap(table, table.rows.len()),
            Self::ReordersUpdates => [writes.clone(), insert_old_rows(false), writes].concat(),
            Self::ReplaysDeletedRows => [writes.clone(), insert_old_rows(true), writes].concat(),
            _ if table.batch_count == 1 && !damage.is_empty() => [damage, writes, full_copy].concat(),
            _ => writes,
        }
    }

    /// What it does to the whole table once, before it copies every row again.
    fn build_damage(self, table: &Table) -> Vec<String> {
        let set_column =
            |index: usize, value: u64| format!("UPDATE orders SET {} = {value} WHERE id > 0", table.columns[index].0);
        let truncate = "TRUNCATE TABLE orders".to_owned();
        match self {
            Self::DeletesAndCopies => vec!["DELETE FROM orders WHERE id < 100".into()],
            Self::TruncatesAndCopies => vec![truncate],
            Self::DropsAndCopies => vec!["DROP TABLE orders".into(), table.build_create("UNIQUE")],
            Self::SwapsInPartialCopy => build_swap(table, table.rows.len() / 2),
            Self::InventsVersions => vec![set_column(VERSION, 999_999_999)],
            Self::InventsVersionsAndTruncates => vec![set_column(VERSION, 999_999_999), truncate],
            Self::ZeroesAmounts => vec![set_column(AMOUNT, 0)],
            _ => Vec::new(),
        }
    }
}

/// Replaces the table atomically by a new one with the first `row_count` rows.
fn build_swap(table: &Table, row_count: usize) -> Vec<String> {
    let staging = Table {
        name: "orders_staging".into(),
        ..table.clone()
    };
    let mut statements = vec![staging.build_create("UNIQUE")];
    statements.extend(staging.build_insert(table.rows.values().take(row_count)));
    statements.push("ALTER TABLE orders REPLACE WITH TABLE orders_staging PROPERTIES ('swap' = 'false')".into());
    statements
}
