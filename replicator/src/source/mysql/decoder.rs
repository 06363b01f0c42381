//! Writes the row events of one table into the feed. This is the hot path.

use std::collections::BTreeSet;

use super::binlog::{Change, Field, Layout, Malformed, RowsEvent};
use super::cascade::Cascade;
use super::chunk::bad_value;
use super::table::{Name, Table};
use crate::model::{CauseKind, Error, Result, RowWriter, Rows};
use crate::source::{ChangeWriter, Image, Repair, TableId};

/// A cascade, and the id of its child if that is replicated.
pub type Reach = (Cascade, Option<TableId>);

pub struct Decoder {
    name: Name,
    column_names: Vec<String>,
    /// None for a table that is followed only for its cascades.
    id: Option<TableId>,
    layout: Layout,
    key: Vec<usize>,
    unknown_labels: Vec<usize>,
    cascades: Vec<Reach>,
}

enum Fault {
    Event(Malformed),
    Value(usize, Malformed),
}

impl From<Malformed> for Fault {
    fn from(why: Malformed) -> Self {
        Self::Event(why)
    }
}

impl Decoder {
    pub fn new(name: Name, table: &Table, id: Option<TableId>, layout: Layout, cascades: Vec<Reach>) -> Self {
        let column_names = table.columns.iter().map(|column| column.name.clone()).collect();
        let unknown_labels = (0..layout.formats.len())
            .filter(|&at| layout.formats[at].0.has_unknown_labels())
            .collect();
        Self {
            name,
            column_names,
            id,
            layout,
            key: table.identity(),
            unknown_labels,
            cascades,
        }
    }

    /// Tables that can only be put right by reading them whole are added to `stale`.
    pub fn decode(&self, event: &RowsEvent, feed: &mut ChangeWriter, stale: &mut BTreeSet<Name>) -> Result<()> {
        if event.is_blank() {
            stale.insert(self.name.clone());
            return Ok(());
        }
        let mut scratch = Vec::new();
        let mut referenced = vec![Rows::default(); self.cascades.len()];
        let decoded = event.for_each(&self.layout, |change| {
            if let Some(id) = self.id
                && !self.write(change, id, feed, &mut scratch)?
            {
                mark(stale, &self.name);
            }
            let mut cascades = self.cascades.iter().zip(&mut referenced);
            cascades.try_for_each(|(reach, values)| self.note_cascade(reach, change, values, stale))
        });
        decoded.map_err(|fault| self.explain(fault))?;
        for ((cascade, child), values) in self.cascades.iter().zip(referenced) {
            if let (Some(child), Some(columns), false) = (child, &cascade.child_columns, values.is_empty()) {
                feed.repair(
                    *child,
                    Repair::Matching {
                        columns: columns.clone(),
                        values,
                    },
                );
            }
        }
        Ok(())
    }

    /// False if the log does not say which row changed.
    #[inline]
    fn write(
        &self,
        change: Change,
        id: TableId,
        feed: &mut ChangeWriter,
        scratch: &mut Vec<u8>,
    ) -> Result<bool, Fault> {
        let (image, first, after) = match change {
            Change::Insert(row) => (Image::Insert, row, None),
            Change::Delete(row) => (Image::Delete, row, None),
            Change::Update { before, after } => (Image::Before, before, Some(after)),
        };
        let masked = (!self.unknown_labels.is_empty()).then(|| self.mask(first, after));
        let (first, after) = masked
            .as_ref()
            .map_or((first, after), |(first, after)| (first, after.as_deref()));
        if self.key.iter().any(|&column| first[column] == Field::Absent) {
            return Ok(false);
        }
        self.render(feed.row(id, image), first.iter().enumerate(), scratch)?;
        if let Some(after) = after {
            self.render(feed.row(id, Image::After), after.iter().enumerate(), scratch)?;
        }
        Ok(true)
    }

    /// Makes a value with an unknown label absent from both images, so that the row is read from the source.
    fn mask<'a>(&self, first: &[Field<'a>], after: Option<&[Field<'a>]>) -> (Vec<Field<'a>>, Option<Vec<Field<'a>>>) {
        let (mut first, mut after) = (first.to_vec(), after.map(<[_]>::to_vec));
        for &column in &self.unknown_labels {
            let format = &self.layout.formats[column].0;
            let is_unknown = |row: &Vec<Field>| matches!(row[column], Field::Value(bytes) if format.is_unknown(bytes));
            if is_unknown(&first) || after.as_ref().is_some_and(is_unknown) {
                after
                    .iter_mut()
                    .chain([&mut first])
                    .for_each(|row| row[column] = Field::Absent);
            }
        }
        (first, after)
    }

    #[inline]
    fn render<'a>(
        &self,
        mut cells: RowWriter,
        fields: impl Iterator<Item = (usize, &'a Field<'a>)>,
        scratch: &mut Vec<u8>,
    ) -> Result<(), Fault> {
        for (column, field) in fields {
            let Some((format, packing)) = self.layout.formats.get(column) else {
                break;
            };
            match field {
                Field::Null => cells.null(),
                Field::Absent => cells.absent(),
                Field::Value(bytes) => cells
                    .value_with(|out| format.render_logged(*packing, bytes, scratch, out))
                    .map_err(|why| Fault::Value(column, why))?,
            }
        }
        Ok(())
    }

    fn note_cascade(
        &self,
        reach: &Reach,
        change: Change,
        values: &mut Rows,
        stale: &mut BTreeSet<Name>,
    ) -> Result<(), Fault> {
        let (cascade, _) = reach;
        let Some(before) = cascade.trigger(change) else {
            return Ok(());
        };
        cascade.beyond.iter().for_each(|table| mark(stale, table));
        match cascade
            .parent_columns
            .as_ref()
            .filter(|_| cascade.child_columns.is_some())
        {
            Some(columns) if columns.iter().all(|&column| before[column] != Field::Absent) => {
                self.render(
                    values.push(),
                    columns.iter().map(|&column| (column, &before[column])),
                    &mut Vec::new(),
                )?;
            }
            _ => mark(stale, &cascade.child),
        }
        Ok(())
    }

    fn explain(&self, fault: Fault) -> Error {
        match fault {
            Fault::Value(column, why) => bad_value(&self.name, &self.column_names[column], why),
            Fault::Event(why) => Error::table(
                &self.name,
                CauseKind::UnreadableSource,
                format!("a row event cannot be read: {why}"),
                "start with --start-over to copy every table again",
            ),
        }
    }
}

fn mark(stale: &mut BTreeSet<Name>, table: &Name) {
    if !stale.contains(table) {
        stale.insert(table.clone());
    }
}
