//! What a loaded row does to the stored row of its key, where it does not simply replace it.

use super::aggregation::aggregate_values;
use crate::sql::Model;
use crate::store::input::Plan;
use crate::store::schema::{Column, Schema};
use crate::value::row::{self, Splitter};

pub struct Merger<'a> {
    columns: Vec<Option<&'a Column>>,
    sequence: Option<&'a Column>,
    /// For a partial update, which slots it supplies.
    supplied: Option<&'a [bool]>,
    is_aggregate: bool,
    old: Splitter,
    new: Splitter,
    merged: Vec<u8>,
}

impl<'a> Merger<'a> {
    /// `None` if every row of the load replaces whatever is there.
    pub fn new(schema: &'a Schema, plan: &'a Plan) -> Option<Self> {
        let supplied = plan.partial.as_ref().map(|partial| partial.supplied.as_slice());
        let sequence = schema
            .sequence()
            .filter(|column| supplied.is_none_or(|supplied| supplied[column.slot]));
        let is_aggregate = schema.model == Model::Aggregate;
        (sequence.is_some() || supplied.is_some() || is_aggregate).then(|| Self {
            columns: schema.by_slot(),
            sequence,
            supplied,
            is_aggregate,
            old: Splitter::default(),
            new: Splitter::default(),
            merged: Vec::new(),
        })
    }

    /// The row to store, or `None` if the new one loses to a higher sequence value.
    pub fn merge<'r>(&'r mut self, old_bytes: Option<&[u8]>, new_bytes: &'r [u8]) -> Option<&'r [u8]> {
        let Some(old_bytes) = old_bytes else {
            return Some(new_bytes);
        };
        let old = self.old.split(old_bytes);
        let new = self.new.split(new_bytes);
        if self
            .sequence
            .is_some_and(|column| column.ty.compare_nullable(column.read(new), column.read(old)).is_lt())
        {
            return None;
        }
        self.merged.clear();
        row::start(self.columns.len(), &mut self.merged);
        if self.is_aggregate {
            for column in &self.columns {
                let value = column.and_then(|column| aggregate_values(column, column.read(old), column.read(new)));
                row::push(value.as_deref(), &mut self.merged);
            }
            return Some(&self.merged);
        }
        let Some(supplied) = self.supplied.filter(|_| !row::is_deleted(old_bytes)) else {
            return Some(new_bytes);
        };
        for (slot, column) in self.columns.iter().enumerate() {
            let source = if supplied.get(slot) == Some(&true) { new } else { old };
            row::push(column.and_then(|column| column.read(source)), &mut self.merged);
        }
        Some(&self.merged)
    }
}
