//! One table's messages, in their order, as events for the commit buffer.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Outcome, StampedMessage};
use crate::kafka::protocol::{Kind, RowDecoder, RowImages, StreamColumn, StreamOrigin, StreamSchema};
use crate::model::{ColumnType, Result, TableName, TableSchema};
use crate::source::kafka::Settings;
use crate::source::kafka::format::{DecodeError, check_size};
use crate::source::kafka::location::Location;
use crate::source::{ChangeWriter, CopyScope, CopyStage, DeleteCause, Image, TableId};

#[derive(Debug, Serialize, Deserialize)]
pub struct TableStream {
    schema: StreamSchema,
    is_declared: bool,
    is_copying: bool,
    /// Doris may have rows that the stream will never delete.
    has_forgotten_rows: bool,
    /// The capture has sent every row, so its deletes after a truncate name them all.
    has_all_rows: bool,
    /// The deletes that follow a drop or a reset are never needed, and those of a truncate may be.
    is_after_truncate: bool,
    /// The last schema only added, dropped, renamed or resized columns.
    #[serde(skip)]
    has_kept_values: bool,
    /// `None` if the table is not selected.
    #[serde(skip)]
    reader: Option<Reader>,
}

struct Reader {
    schema: Arc<TableSchema>,
    decoder: RowDecoder,
    id: Option<TableId>,
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.schema.fmt(formatter)
    }
}

impl TableStream {
    pub fn new(schema: StreamSchema, settings: &Settings) -> Self {
        Self {
            reader: Reader::new(&schema, settings),
            schema,
            is_declared: false,
            is_copying: false,
            has_forgotten_rows: false,
            has_all_rows: false,
            is_after_truncate: false,
            has_kept_values: false,
        }
    }

    pub fn get_declared_schema(&self) -> Option<&Arc<TableSchema>> {
        self.reader
            .as_ref()
            .filter(|_| self.is_declared)
            .map(|reader| &reader.schema)
    }

    pub fn get_origin(&self) -> &StreamOrigin {
        &self.schema.origin
    }

    pub fn is_copying(&self) -> bool {
        self.is_copying
    }

    pub fn set_schema(&mut self, schema: StreamSchema, settings: &Settings) {
        self.reader = Reader::new(&schema, settings);
        self.has_kept_values = changes_only_columns(&self.schema, &schema);
        self.schema = schema;
    }

    /// Returns the table's name if it is not selected.
    pub fn apply_settings(&mut self, settings: &Settings) -> Option<TableName> {
        self.reader = Reader::new(&self.schema, settings);
        self.is_declared &= self.reader.is_some();
        self.reader.is_none().then(|| self.schema.name.clone())
    }

    pub fn forget_rows(&mut self) {
        self.has_forgotten_rows = true;
        self.has_all_rows = false;
        self.is_after_truncate = false;
    }

    pub fn write(
        &mut self,
        message: &StampedMessage,
        location: Location,
        settings: &Settings,
        writer: &mut ChangeWriter,
    ) -> Result<Outcome> {
        let Some(reader) = &mut self.reader else {
            return Ok(Outcome::Applied);
        };
        let id = *reader.id.get_or_insert_with(|| writer.table(&reader.schema.name));
        let kind = message.stamp.kind;
        let was_declared = self.is_declared;
        let needs_declaration = match kind {
            Kind::Schema | Kind::SchemaWithCopy => true,
            Kind::Drop | Kind::Reset | Kind::Purge => false,
            Kind::Log | Kind::Move | Kind::Read | Kind::Sweep | Kind::CopyEnd | Kind::Truncate => !was_declared,
        };
        if needs_declaration {
            self.is_declared = true;
            writer.declare(reader.schema.clone());
            if self.schema.origin.keeps_history {
                writer.mark_history(id);
            }
            if kind == Kind::SchemaWithCopy {
                writer.mark_copy(id, CopyStage::Announce);
            }
            writer.commit(location.build_schema_span(), message.stamp.commit_ms)?;
        }
        match kind {
            Kind::Purge if !self.is_after_truncate => {}
            Kind::Log | Kind::Move | Kind::Read | Kind::Sweep | Kind::Purge => match reader.decode(message, settings) {
                Ok(images) => write_row(&images, kind, id, writer),
                Err(error) => return Ok(message.reject(error)),
            },
            Kind::Schema => {}
            Kind::SchemaWithCopy => {
                let scope = match (std::mem::take(&mut self.has_forgotten_rows), was_declared) {
                    (true, _) => CopyScope::Replace,
                    (false, true) if self.has_kept_values && !self.is_copying => CopyScope::Resend,
                    (false, true) => CopyScope::Repair,
                    (false, false) => CopyScope::Initial,
                };
                self.is_copying = true;
                self.has_all_rows = true;
                writer.mark_copy(id, CopyStage::Begin(scope));
            }
            Kind::CopyEnd => {
                self.is_copying = false;
                writer.mark_copy(id, CopyStage::End);
            }
            Kind::Truncate => {
                self.is_after_truncate = self.has_all_rows;
                if self.has_all_rows {
                    writer.mark_deletes(id, DeleteCause::Truncate);
                }
                writer.truncate(id);
            }
            Kind::Drop => {
                self.is_declared = false;
                self.is_copying = false;
                self.has_forgotten_rows = false;
                self.is_after_truncate = false;
                writer.drop_table(id);
            }
            Kind::Reset => self.forget_rows(),
        }
        Ok(Outcome::Applied)
    }
}

impl Reader {
    fn new(schema: &StreamSchema, settings: &Settings) -> Option<Self> {
        let zone = &settings.pipeline.time_zone;
        settings.is_selected(&schema.name).then(|| Self {
            schema: Arc::new(schema.to_table_schema(zone)),
            decoder: RowDecoder::new(schema, zone.clone()),
            id: None,
        })
    }

    fn decode(&self, message: &StampedMessage, settings: &Settings) -> Result<RowImages, DecodeError> {
        let value = message.value.as_deref().unwrap_or_default();
        check_size(value, settings)?;
        Ok(self.decoder.decode(value)?)
    }
}

fn changes_only_columns(old: &StreamSchema, new: &StreamSchema) -> bool {
    use ColumnType::{BigInt, Int, SmallInt, TinyInt};
    let keeps_values = |column: &StreamColumn| {
        old.columns.iter().filter(|was| was.id == column.id).all(|was| {
            let are_integers = [was.kind, column.kind]
                .iter()
                .all(|kind| matches!(kind, TinyInt | SmallInt | Int | BigInt));
            (was.kind == column.kind || are_integers) && was.is_instant == column.is_instant
        })
    };
    old.lineage == new.lineage && old.columns != new.columns && new.columns.iter().all(keeps_values)
}

fn write_row(images: &RowImages, kind: Kind, id: TableId, writer: &mut ChangeWriter) {
    match kind {
        Kind::Sweep => writer.mark_deletes(id, DeleteCause::Sweep),
        Kind::Purge => writer.mark_deletes(id, DeleteCause::Truncate),
        _ => {}
    }
    let old_role = if images.after.is_some() {
        Image::Before
    } else {
        Image::Delete
    };
    let new_role = if images.before.is_some() {
        Image::After
    } else {
        Image::Insert
    };
    for (role, rows) in [(old_role, &images.before), (new_role, &images.after)] {
        for row in rows.iter().flat_map(|rows| rows.iter()) {
            let mut row_writer = writer.row(id, role);
            row.cells().for_each(|cell| row_writer.cell(cell));
        }
    }
}
