//! A multiset of rows with signed counts, in which equal rows from the two sides cancel as they arrive.
//!
//! Over its memory budget it moves everything to files, one for each slice of the group hash, and later settles each
//! file by itself. Rows are always compared whole: a hash only says where to look.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::layout::HashedRow;

const FILE_BITS: u32 = 6;
/// From here on files are chosen by the whole row, which splits a group that is too large to hold.
const DEPTH_THAT_SPLITS_GROUPS: u32 = 3;
const MAX_DEPTH: u32 = 6;
const FILE_BUFFER_BYTES: usize = 32 << 10;

/// A row that one side has more often than the other. The count is positive for the source.
#[derive(Clone, Copy)]
pub(crate) struct Surplus<'a> {
    pub(crate) row: &'a [u8],
    pub(crate) count: i64,
}

pub(crate) struct Group<'a, 'b> {
    /// Sorted by their bytes.
    pub(crate) rows: &'b mut [Surplus<'a>],
    /// Some row of this group was on both sides.
    pub(crate) had_match: bool,
}

struct Slot {
    hash: u64,
    group: u64,
    start: usize,
    end: usize,
    count: i64,
}

pub(crate) struct Bag {
    slots: HashTable<Slot>,
    arena: Vec<u8>,
    live_bytes: usize,
    matched_groups: Vec<u64>,
    files: Vec<Part>,
    budget_bytes: usize,
    depth: u32,
}

struct Part {
    writer: BufWriter<File>,
    has_rows: bool,
}

impl Bag {
    pub(crate) fn new(budget_bytes: usize) -> Self {
        Self {
            slots: HashTable::new(),
            arena: Vec::new(),
            live_bytes: 0,
            matched_groups: Vec::new(),
            files: Vec::new(),
            budget_bytes,
            depth: 0,
        }
    }

    pub(crate) fn add(&mut self, row: HashedRow<'_>, count: i64) -> io::Result<()> {
        let arena = &mut self.arena;
        match self.slots.entry(
            row.hash,
            |slot| arena[slot.start..slot.end] == *row.bytes,
            |slot| slot.hash,
        ) {
            Entry::Occupied(mut found) => {
                let slot = found.get_mut();
                if slot.count.signum() != count.signum() {
                    self.matched_groups.push(row.group);
                }
                slot.count += count;
                if slot.count == 0 {
                    found.remove();
                    self.live_bytes -= row.bytes.len();
                }
            }
            Entry::Vacant(free) => {
                let start = arena.len();
                arena.extend_from_slice(row.bytes);
                free.insert(Slot {
                    hash: row.hash,
                    group: row.group,
                    start,
                    end: arena.len(),
                    count,
                });
                self.live_bytes += row.bytes.len();
            }
        }
        self.keep_within_budget()
    }

    fn keep_within_budget(&mut self) -> io::Result<()> {
        // The second term pays for walking a table that was once much fuller.
        if self.arena.len() > 2 * self.live_bytes + (1 << 20).max(self.slots.capacity()) {
            self.compact();
        }
        // A slot counts thrice: the table is never full, and settling lists its contents.
        let used = self.arena.len() + self.slots.len() * 3 * size_of::<Slot>() + self.matched_groups.len() * 8;
        let one_large_row = self.slots.len() + self.matched_groups.len() <= 2;
        if used > self.budget_bytes && !one_large_row && self.depth < MAX_DEPTH {
            self.spill()
        } else {
            Ok(())
        }
    }

    fn compact(&mut self) {
        let mut arena = Vec::with_capacity(2 * self.live_bytes + (1 << 20));
        for slot in &mut self.slots {
            let start = arena.len();
            arena.extend_from_slice(&self.arena[slot.start..slot.end]);
            (slot.start, slot.end) = (start, arena.len());
        }
        self.arena = arena;
    }

    fn spill(&mut self) -> io::Result<()> {
        while self.files.len() < 1 << FILE_BITS {
            self.files.push(Part {
                writer: BufWriter::with_capacity(FILE_BUFFER_BYTES, tempfile::tempfile()?),
                has_rows: false,
            });
        }
        // Middle bits, since the hash table uses the lowest and the highest.
        let depth = self.depth;
        let file_of = |hash: u64| (hash >> (20 + depth * FILE_BITS)) as usize % (1 << FILE_BITS);
        for slot in self.slots.drain() {
            let part = &mut self.files[file_of(if depth < DEPTH_THAT_SPLITS_GROUPS {
                slot.group
            } else {
                slot.hash
            })];
            part.has_rows = true;
            write_record(
                &mut part.writer,
                slot.group,
                slot.count,
                &self.arena[slot.start..slot.end],
            )?;
        }
        for group in self.matched_groups.drain(..) {
            write_record(&mut self.files[file_of(group)].writer, group, 0, &[])?;
        }
        self.arena.clear();
        self.live_bytes = 0;
        Ok(())
    }

    /// Hands over what did not cancel.
    pub(crate) fn settle(mut self, visit: &mut dyn FnMut(Group<'_, '_>) -> io::Result<()>) -> io::Result<()> {
        if self.files.is_empty() {
            return self.visit_groups(visit);
        }
        self.spill()?;
        let parts = std::mem::take(&mut self.files);
        let budget_bytes = self.budget_bytes;
        let depth = self.depth + 1;
        drop(self);
        for part in parts.into_iter().filter(|part| part.has_rows) {
            let mut file = part.writer.into_inner()?;
            file.rewind()?;
            let mut bag = Self {
                depth,
                ..Self::new(budget_bytes)
            };
            bag.read_records(BufReader::with_capacity(FILE_BUFFER_BYTES, file))?;
            bag.settle(visit)?;
        }
        Ok(())
    }

    fn read_records(&mut self, mut reader: BufReader<File>) -> io::Result<()> {
        let mut row = Vec::new();
        while !reader.fill_buf()?.is_empty() {
            let group = read_word(&mut reader)?;
            let count = read_word(&mut reader)?.cast_signed();
            if count == 0 {
                self.matched_groups.push(group);
                self.keep_within_budget()?;
            } else {
                row.resize(read_word(&mut reader)? as usize, 0);
                reader.read_exact(&mut row)?;
                self.add(HashedRow::new(&row, group), count)?;
            }
        }
        Ok(())
    }

    fn visit_groups(mut self, visit: &mut dyn FnMut(Group<'_, '_>) -> io::Result<()>) -> io::Result<()> {
        let mut slots: Vec<Slot> = self.slots.into_iter().collect();
        if slots.iter().any(|slot| slot.count < 0) {
            self.matched_groups.sort_unstable();
        } else {
            self.matched_groups.clear();
        }
        slots.sort_unstable_by_key(|slot| slot.group);
        let mut rows = Vec::new();
        for group in slots.chunk_by(|a, b| a.group == b.group) {
            rows.clear();
            rows.extend(group.iter().map(|slot| Surplus {
                row: &self.arena[slot.start..slot.end],
                count: slot.count,
            }));
            rows.sort_unstable_by_key(|surplus| surplus.row);
            visit(Group {
                rows: &mut rows,
                had_match: self.matched_groups.binary_search(&group[0].group).is_ok(),
            })?;
        }
        Ok(())
    }
}

/// A count of zero records a match, and has no row.
fn write_record(writer: &mut impl Write, group: u64, count: i64, row: &[u8]) -> io::Result<()> {
    writer.write_all(&group.to_le_bytes())?;
    writer.write_all(&count.to_le_bytes())?;
    if count != 0 {
        writer.write_all(&(row.len() as u64).to_le_bytes())?;
        writer.write_all(row)?;
    }
    Ok(())
}

fn read_word(reader: &mut impl Read) -> io::Result<u64> {
    let mut word = [0; 8];
    reader.read_exact(&mut word).map(|()| u64::from_le_bytes(word))
}
