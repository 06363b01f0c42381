//! One Doris table's load being filled, and its one load in flight.

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use tokio::time::Instant;

use crate::model::ChangeOffset;
use crate::model::KeyId;
use crate::model::TransactionBoundary;

/// After a full load, the rest of a burst goes as soon as the buffer has been quiet for this long.
const BURST_END: Duration = Duration::from_millis(15);
const MIN_WASTE_BYTES: usize = 256 << 10;

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub rows: usize,
    pub bytes: usize,
}

struct Line {
    key: KeyId,
    len: usize,
    is_live: bool,
}

/// The oldest change in a load.
#[derive(Clone)]
struct Oldest {
    boundary: Arc<TransactionBoundary>,
    committed_ms: i64,
}

struct InFlight {
    oldest: Oldest,
    offset: ChangeOffset,
    written: u64,
    bytes: usize,
}

pub struct SealedLoad {
    pub body: Vec<u8>,
    pub rows: usize,
}

pub struct LoadBuffer {
    limits: Limits,
    body: Vec<u8>,
    lines: Vec<Line>,
    /// The live line of each key. It holds no keys, so that it stays in the processor's cache.
    index: HashTable<u32>,
    /// Rows that were appended, and so are in neither `lines` nor `index`.
    appended_count: usize,
    wasted_bytes: usize,
    oldest: Option<Oldest>,
    in_flight: Option<InFlight>,
    /// Counts the rows ever written, and those of them that are in Doris.
    written: u64,
    loaded: u64,
    last_start: Option<Instant>,
    /// During a burst: the value of `written`, and since when it has had it.
    burst: Option<(u64, Instant)>,
    spare: Vec<u8>,
}

impl LoadBuffer {
    pub fn new(limits: Limits) -> Self {
        Self {
            limits,
            body: Vec::new(),
            lines: Vec::new(),
            index: HashTable::new(),
            appended_count: 0,
            wasted_bytes: 0,
            oldest: None,
            in_flight: None,
            written: 0,
            loaded: 0,
            last_start: None,
            burst: None,
            spare: Vec::new(),
        }
    }

    /// Makes the line that `encode` appends the key's only one. If it fails, the buffer is as it was.
    #[inline]
    pub fn write<T, E>(
        &mut self,
        key: KeyId,
        boundary: &Arc<TransactionBoundary>,
        committed_ms: i64,
        encode: impl FnOnce(&mut Vec<u8>) -> Result<T, E>,
    ) -> Result<T, E> {
        let start = self.body.len();
        let encoded = encode(&mut self.body).inspect_err(|_| self.body.truncate(start))?;
        self.count_row(boundary, committed_ms);
        self.lines.push(Line {
            key,
            len: self.body.len() - start,
            is_live: true,
        });
        if let Some(earlier) = self.enter(self.lines.len() - 1) {
            self.supersede(earlier);
        }
        Ok(encoded)
    }

    /// Adds a row that supersedes none. A buffer is filled either by this or by [`write`](Self::write).
    pub fn append(
        &mut self,
        boundary: &Arc<TransactionBoundary>,
        committed_ms: i64,
        encode: impl FnOnce(&mut Vec<u8>),
    ) {
        encode(&mut self.body);
        self.appended_count += 1;
        self.count_row(boundary, committed_ms);
    }

    #[inline]
    fn count_row(&mut self, boundary: &Arc<TransactionBoundary>, committed_ms: i64) {
        self.written += 1;
        self.oldest.get_or_insert_with(|| Oldest {
            boundary: boundary.clone(),
            committed_ms,
        });
    }

    /// Makes a line its key's live one, and returns the line that was.
    #[inline]
    fn enter(&mut self, line: usize) -> Option<usize> {
        let (key, number) = (
            self.lines[line].key,
            u32::try_from(line).expect("a load has fewer rows"),
        );
        let key_of = |number: &u32| self.lines[*number as usize].key;
        match self
            .index
            .entry(key.bits(), |other| key_of(other) == key, |other| key_of(other).bits())
        {
            Entry::Occupied(mut entry) => Some(std::mem::replace(entry.get_mut(), number) as usize),
            Entry::Vacant(entry) => {
                entry.insert(number);
                None
            }
        }
    }

    /// Keeps `boundary` until what the buffer now holds is loaded.
    pub fn keep(&mut self, boundary: &Arc<TransactionBoundary>) {
        if let Some(oldest) = &mut self.oldest {
            oldest.boundary = TransactionBoundary::older(&oldest.boundary, boundary).clone();
        }
    }

    fn supersede(&mut self, line: usize) {
        self.lines[line].is_live = false;
        self.wasted_bytes += self.lines[line].len;
        if self.wasted_bytes > MIN_WASTE_BYTES.max(self.body.len() / 2) {
            self.compact();
            self.index.clear();
            (0..self.lines.len()).for_each(|line| _ = self.enter(line));
        }
    }

    fn compact(&mut self) {
        let (mut from, mut to) = (0, 0);
        self.lines.retain(|line| {
            if line.is_live {
                self.body.copy_within(from..from + line.len, to);
                to += line.len;
            }
            from += line.len;
            line.is_live
        });
        self.body.truncate(to);
        self.wasted_bytes = 0;
    }

    /// When the next load may start: at once if the buffer has been quiet, or is full. `None` with nothing to send,
    /// or while a load is in flight.
    pub fn due(&mut self, interval: Duration, now: Instant) -> Option<Instant> {
        if let Some(burst) = self.burst.as_mut().filter(|(written, _)| *written != self.written) {
            *burst = (self.written, now);
        }
        if self.oldest.is_none() || self.in_flight.is_some() {
            return None;
        }
        let spaced = self
            .last_start
            .filter(|_| !self.is_full())
            .map_or(now, |last| last + interval);
        Some(self.burst.map_or(spaced, |(_, since)| spaced.min(since + BURST_END)))
    }

    /// Among buffers that are due, the lowest goes first: the one whose rows have waited longest.
    pub fn seniority(&self) -> u64 {
        self.oldest.as_ref().map_or(u64::MAX, |oldest| oldest.boundary.number)
    }

    /// Takes all that is waiting as the load in flight, which carries the table up to `offset`.
    pub fn seal(&mut self, offset: ChangeOffset, now: Instant) -> Option<SealedLoad> {
        assert!(self.in_flight.is_none(), "a lane has one unsettled load");
        let oldest = self.oldest.take()?;
        self.burst = self.is_full().then_some((self.written, now));
        if self.wasted_bytes > 0 {
            self.compact();
        }
        let sealed = SealedLoad {
            body: std::mem::replace(&mut self.body, std::mem::take(&mut self.spare)),
            rows: self.lines.len() + std::mem::take(&mut self.appended_count),
        };
        self.lines.clear();
        self.index.clear();
        if self.burst.is_none() {
            self.free();
        }
        self.last_start = Some(now);
        self.in_flight = Some(InFlight {
            oldest,
            offset,
            written: self.written,
            bytes: sealed.body.len(),
        });
        Some(sealed)
    }

    /// The load in flight is visible. Returns the offset that it reached. Its buffer is used again during a burst.
    pub fn finish(&mut self, mut buffer: Vec<u8>) -> ChangeOffset {
        let done = self.in_flight.take().expect("a load was in flight");
        self.loaded = done.written;
        if self.oldest.is_none() {
            self.free();
        } else if self.burst.is_some() {
            buffer.clear();
            self.spare = buffer;
        }
        done.offset
    }

    /// Hundreds of tables must not each keep the memory of their busiest moment.
    fn free(&mut self) {
        (self.body, self.lines, self.index) = Default::default();
    }

    pub fn is_full(&self) -> bool {
        let row_count = self.index.len() + self.appended_count;
        row_count >= self.limits.rows || self.body.len() - self.wasted_bytes >= self.limits.bytes
    }

    pub fn has_load_in_flight(&self) -> bool {
        self.in_flight.is_some()
    }

    pub fn is_idle(&self) -> bool {
        self.written == self.loaded
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn loaded(&self) -> u64 {
        self.loaded
    }

    pub fn waiting_bytes(&self) -> usize {
        self.body.len()
    }

    pub fn bytes(&self) -> usize {
        self.body.len() + self.in_flight.as_ref().map_or(0, |load| load.bytes)
    }

    pub fn boundaries(&self) -> impl Iterator<Item = &Arc<TransactionBoundary>> {
        self.unloaded().map(|oldest| &oldest.boundary)
    }

    pub fn oldest_commit_ms(&self) -> Option<i64> {
        self.unloaded().map(|oldest| oldest.committed_ms).min()
    }

    fn unloaded(&self) -> impl Iterator<Item = &Oldest> {
        self.in_flight.iter().map(|load| &load.oldest).chain(&self.oldest)
    }
}
