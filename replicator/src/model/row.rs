//! Rows as flat bytes, written and read with no allocation per value.
//!
//! A row is a four-byte length and its cells. A cell is a tag byte: null, absent, the length of a short value, or
//! a sign that a four-byte length follows.

use std::fmt;

use serde::{Deserialize, Serialize};

const LONG: u8 = 253;
const NULL: u8 = 254;
const ABSENT: u8 = 255;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cell<'a> {
    Null,
    /// The log left the value out. It is unknown, which is not the same as null.
    Absent,
    /// UTF-8 text in the form that the column's [`ColumnType`](super::ColumnType) states.
    Value(&'a [u8]),
}

impl fmt::Debug for Cell<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.write_str("NULL"),
            Self::Absent => f.write_str("absent"),
            Self::Value(text) => write!(f, "\"{}\"", text.escape_ascii()),
        }
    }
}

/// Appends one row to a buffer, cell by cell. Dropping it ends the row.
pub struct RowWriter<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
}

impl<'a> RowWriter<'a> {
    #[inline]
    pub fn new(out: &'a mut Vec<u8>) -> Self {
        out.extend_from_slice(&[0; 4]);
        Self { start: out.len(), out }
    }

    #[inline]
    pub fn null(&mut self) {
        self.out.push(NULL);
    }

    #[inline]
    pub fn absent(&mut self) {
        self.out.push(ABSENT);
    }

    #[inline]
    pub fn value(&mut self, text: &[u8]) {
        if text.len() < usize::from(LONG) {
            self.out.push(text.len() as u8);
        } else {
            self.out.push(LONG);
            self.out.extend_from_slice(&length(text.len()));
        }
        self.out.extend_from_slice(text);
    }

    /// A value rendered in place. `render` must only append to the buffer it is given.
    #[inline]
    pub fn value_with<T>(&mut self, render: impl FnOnce(&mut Vec<u8>) -> T) -> T {
        self.out.push(0);
        let start = self.out.len();
        let result = render(self.out);
        let len = self.out.len() - start;
        if len < usize::from(LONG) {
            self.out[start - 1] = len as u8;
        } else {
            self.out[start - 1] = LONG;
            self.out.splice(start..start, length(len));
        }
        result
    }

    #[inline]
    pub fn cell(&mut self, cell: Cell<'_>) {
        match cell {
            Cell::Null => self.null(),
            Cell::Absent => self.absent(),
            Cell::Value(text) => self.value(text),
        }
    }
}

impl Drop for RowWriter<'_> {
    #[inline]
    fn drop(&mut self) {
        let len = length(self.out.len() - self.start);
        self.out[self.start - 4..self.start].copy_from_slice(&len);
    }
}

#[inline]
fn length(len: usize) -> [u8; 4] {
    u32::try_from(len).expect("no source sends a row of 4 GB").to_le_bytes()
}

#[inline]
fn split_sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (len, rest) = bytes.split_first_chunk()?;
    rest.split_at_checked(u32::from_le_bytes(*len) as usize)
}

/// A borrowed row. Equal rows have equal bytes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Row<'a>(&'a [u8]);

impl<'a> Row<'a> {
    /// The row that a [`RowWriter`] wrote at the start of `bytes`, and what follows it. `None` if it is cut short.
    #[inline]
    pub fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        split_sized(bytes).map(|(row, rest)| (Self(row), rest))
    }

    /// The inverse of [`Row::bytes`].
    #[inline]
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    #[inline]
    pub fn cells(self) -> Cells<'a> {
        Cells(self.0)
    }
}

impl fmt::Debug for Row<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.cells()).finish()
    }
}

#[derive(Clone)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (&tag, rest) = self.0.split_first()?;
        let (cell, rest) = match tag {
            NULL => (Cell::Null, rest),
            ABSENT => (Cell::Absent, rest),
            LONG => split_sized(rest).map(|(text, rest)| (Cell::Value(text), rest))?,
            len => rest
                .split_at_checked(len.into())
                .map(|(text, rest)| (Cell::Value(text), rest))?,
        };
        self.0 = rest;
        Some(cell)
    }
}

/// Many rows in one buffer.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rows {
    bytes: Vec<u8>,
    count: usize,
}

impl Rows {
    /// Starts the next row.
    #[inline]
    pub fn push(&mut self) -> RowWriter<'_> {
        self.count += 1;
        RowWriter::new(&mut self.bytes)
    }

    pub fn push_cells<'a>(&mut self, cells: impl IntoIterator<Item = Cell<'a>>) {
        let mut row = self.push();
        cells.into_iter().for_each(|cell| row.cell(cell));
    }

    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        let mut rest = self.bytes.as_slice();
        std::iter::from_fn(move || {
            let (row, after) = Row::split(rest)?;
            rest = after;
            Some(row)
        })
    }

    pub fn len(&self) -> usize {
        self.count
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn byte_len(&self) -> usize {
        self.bytes.len()
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.count = 0;
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_ways_of_writing_a_value_give_the_same_row_at_every_length() {
        for len in [0, 1, 252, 253, 254, 255, 256, 70_000] {
            let text = vec![b'x'; len];
            let cells = [Cell::Null, Cell::Value(&text), Cell::Absent];
            let mut rows = Rows::default();
            rows.push_cells(cells);
            let mut row = rows.push();
            row.null();
            row.value_with(|out| out.extend_from_slice(&text));
            row.absent();
            drop(row);

            let read: Vec<_> = rows.iter().collect();
            assert_eq!(read[0], read[1]);
            assert_eq!(read[1].cells().collect::<Vec<_>>(), cells);
        }
    }
}
