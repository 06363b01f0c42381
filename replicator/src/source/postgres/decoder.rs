//! From pgoutput messages to the feed.

use std::sync::Arc;

use hashbrown::HashMap;

use super::Context;
use super::encoding::discard_non_ascii;
use super::pgoutput::{Message, Oid, Operation, Relation, ServerTime, Tuples};
use super::point::{Lsn, Xid};
use super::shape::Shape;
use super::tracker::Tracker;
use super::value::{Codec, Zone};
use super::wire::{Failure, Field, Outcome};
use crate::model::Result;
use crate::source::{ChangeWriter, Image, Repair, TableId};

pub const MILLIS_1970_TO_2000: i64 = 946_684_800_000;

pub struct Decoder {
    context: Arc<Context>,
    pub tracker: Tracker,
    relations: HashMap<Oid, Relation>,
    /// `None` for a relation whose rows are passed over.
    layouts: HashMap<Oid, Option<Layout>>,
    tuples: Tuples,
    open: Option<Xid>,
    /// Tables that the open transaction has already asked to have repaired.
    repaired: Vec<TableId>,
    pub position: Lsn,
    /// Of the newest transaction.
    pub committed_at: ServerTime,
}

impl Decoder {
    pub fn new(context: Arc<Context>, tracker: Tracker, position: Lsn) -> Self {
        let (relations, layouts, tuples, repaired) = Default::default();
        Self {
            context,
            tracker,
            relations,
            layouts,
            tuples,
            open: None,
            repaired,
            position,
            committed_at: 0,
        }
    }

    pub fn is_between_transactions(&self) -> bool {
        self.open.is_none()
    }

    #[inline]
    pub async fn decode(&mut self, message: &[u8], feed: &mut ChangeWriter) -> Result<()> {
        match Message::parse(message, &mut self.tuples)? {
            Message::Row(oid, operation) => {
                if !self.layouts.contains_key(&oid) {
                    Box::pin(self.learn(oid, feed)).await?;
                }
                match &self.layouts[&oid] {
                    Some(layout) if self.tracker.is_unconverted && layout.has_key => {
                        match layout.keep_ascii_values(operation, message, &mut self.tuples) {
                            RowIdentity::Kept => {
                                layout.write(operation, message, &self.tuples, &self.context.zone, feed)?
                            }
                            RowIdentity::Lost => self.repair(layout.table, feed),
                        }
                    }
                    Some(layout) if layout.has_key => {
                        layout.write(operation, message, &self.tuples, &self.context.zone, feed)?
                    }
                    Some(layout) => self.repair(layout.table, feed),
                    None => {}
                }
            }
            Message::Begin { xid, committed_at } => {
                (self.open, self.committed_at) = (Some(xid), committed_at);
                self.context.note_streamed(xid);
            }
            Message::Commit { end, committed_at } => {
                self.open = None;
                self.repaired.clear();
                self.commit(end, committed_at / 1000 + MILLIS_1970_TO_2000, feed)?;
            }
            Message::Relation(relation) => {
                self.layouts.remove(&relation.oid);
                self.relations.insert(relation.oid, relation);
            }
            Message::Truncate(oids) => Box::pin(self.truncate(&oids, feed)).await?,
            Message::Other => {}
        }
        Ok(())
    }

    /// Between transactions: every commit before `end` has been decoded.
    #[inline]
    pub fn commit(&mut self, end: Lsn, at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        self.tracker.save(feed);
        feed.commit(self.tracker.state.through(end), at_ms)?;
        self.position = end;
        self.catch_up(feed)
    }

    #[inline]
    pub fn catch_up(&mut self, feed: &mut ChangeWriter) -> Result<()> {
        if self.tracker.catch_up(self.position, feed)? {
            self.layouts.clear();
        }
        Ok(())
    }

    async fn learn(&mut self, oid: Oid, feed: &mut ChangeWriter) -> Outcome<()> {
        let (relation, xid) = self
            .relations
            .get(&oid)
            .zip(self.open)
            .ok_or(Failure::Malformed("stream: a row is out of place"))?;
        let (shape, is_new) = self.tracker.shape(relation, xid, feed).await;
        if is_new {
            self.layouts.clear();
        }
        self.layouts
            .insert(oid, shape.map(|shape| Layout::new(&shape, relation, feed)));
        Ok(())
    }

    fn repair(&mut self, table: TableId, feed: &mut ChangeWriter) {
        if !self.repaired.contains(&table) {
            self.repaired.push(table);
            feed.repair(table, Repair::Table);
        }
    }

    /// A partitioned table is emptied only if all its partitions are.
    async fn truncate(&mut self, oids: &[Oid], feed: &mut ChangeWriter) -> Outcome<()> {
        let mut emptied: indexmap::IndexMap<TableId, (Oid, bool)> = indexmap::IndexMap::new();
        for oid in oids {
            self.learn(*oid, feed).await?;
            if let Some(layout) = &self.layouts[oid] {
                let is_whole = layout.leaves.iter().all(|leaf| oids.contains(leaf));
                emptied.insert(layout.table, (*oid, is_whole));
            } else if let Some(name) = self.tracker.get_holder_name(*oid) {
                let table = feed.table(name);
                feed.report_unapplied_truncate(table);
            }
        }
        for (table, (leaf, is_whole)) in emptied {
            if is_whole {
                self.repaired.retain(|repaired| *repaired != table);
                feed.truncate(table);
                continue;
            }
            feed.report_unapplied_truncate(table);
            if !self.tracker.has_pending_gap(leaf) {
                self.repair(table, feed);
            }
        }
        Ok(())
    }
}

/// How a relation's fields become the cells of its table.
struct Layout {
    table: TableId,
    leaves: Vec<Oid>,
    width: usize,
    /// `None` for a generated column that is not streamed.
    cells: Vec<Option<Source>>,
    /// False if the key is such a column, which leaves nothing to look the row up by.
    has_key: bool,
    key_is_in_identity: bool,
    key_fields: Vec<usize>,
}

/// Whether a row can still be looked up.
enum RowIdentity {
    Kept,
    Lost,
}

struct Source {
    field: usize,
    codec: Codec,
    in_identity: bool,
}

impl Layout {
    fn new(Shape { table, fields }: &Shape, relation: &Relation, feed: &mut ChangeWriter) -> Self {
        let cells: Vec<_> = (table.columns.iter().zip(fields))
            .map(|(column, field)| {
                field.map(|field| Source {
                    field,
                    codec: column.form.codec,
                    in_identity: relation.columns[field].in_identity,
                })
            })
            .collect();
        let key = table.key_indexes();
        Self {
            table: feed.table(&table.name),
            leaves: table.leaves.iter().map(|leaf| leaf.oid).collect(),
            width: relation.columns.len(),
            has_key: key.iter().all(|index| cells[*index].is_some()),
            key_is_in_identity: key
                .iter()
                .all(|index| cells[*index].as_ref().is_some_and(|cell| cell.in_identity)),
            key_fields: key
                .iter()
                .filter_map(|index| Some(cells[*index].as_ref()?.field))
                .collect(),
            cells,
        }
    }

    /// For an unconverted stream.
    #[cold]
    fn keep_ascii_values(&self, operation: Operation, message: &[u8], tuples: &mut Tuples) -> RowIdentity {
        let mut identity = RowIdentity::Kept;
        let mut on_discard = |field| {
            if !self.key_is_in_identity || self.key_fields.contains(&field) {
                identity = RowIdentity::Lost;
            }
        };
        // A tuple that the operation lacks still refers to an earlier message.
        if matches!(operation, Operation::Delete | Operation::UpdateWithOld) {
            discard_non_ascii(&mut tuples.old, message, &mut on_discard);
        }
        if operation != Operation::Delete {
            discard_non_ascii(&mut tuples.new, message, &mut on_discard);
        }
        identity
    }

    #[inline]
    fn write(
        &self,
        operation: Operation,
        message: &[u8],
        tuples: &Tuples,
        zone: &Zone,
        feed: &mut ChangeWriter,
    ) -> Outcome<()> {
        let mut image = |image, fields: &[Field]| self.image(image, fields, message, zone, feed);
        match operation {
            Operation::Insert => image(Image::Insert, &tuples.new),
            Operation::Delete => image(Image::Delete, &tuples.old),
            Operation::UpdateWithOld => {
                image(Image::Before, &tuples.old).and_then(|()| image(Image::After, &tuples.new))
            }
            Operation::Update if self.key_is_in_identity => image(Image::After, &tuples.new),
            // The identity did not change, but the key may have.
            Operation::Update => image(Image::Before, &tuples.new).and_then(|()| image(Image::After, &tuples.new)),
        }
    }

    #[inline]
    fn image(
        &self,
        image: Image,
        fields: &[Field],
        message: &[u8],
        zone: &Zone,
        feed: &mut ChangeWriter,
    ) -> Outcome<()> {
        if fields.len() != self.width {
            return Err(Failure::Malformed("row, which is not as wide as its table"));
        }
        // An old row has NULL for every column outside the identity.
        let is_new = matches!(image, Image::Insert | Image::After);
        let mut row = feed.row(self.table, image);
        for cell in &self.cells {
            match cell
                .as_ref()
                .filter(|source| is_new || source.in_identity)
                .map(|source| (source.codec, &fields[source.field]))
            {
                Some((codec, Field::Text(range))) => codec.render(&message[range.clone()], zone, &mut row),
                Some((_, Field::Null)) => row.null(),
                Some((_, Field::Unchanged)) | None => row.absent(),
            }
        }
        Ok(())
    }
}
