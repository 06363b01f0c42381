//! Key numbers. Each generated row has one, which its table never uses again.

use std::collections::HashMap;

use crate::scenario::KeySequence;

/// One initial row in this many is set aside: it has cascading children, or it duplicates the row before it.
const RESERVED_ROW_INTERVAL: u64 = 16;

/// `count` key numbers, from `start` in steps of `step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyRange {
    pub start: u64,
    pub step: u64,
    pub count: u64,
}

impl KeyRange {
    /// The key number at `index`, which may be past the end.
    pub fn get_key(self, index: u64) -> u64 {
        self.start.saturating_add(index.saturating_mul(self.step))
    }

    /// The inverse of [`Self::get_key`].
    pub fn find_index(self, key: u64) -> Option<u64> {
        let distance = key.checked_sub(self.start)?;
        distance.is_multiple_of(self.step).then(|| distance / self.step)
    }

    pub fn iter(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.get_key(index))
    }

    /// Consecutive ranges of up to `max_count` keys.
    pub fn split(self, max_count: u64) -> impl Iterator<Item = Self> {
        (0..self.count.div_ceil(max_count)).map(move |number| {
            let index = number * max_count;
            Self {
                start: self.get_key(index),
                step: self.step,
                count: max_count.min(self.count - index),
            }
        })
    }

    pub fn is_reserved(self, key: u64) -> bool {
        self.find_index(key)
            .is_some_and(|index| index < self.count && is_reserved_index(index))
    }

    pub fn count_reserved(self) -> u64 {
        self.count / RESERVED_ROW_INTERVAL
    }

    pub fn get_reserved_key(self, position: u64) -> u64 {
        self.get_key((position + 1) * RESERVED_ROW_INTERVAL - 1)
    }

    pub fn count_unreserved(self) -> u64 {
        self.count - self.count_reserved()
    }

    pub fn get_unreserved_key(self, position: u64) -> u64 {
        self.get_key(position + position / (RESERVED_ROW_INTERVAL - 1))
    }

    /// The inverse of [`Self::get_unreserved_key`].
    pub fn find_unreserved_position(self, key: u64) -> Option<u64> {
        let index = self
            .find_index(key)
            .filter(|&index| index < self.count && !is_reserved_index(index))?;
        Some(index - index / RESERVED_ROW_INTERVAL)
    }
}

fn is_reserved_index(index: u64) -> bool {
    (index + 1).is_multiple_of(RESERVED_ROW_INTERVAL)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterId(usize);

struct Counter {
    next_key: u64,
    step: u64,
}

/// Issues key numbers. Tables of one name share a counter, so that shards can merge, unless they set `key_sequence`.
#[derive(Default)]
pub struct KeyCounters {
    counters: Vec<Counter>,
    shared: HashMap<String, CounterId>,
}

impl KeyCounters {
    pub fn open(&mut self, table_name: &str, sequence: Option<KeySequence>) -> CounterId {
        let new_id = CounterId(self.counters.len());
        let id = match sequence {
            Some(_) => new_id,
            None => *self.shared.entry(table_name.to_owned()).or_insert(new_id),
        };
        if id == new_id {
            let KeySequence { start, step } = sequence.unwrap_or_default();
            self.counters.push(Counter {
                next_key: start.get().into(),
                step: step.get().into(),
            });
        }
        id
    }

    /// An empty range that starts at the counter's next key.
    pub fn peek(&self, id: CounterId) -> KeyRange {
        let Counter { next_key, step } = self.counters[id.0];
        KeyRange {
            start: next_key,
            step,
            count: 0,
        }
    }

    /// How many more keys the counter issues before it passes `max_key`.
    pub fn count_available(&self, id: CounterId, max_key: u64) -> u64 {
        let Counter { next_key, step } = self.counters[id.0];
        max_key.checked_sub(next_key).map_or(0, |distance| distance / step + 1)
    }

    pub fn take(&mut self, id: CounterId, count: u64) -> KeyRange {
        let keys = KeyRange { count, ..self.peek(id) };
        self.counters[id.0].next_key = keys.get_key(count);
        keys
    }
}
