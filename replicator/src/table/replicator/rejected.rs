//! Rows with a value that Doris cannot hold or that a transform cannot compute.
//!
//! With a dead-letter file, such a row is written there. Without one, a row that was read from its table is a stop.
//! A row from the log may have been corrected or deleted since, so its key is first read from the source. Until that
//! read is resolved, the change does not count as applied, so a stop leaves it to be replayed under new settings.

use std::collections::VecDeque;
use std::sync::Arc;

use hashbrown::HashMap;

use super::{Output, TableReplicator};
use crate::model::TransactionBoundary;
use crate::model::{CauseKind, Cell, Error, KeyId, MessageLocation, Result, Row, Rows, TableSchema};
use crate::sink::changelog::RowCause;
use crate::sink::{self, UnsupportedValue};
use crate::table::Cursor;
use crate::transform::{Event, Fault, Scratch};

const DEAD_LETTER_REMEDIATION: &str = "name a `sink.dead-letter-file` for such rows";

/// Where a version of a row comes from.
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// A read of the table, so the source holds this version.
    Read,
    /// The new image of a change, which a later change may supersede.
    Log(Event),
    /// The old image that a soft delete writes, which nothing at the source can correct.
    SoftDelete,
}

impl Origin {
    #[inline]
    pub fn get_cause(self) -> RowCause {
        match self {
            Self::Read => RowCause::Read,
            Self::Log(_) | Self::SoftDelete => RowCause::Log,
        }
    }
}

/// Why a version of a row cannot be written.
pub(super) struct RowRejection {
    column: String,
    /// May quote the value, so it stays out of warnings.
    reason: String,
    is_in_key: bool,
    /// Changes to the pipeline file or to Doris that let this version pass.
    remediations: Vec<String>,
}

impl RowRejection {
    pub fn from_fault(fault: Fault) -> Self {
        let remediations = vec!["change the transform rule".to_owned()];
        Self {
            column: fault.column,
            reason: fault.reason,
            is_in_key: false,
            remediations,
        }
    }
}

/// A row from the log whose key is still to be read from the source.
struct RejectedRow {
    /// The source's cells.
    cells: Rows,
    /// Its key in Doris, if that can be computed.
    target_key: Option<KeyId>,
    event: Event,
    rejection: RowRejection,
}

/// What the source holds under the key of a [`RejectedRow`].
enum CurrentVersion {
    /// A version that Doris can hold, with its key there.
    Accepted(KeyId),
    Rejected(RowRejection),
    /// No row, or one that the filter excludes.
    Missing,
    Unknown,
}

#[derive(Default)]
pub(super) struct RejectedRows {
    unresolved: VecDeque<RejectedRow>,
    /// While rows are being resolved: how many of the open transaction's changes came before the first of them.
    pub applied_changes: Option<u64>,
    /// The batch in which a repair was last requested. Its scan starts after the batch, so it covers all of it.
    repair_boundary: Option<Arc<TransactionBoundary>>,
    /// How many rows were set aside or skipped, by column.
    counts: HashMap<String, u64>,
}

impl RejectedRows {
    /// Keeps loads from passing change number `applied_changes` until the rejected rows, if any, are resolved.
    pub fn hold_at(&mut self, applied_changes: u64) {
        if !self.unresolved.is_empty() {
            self.applied_changes = Some(
                self.applied_changes
                    .map_or(applied_changes, |held| held.min(applied_changes)),
            );
        }
    }

    /// Counts a row, and returns the count if it is due to be logged: at 1, 10, 100 and so on.
    fn count_row(&mut self, column: &str) -> Option<u64> {
        let count = self.counts.entry_ref(column).or_default();
        *count += 1;
        (*count == 10u64.pow(count.ilog10())).then_some(*count)
    }
}

impl TableReplicator {
    /// `unsupported` refers to a column of the schema as Doris sees it.
    #[cold]
    pub(super) fn describe_unsupported_value(
        &self,
        schema: &TableSchema,
        unsupported: UnsupportedValue,
    ) -> RowRejection {
        let column = schema.columns[unsupported.column].name.clone();
        let is_in_key = schema.key.contains(&unsupported.column);
        let is_locator = self
            .transform()
            .is_some_and(|mapping| mapping.locator.contains(&unsupported.column));
        let mut remediations = Vec::from_iter(unsupported.remediation);
        if unsupported.is_optional && !is_in_key && !is_locator {
            remediations.push(format!("leave column {column} out with a transform's `projection`"));
        }
        RowRejection {
            column,
            reason: unsupported.reason,
            is_in_key,
            remediations,
        }
    }

    /// Appends a row with the columns of `schema` to the dead letters.
    #[cold]
    pub(super) fn write_dead_letter(
        &mut self,
        schema: &TableSchema,
        cells: &[Cell],
        rejection: &RowRejection,
        out: &mut Output,
    ) {
        let RowRejection { column, reason, .. } = rejection;
        let names = schema.columns.iter().map(|column| column.name.clone());
        let row: serde_json::Map<_, _> = names.zip(cells.iter().map(convert_to_json)).collect();
        let table = self.table.to_string();
        let mut letter =
            serde_json::json!({ "format": 1, "table": table, "column": column, "reason": reason, "row": row });
        if let Some(location) = out.context.locate(out.cursor.txn()) {
            location.add_to_letter(&mut letter);
        }
        out.context.store.stage_dead_letter(letter);
        out.status.dead_letters.inc();
        if let Some(count) = self.rejected.count_row(column) {
            tracing::warn!(
                "table {table}: a row was set aside in the dead-letter file because of column {column} ({count} so far)"
            );
        }
    }

    /// Handles a rejection when there is no dead-letter file. `cells` are the source's.
    #[cold]
    pub(super) fn reject(
        &mut self,
        cells: &[Cell],
        target_key: Option<KeyId>,
        rejection: RowRejection,
        origin: Origin,
        cursor: &Cursor,
    ) -> Result<()> {
        match origin {
            Origin::Read if rejection.is_in_key && self.soft_deletes() => {
                Err(self.build_history_error(cells, &rejection))
            }
            Origin::Read => Err(self.build_current_row_error(cells, &rejection)),
            Origin::SoftDelete => Err(self.build_history_error(cells, &rejection)),
            Origin::Log(event) => {
                let mut row = RejectedRow {
                    cells: Rows::default(),
                    target_key,
                    event,
                    rejection,
                };
                row.cells.push_cells(cells.iter().copied());
                self.rejected.unresolved.push_back(row);
                self.rejected.hold_at(self.applied_changes(cursor));
                Ok(())
            }
        }
    }

    /// If so, each must be passed to [`resolve_rejected_row`](Self::resolve_rejected_row) before the next change.
    #[inline]
    pub fn has_rejected_rows(&self) -> bool {
        !self.rejected.unresolved.is_empty()
    }

    /// The source key of the next rejected row. `None` if reading it would decide nothing.
    pub fn get_rejected_key(&self, cursor: &Cursor) -> Option<Rows> {
        let source = self.source()?;
        let cells = self.rejected.unresolved.front()?.get_cells();
        if KeyId::of(source, &cells, 0).is_none() || self.is_repair_scheduled(cursor) {
            return None;
        }
        let mut key = Rows::default();
        key.push_cells(source.key.iter().map(|&index| cells[index]));
        Some(key)
    }

    /// Skips the next rejected row if it is superseded, and otherwise stops. `current_rows` is what the source
    /// returned for its key, or `None` if it was not read. The table replicator may want a repair afterwards.
    pub fn resolve_rejected_row(&mut self, current_rows: Option<&Rows>, out: &Output) -> Result<()> {
        let source = self.source().expect("a table with rejected rows has a schema").clone();
        let rejected = self
            .rejected
            .unresolved
            .pop_front()
            .expect("has_rejected_rows was checked");
        let cells = rejected.get_cells();
        let current = current_rows.map_or(CurrentVersion::Unknown, |rows| {
            self.find_current_version(&source, &rejected, rows)
        });
        let keeps_history =
            !out.rules.applies_deletes || self.transform().is_some_and(|mapping| mapping.filters_on_event());
        match current {
            // To correct a key is to delete the row under the old one, which would then be history.
            CurrentVersion::Rejected(rejection) if rejection.is_in_key && (keeps_history || self.soft_deletes()) => {
                return Err(self.build_history_error(&cells, &rejection));
            }
            CurrentVersion::Rejected(rejection) => return Err(self.build_current_row_error(&cells, &rejection)),
            CurrentVersion::Accepted(key) if rejected.target_key.is_none_or(|rejected_key| rejected_key == key) => {}
            _ if keeps_history => return Err(self.build_history_error(&cells, &rejected.rejection)),
            CurrentVersion::Accepted(_) | CurrentVersion::Missing => {}
            CurrentVersion::Unknown => self.request_repair(out.cursor),
        }
        // The change that superseded it may have no row event, as in a cascade.
        if !self.is_repair_scheduled(out.cursor) {
            self.reread_new(&source, &cells, out);
        }
        let column = &rejected.rejection.column;
        if let Some(count) = self.rejected.count_row(column) {
            tracing::warn!(
                "table {}: a logged version of a row was skipped because of column {column}, and the row is read from \
                 the source instead ({count} so far)",
                self.table
            );
        }
        Ok(())
    }

    /// The stop for the next rejected row, where the source cannot say whether it has been superseded.
    pub fn describe_rejected_row(&self, location: Option<MessageLocation>) -> Error {
        let rejected = self.rejected.unresolved.front().expect("has_rejected_rows was checked");
        let mut cause = self.describe_rejection(&rejected.get_cells(), &rejected.rejection);
        cause.extend(location.map(|location| format!(", in the message at {location}")));
        Error::table(
            &self.table,
            CauseKind::UnsupportedValue,
            cause,
            join_remediations(&rejected.rejection.remediations),
        )
    }

    /// Lets loads pass the resolved rows. A repair that they requested must have been staged.
    pub fn release_rejected_rows(&mut self) {
        self.rejected.applied_changes = None;
    }

    fn soft_deletes(&self) -> bool {
        self.transform().is_some_and(|mapping| mapping.soft_delete)
    }

    fn request_repair(&mut self, cursor: &Cursor) {
        if !self.is_repair_scheduled(cursor) {
            self.needs_repair = true;
            self.rejected.repair_boundary = Some(cursor.boundary().clone());
        }
    }

    fn is_repair_scheduled(&self, cursor: &Cursor) -> bool {
        let is_same_batch = self
            .rejected
            .repair_boundary
            .as_ref()
            .is_some_and(|boundary| Arc::ptr_eq(boundary, cursor.boundary()));
        is_same_batch && (self.needs_repair || self.planner.is_copying())
    }

    fn find_current_version(&self, source: &TableSchema, rejected: &RejectedRow, rows: &Rows) -> CurrentVersion {
        let rejected_cells = rejected.get_cells();
        let source_key = KeyId::of(source, &rejected_cells, 0);
        for cells in rows.iter().map(|row| Vec::from_iter(row.cells())) {
            if cells.len() != source.columns.len() {
                return CurrentVersion::Unknown;
            }
            if KeyId::of(source, &cells, 0) == source_key {
                return self.classify_version(source, &cells, rejected.event);
            }
        }
        if is_key_well_formed(source, &rejected_cells) {
            CurrentVersion::Missing
        } else {
            CurrentVersion::Unknown
        }
    }

    /// Transforms and encodes a row, and discards the result.
    fn classify_version(&self, source: &TableSchema, cells: &[Cell], event: Event) -> CurrentVersion {
        let Some(mapping) = self.transform() else {
            return self.classify_encoding(source, cells);
        };
        let mut scratch = Scratch::default();
        match mapping.admits(cells, event, &mut scratch) {
            Ok(Some(true)) => {}
            Ok(Some(false)) => return CurrentVersion::Missing,
            Ok(None) => return CurrentVersion::Unknown,
            Err(fault) => return CurrentVersion::Rejected(RowRejection::from_fault(fault)),
        }
        match mapping.project(cells, event, &mut scratch) {
            (_, Some(fault)) => CurrentVersion::Rejected(RowRejection::from_fault(fault)),
            (projected, None) => self.classify_encoding(&mapping.schema, &projected),
        }
    }

    fn classify_encoding(&self, schema: &TableSchema, cells: &[Cell]) -> CurrentVersion {
        let Some(encoder) = &self.encoder else {
            return CurrentVersion::Unknown;
        };
        match encoder.check_values(cells) {
            Ok(()) => KeyId::of(schema, cells, self.seed).map_or(CurrentVersion::Unknown, CurrentVersion::Accepted),
            Err(unsupported) => CurrentVersion::Rejected(self.describe_unsupported_value(schema, unsupported)),
        }
    }

    fn build_current_row_error(&self, cells: &[Cell], rejection: &RowRejection) -> Error {
        let correction = "correct the value at the source and start again".to_owned();
        let remediation = join_remediations([correction].iter().chain(&rejection.remediations));
        Error::table(
            &self.table,
            CauseKind::UnsupportedValue,
            self.describe_rejection(cells, rejection),
            remediation,
        )
    }

    fn build_history_error(&self, cells: &[Cell], rejection: &RowRejection) -> Error {
        let cause = self.describe_rejection(cells, rejection);
        let cause = format!("{cause}, and the pipeline file asks to keep this version even if the source deletes it");
        Error::table(
            &self.table,
            CauseKind::UnsupportedValue,
            cause,
            join_remediations(&rejection.remediations),
        )
    }

    fn describe_rejection(&self, cells: &[Cell], rejection: &RowRejection) -> String {
        let source = self.source().expect("a table with rejected rows has a schema");
        let describe_cell = |&index: &usize| {
            format!(
                "{}={:.80}",
                source.columns[index].name,
                convert_to_json(&cells[index]).to_string()
            )
        };
        let key: Vec<_> = source.key.iter().map(describe_cell).collect();
        format!(
            "column {} of the row with {}: {}",
            rejection.column,
            key.join(", "),
            rejection.reason
        )
    }
}

impl RejectedRow {
    fn get_cells(&self) -> Vec<Cell<'_>> {
        self.cells.iter().flat_map(Row::cells).collect()
    }
}

/// A source may fail to match a key such as `2024-02-30` even though a row has it.
fn is_key_well_formed(source: &TableSchema, cells: &[Cell]) -> bool {
    source.key.iter().all(|&index| match cells[index] {
        Cell::Value(value) => {
            str::from_utf8(value).is_ok_and(|text| sink::is_storable(text, source.columns[index].kind))
        }
        Cell::Null | Cell::Absent => false,
    })
}

fn join_remediations<'a>(remediations: impl IntoIterator<Item = &'a String>) -> String {
    let remediations = remediations
        .into_iter()
        .map(String::as_str)
        .chain([DEAD_LETTER_REMEDIATION]);
    Vec::from_iter(remediations).join(", or ")
}

fn convert_to_json(cell: &Cell) -> serde_json::Value {
    match cell {
        Cell::Value(text) => String::from_utf8_lossy(text).into(),
        Cell::Null | Cell::Absent => serde_json::Value::Null,
    }
}
