//! Stored rows: a count of slots, then a cell for each, encoded as in a MySQL text result.
//!
//! A column keeps its slot for life and no slot is used twice, so adding or dropping a column
//! rewrites nothing. Slot 0 is the delete sign, NULL in a table that has none.

const NULL: u8 = 0xFB;
const LONG: u8 = 0xFE;
const HEADER_BYTES: usize = 2;

pub fn start(slots: usize, out: &mut Vec<u8>) {
    out.extend_from_slice(&(slots as u16).to_le_bytes());
}

pub fn push(cell: Option<&[u8]>, out: &mut Vec<u8>) {
    let Some(text) = cell else { return out.push(NULL) };
    push_length(text.len() as u64, out);
    out.extend_from_slice(text);
}

pub fn push_length(length: u64, out: &mut Vec<u8>) {
    let (marker, width) = match length {
        ..0xFB => return out.push(length as u8),
        0xFB..0x1_0000 => (0xFC, 2),
        0x1_0000..0x100_0000 => (0xFD, 3),
        _ => (LONG, 8),
    };
    out.push(marker);
    out.extend_from_slice(&length.to_le_bytes()[..width]);
}

pub fn is_deleted(row: &[u8]) -> bool {
    row[HEADER_BYTES] != NULL && row[HEADER_BYTES + 1] != b'0'
}

pub fn slots(row: &[u8]) -> usize {
    row[0] as usize | (row[1] as usize) << 8
}

/// The encoded cells after the delete sign.
pub fn visible_cells(row: &[u8]) -> &[u8] {
    &row[read(row, HEADER_BYTES).end..]
}

#[derive(Clone, Copy)]
struct Span {
    null: bool,
    start: usize,
    end: usize,
}

fn read(bytes: &[u8], at: usize) -> Span {
    let width = match bytes[at] {
        NULL => {
            return Span {
                null: true,
                start: at + 1,
                end: at + 1,
            };
        }
        length @ ..NULL => {
            return Span {
                null: false,
                start: at + 1,
                end: at + 1 + length as usize,
            };
        }
        0xFC => 2,
        0xFD => 3,
        _ => 8,
    };
    let mut length = [0; 8];
    let start = at + 1 + width;
    length[..width].copy_from_slice(&bytes[at + 1..start]);
    Span {
        null: false,
        start,
        end: start + u64::from_le_bytes(length) as usize,
    }
}

/// Decodes bare cells, which have no count before them.
pub fn cells(bytes: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let span = (at < bytes.len()).then(|| read(bytes, at))?;
        at = span.end;
        Some((!span.null).then(|| &bytes[span.start..span.end]))
    })
}

/// Finds the cells of one row after another, without allocating.
#[derive(Default)]
pub struct Splitter(Vec<Span>);

impl Splitter {
    pub fn split<'a>(&'a mut self, bytes: &'a [u8]) -> Row<'a> {
        self.split_first(bytes, usize::MAX)
    }

    /// Only the first `slots` may be asked of the result.
    pub fn split_first<'a>(&'a mut self, bytes: &'a [u8], mut slots: usize) -> Row<'a> {
        self.0.clear();
        let mut at = HEADER_BYTES;
        while at < bytes.len() && slots > 0 {
            let span = read(bytes, at);
            self.0.push(span);
            (at, slots) = (span.end, slots - 1);
        }
        Row { bytes, spans: &self.0 }
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    bytes: &'a [u8],
    spans: &'a [Span],
}

impl<'a> Row<'a> {
    /// The cell in a slot, or `backfill` if the row is older than the slot.
    pub fn get(self, slot: usize, backfill: &'a Option<Vec<u8>>) -> Option<&'a [u8]> {
        if slot >= self.spans.len() {
            return backfill.as_deref();
        }
        let Span { null, start, end } = self.spans[slot];
        if null { None } else { Some(&self.bytes[start..end]) }
    }
}

/// Rows end to end, each after its length.
#[derive(Debug, Default)]
pub struct Batch(pub Vec<u8>);

impl Batch {
    /// Appends the row that `write` appends, or nothing if it fails.
    pub fn try_push<E>(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>) -> Result<(), E> {
        let start = self.0.len();
        self.0.extend_from_slice(&[0; 4]);
        write(&mut self.0).inspect_err(|_| self.0.truncate(start))?;
        let length = (self.0.len() - start - 4) as u32;
        self.0[start..start + 4].copy_from_slice(&length.to_le_bytes());
        Ok(())
    }

    pub fn push(&mut self, row: &[u8]) {
        self.0.extend_from_slice(&(row.len() as u32).to_le_bytes());
        self.0.extend_from_slice(row);
    }

    pub fn rows(&self) -> impl Iterator<Item = &[u8]> {
        let mut rest = self.0.as_slice();
        std::iter::from_fn(move || {
            let (length, tail) = rest.split_first_chunk()?;
            let row;
            (row, rest) = tail.split_at(u32::from_le_bytes(*length) as usize);
            Some(row)
        })
    }
}
