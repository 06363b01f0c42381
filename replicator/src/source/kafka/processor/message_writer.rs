//! Writes one change's transactions, except for the last commit.

use crate::config::Risk;
use crate::model::{Result, TableName};
use crate::source::kafka::Settings;
use crate::source::kafka::change::{Action, Change, RowChange};
use crate::source::kafka::conflict::{Conflict, UnloggedChange};
use crate::source::kafka::evolution::{Fit, NewShape};
use crate::source::kafka::location::Location;
use crate::source::kafka::order::Recency;
use crate::source::kafka::state::TableState;
use crate::source::{ChangeWriter, Image, TableId};
use crate::transform;

pub struct MessageWriter<'a> {
    settings: &'a Settings,
    table: &'a mut TableState,
    id: TableId,
    location: Location<'a>,
    writer: &'a mut ChangeWriter,
}

impl<'a> MessageWriter<'a> {
    pub fn new(
        settings: &'a Settings,
        table: &'a mut TableState,
        name: &TableName,
        location: Location<'a>,
        writer: &'a mut ChangeWriter,
    ) -> Self {
        Self {
            settings,
            table,
            id: writer.table(name),
            location,
            writer,
        }
    }

    pub fn write(&mut self, mut change: Change, recency: Recency) -> Result<()> {
        self.fit_schema(&mut change, recency)?;
        let is_declared = self.table.schema.get_schema().is_some();
        match change.action {
            Action::Rows { rows, .. } => self.write_rows(&rows),
            Action::Truncate if is_declared => self.writer.truncate(self.id),
            Action::Drop if is_declared => {
                self.table.schema = Default::default();
                self.writer.drop_table(self.id);
            }
            Action::Truncate | Action::Drop => {}
        }
        Ok(())
    }

    pub fn replace_table(&mut self, mut change: Change) -> Result<()> {
        self.fit_schema(&mut change, Recency::Newest)?;
        self.writer.truncate(self.id);
        self.write(change, Recency::Newest)
    }

    pub fn check_doris_key(&self) -> Result<()> {
        let has_several_partitions = self.table.order.list_partitions().nth(1).is_some();
        let Some(schema) = self.table.schema.get_schema().filter(|_| has_several_partitions) else {
            return Ok(());
        };
        let mapping = transform::mapping(&self.settings.pipeline, schema)?;
        if mapping.is_some_and(|mapping| mapping.key_is_reused) {
            return Err(Conflict::ReusedDorisKey.into_error(&schema.name, self.location));
        }
        Ok(())
    }

    /// Declares the change's shape if it is new, and converts its rows if it is old.
    fn fit_schema(&mut self, change: &mut Change, recency: Recency) -> Result<()> {
        let rank = change.get_rank();
        let Action::Rows { shape, rows } = &mut change.action else {
            return Ok(());
        };
        let describe = |finding: UnloggedChange| Conflict::from(finding).into_error(&change.table, self.location);
        let accepts_unknown_values = || self.settings.kafka.accepts(Risk::UnknownValues);
        let tracker = &mut self.table.schema;
        let fit = tracker.compare(shape, recency, rank);
        let mut new_schema = None;
        if fit == Fit::Newer {
            let new_shape = NewShape {
                table: &change.table,
                shape,
                accepts_unknown_values: accepts_unknown_values(),
            };
            new_schema = Some(tracker.adopt(&new_shape).map_err(describe)?);
        }
        if let Err(finding) = tracker.check_fills(shape, rows) {
            self.settings.report(finding, &change.table, self.location)?;
        }
        if fit == Fit::Older {
            tracker
                .project(shape, rows, accepts_unknown_values())
                .map_err(describe)?;
        }
        if let Some(schema) = new_schema {
            self.check_doris_key()?;
            self.writer.declare(schema);
            self.writer
                .commit(self.location.build_schema_span(), change.commit_ms)?;
        }
        Ok(())
    }

    fn write_rows(&mut self, rows: &[RowChange]) {
        for row in rows {
            let old_role = if row.after.is_some() {
                Image::Before
            } else {
                Image::Delete
            };
            let new_role = if row.is_insert { Image::Insert } else { Image::After };
            for (role, image) in [(old_role, &row.before), (new_role, &row.after)] {
                if let Some(image) = image {
                    let mut row_writer = self.writer.row(self.id, role);
                    image.as_row().cells().for_each(|cell| row_writer.cell(cell));
                }
            }
        }
    }
}
