//! A row as one run of bytes, in which equal rows are equal bytes and no two cells can blur into each other.

const HEADER_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell<'a> {
    Null,
    /// In the one form of its column's domain.
    Value(&'a [u8]),
    /// Text that the domain cannot read, as the server sent it. It equals only the same text.
    Verbatim(&'a [u8]),
}

/// Length above the tag, big-endian, so that rows sort by short keys first. No server sends 1 GiB in one value.
fn header(length: usize, tag: u32) -> [u8; HEADER_BYTES] {
    ((length as u32) << 2 | tag).to_be_bytes()
}

/// Appends a cell that `write` fills, or `raw` verbatim if it gives up.
#[inline]
pub(crate) fn push(row: &mut Vec<u8>, raw: Option<&[u8]>, write: impl FnOnce(&[u8], &mut Vec<u8>) -> Option<()>) {
    let start = row.len();
    row.extend_from_slice(&header(0, 0));
    let Some(raw) = raw else { return };
    let tag = if write(raw, row).is_some() {
        1
    } else {
        row.truncate(start + HEADER_BYTES);
        row.extend_from_slice(raw);
        2
    };
    let length = row.len() - start - HEADER_BYTES;
    row[start..start + HEADER_BYTES].copy_from_slice(&header(length, tag));
}

fn split(row: &[u8]) -> Option<(Cell<'_>, &[u8])> {
    let (header, rest) = row.split_first_chunk::<HEADER_BYTES>()?;
    let header = u32::from_be_bytes(*header);
    let (body, rest) = rest.split_at_checked((header >> 2) as usize)?;
    let cell = match header & 3 {
        0 => Cell::Null,
        1 => Cell::Value(body),
        _ => Cell::Verbatim(body),
    };
    Some((cell, rest))
}

pub(crate) fn cells(mut row: &[u8]) -> impl Iterator<Item = Cell<'_>> {
    std::iter::from_fn(move || {
        let (cell, rest) = split(row)?;
        row = rest;
        Some(cell)
    })
}

/// The bytes of the first `count` cells.
pub(crate) fn prefix(row: &[u8], count: usize) -> &[u8] {
    let rest = (0..count).fold(row, |rest, _| split(rest).map_or(&[], |(_, rest)| rest));
    &row[..row.len() - rest.len()]
}
