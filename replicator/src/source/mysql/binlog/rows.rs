//! Cuts a row event into fields that borrow from it.

use super::bytes::{Malformed, Reader, big_endian, inflate};
use super::layout::{Layout, Size};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Insert,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field<'a> {
    Null,
    /// The image leaves it out, or holds only a description of how it changed.
    Absent,
    Value(&'a [u8]),
}

/// A change to a current row. Each image has a field for every column in the log.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change<'a> {
    Insert(&'a [Field<'a>]),
    Update {
        before: &'a [Field<'a>],
        after: &'a [Field<'a>],
    },
    Delete(&'a [Field<'a>]),
}

#[derive(Debug)]
pub struct RowsEvent<'a> {
    pub table_id: u64,
    pub verb: Verb,
    columns: usize,
    /// Which columns the first image of each row holds, and for an update, the second.
    present: [&'a [u8]; 2],
    rows: &'a [u8],
    compressed: bool,
    partial_json: bool,
}

impl<'a> RowsEvent<'a> {
    pub(super) fn version_1(mut data: Reader<'a>, verb: Verb) -> Result<Self, Malformed> {
        let (table_id, _flags) = (data.uint(6)?, data.take(2)?);
        Self::body(data, table_id, verb)
    }

    pub(super) fn version_2(mut data: Reader<'a>, verb: Verb) -> Result<Self, Malformed> {
        let (table_id, _flags, extra) = (data.uint(6)?, data.take(2)?, data.uint(2)?);
        data.take(extra.saturating_sub(2) as usize)?;
        Self::body(data, table_id, verb)
    }

    fn body(mut data: Reader<'a>, table_id: u64, verb: Verb) -> Result<Self, Malformed> {
        let columns = data.packed()?;
        let first = data.take(columns.div_ceil(8))?;
        let second = if verb == Verb::Update {
            data.take(first.len())?
        } else {
            first
        };
        let (compressed, partial_json) = (false, false);
        Ok(Self {
            table_id,
            verb,
            columns,
            present: [first, second],
            rows: data.0,
            compressed,
            partial_json,
        })
    }

    pub(super) fn compressed(self) -> Self {
        Self {
            compressed: true,
            ..self
        }
    }

    pub(super) fn with_partial_json(self) -> Self {
        Self {
            partial_json: true,
            ..self
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The rows as logged, if they are uncompressed and have every column.
    #[inline]
    pub fn get_full_images(&self) -> Option<&'a [u8]> {
        let is_full = |present: &&[u8]| {
            let whole_bytes = self.columns / 8;
            present[..whole_bytes].iter().all(|&byte| byte == u8::MAX)
                && (whole_bytes * 8..self.columns).all(|column| bit(present, column))
        };
        (!self.compressed && self.present.iter().all(is_full)).then_some(self.rows)
    }

    /// An INSERT that names no column has an empty minimal image, which says nothing of its rows.
    pub fn is_blank(&self) -> bool {
        self.columns > 0 && (0..self.columns).all(|column| !bit(self.present[0], column))
    }

    pub fn for_each<E: From<Malformed>>(
        &self,
        layout: &Layout,
        mut visit: impl FnMut(Change<'_>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.columns == 0 || self.columns != layout.sizes.len() || self.is_blank() {
            return Err(Malformed("its columns are not those of its table map").into());
        }
        let mut inflated = Vec::new();
        if self.compressed {
            inflate(self.rows, &mut inflated)?;
        }
        let mut data = Reader(if self.compressed { &inflated } else { self.rows });
        let [first, second] = self.present.map(|present| Shape::new(present, &layout.sizes));
        let mut fields = vec![Field::Absent; self.columns * 2];
        let (old, new) = fields.split_at_mut(self.columns);
        while !data.0.is_empty() {
            first.read(&mut data, old)?;
            if self.partial_json {
                read_partial(&mut data, layout, &second, old, new)?;
            } else if self.verb == Verb::Update {
                second.read(&mut data, new)?;
            }
            if let Some(change) = self.change(layout, old, new) {
                visit(change)?;
            }
        }
        Ok(())
    }

    /// A system-versioned table keeps its history among its rows: deleting a row only ends its period.
    fn change<'b>(&self, layout: &Layout, first: &'b [Field<'b>], second: &'b [Field<'b>]) -> Option<Change<'b>> {
        let was_current = is_current(layout, first).unwrap_or(true);
        match (self.verb, was_current) {
            (Verb::Insert, true) => Some(Change::Insert(first)),
            (Verb::Delete, true) => Some(Change::Delete(first)),
            (Verb::Update, _) => match (was_current, is_current(layout, second).unwrap_or(was_current)) {
                (true, true) => Some(Change::Update {
                    before: first,
                    after: second,
                }),
                (true, false) => Some(Change::Delete(first)),
                (false, true) => Some(Change::Insert(second)),
                (false, false) => None,
            },
            _ => None,
        }
    }
}

/// A current row ends at the last TIMESTAMP, which MariaDB 11.5 moved from 2038 to 2106, or the last transaction id.
#[inline]
fn is_current(layout: &Layout, fields: &[Field]) -> Option<bool> {
    let Field::Value(end) = fields[layout.row_end?] else {
        return None;
    };
    Some(matches!(
        big_endian(end),
        0x7F_FFFF_FF0F_423F | 0xFF_FFFF_FF0F_423F | u64::MAX
    ))
}

/// A JSON value given as a difference is made absent from both images, so that the row is read from the source.
fn read_partial<'a>(
    data: &mut Reader<'a>,
    layout: &Layout,
    shape: &Shape,
    before: &mut [Field<'a>],
    after: &mut [Field<'a>],
) -> Result<(), Malformed> {
    const PARTIAL_JSON: usize = 1;
    let has_bits = data.packed()? & PARTIAL_JSON != 0;
    let partial = data.take(if has_bits {
        layout.json_columns.len().div_ceil(8)
    } else {
        0
    })?;
    shape.read(data, after)?;
    for (nth, &column) in layout.json_columns.iter().enumerate() {
        if bit(partial, nth) {
            (before[column], after[column]) = (Field::Absent, Field::Absent);
        }
    }
    Ok(())
}

/// The columns that one kind of image holds.
struct Shape<'a> {
    present: &'a [u8],
    sizes: &'a [Size],
    null_bytes: usize,
}

impl<'a> Shape<'a> {
    fn new(present: &'a [u8], sizes: &'a [Size]) -> Self {
        let count = (0..sizes.len()).filter(|&column| bit(present, column)).count();
        Self {
            present,
            sizes,
            null_bytes: count.div_ceil(8),
        }
    }

    #[inline]
    fn read<'b>(&self, data: &mut Reader<'b>, fields: &mut [Field<'b>]) -> Result<(), Malformed> {
        let nulls = data.take(self.null_bytes)?;
        let mut nth = 0;
        for (column, (field, size)) in fields.iter_mut().zip(self.sizes).enumerate() {
            if !bit(self.present, column) {
                continue;
            }
            *field = match *size {
                _ if bit(nulls, nth) => Field::Null,
                Size::Fixed(length) => Field::Value(data.take(length)?),
                Size::Prefixed(prefix) => Field::Value(data.prefixed(prefix)?),
            };
            nth += 1;
        }
        Ok(())
    }
}

#[inline]
fn bit(bits: &[u8], index: usize) -> bool {
    bits.get(index / 8).is_some_and(|byte| byte >> (index % 8) & 1 == 1)
}
