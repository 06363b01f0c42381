//! Checks the default that a message gives for a new column against rows that are older than the column.
//!
//! Debezium reports most default expressions as a constant zero or as no default, and PostgreSQL sends no DDL. But the
//! first update or delete of an old row shows what that row was given.

use serde::{Deserialize, Serialize};

use super::change::{KeyHash, RowChange, Shape};
use super::conflict::UnloggedChange;
use super::evolution::{convert_to_cell, describe_unknown_fill};
use crate::model::{Cell, Column, TableSchema};

const FILTER_WORD_COUNT: usize = 512;
const FILTER_BIT_COUNT: usize = FILTER_WORD_COUNT * u64::BITS as usize;
/// An expression can give the default for some rows, so one old row does not settle the matter.
const CONFIRMATION_COUNT: u32 = 64;

#[derive(Debug, Serialize, Deserialize)]
pub struct FillCheck {
    column: Column,
    /// A bit for each key that was written since the column was added. A collision only hides an old row.
    written_keys: Vec<u64>,
    clear_bit_count: usize,
    remaining_count: u32,
}

impl FillCheck {
    pub fn new(column: Column) -> Self {
        Self {
            column,
            written_keys: vec![0; FILTER_WORD_COUNT],
            clear_bit_count: FILTER_BIT_COUNT,
            remaining_count: CONFIRMATION_COUNT,
        }
    }

    pub fn applies_to(&self, schema: &TableSchema) -> bool {
        schema.columns.contains(&self.column)
    }

    pub fn is_finished(&self) -> bool {
        self.remaining_count == 0 || self.clear_bit_count == 0
    }

    pub fn observe(&mut self, shape: &Shape, rows: &[RowChange]) -> Result<(), UnloggedChange> {
        let Some(index) = shape.find_index(&self.column.name) else {
            return Ok(());
        };
        for row in rows {
            if let Some(old_row) = &row.before {
                let is_first_change = self.insert_key(old_row.hash_key(shape));
                if is_first_change {
                    self.check_cell(old_row.get_cell(index))?;
                }
            }
            if let Some(new_row) = &row.after {
                self.insert_key(new_row.hash_key(shape));
            }
        }
        Ok(())
    }

    fn check_cell(&mut self, cell: Cell) -> Result<(), UnloggedChange> {
        if cell == Cell::Absent {
            return Ok(());
        }
        if cell != convert_to_cell(&self.column.fill) {
            self.remaining_count = 0;
            return Err(UnloggedChange::Values(describe_unknown_fill(&self.column.name)));
        }
        self.remaining_count = self.remaining_count.saturating_sub(1);
        Ok(())
    }

    /// Returns whether the key is new.
    fn insert_key(&mut self, key: KeyHash) -> bool {
        let bit_index = key as usize % FILTER_BIT_COUNT;
        let word = &mut self.written_keys[bit_index / u64::BITS as usize];
        let mask = 1 << (bit_index % u64::BITS as usize);
        let is_new = *word & mask == 0;
        *word |= mask;
        self.clear_bit_count -= usize::from(is_new);
        is_new
    }
}
