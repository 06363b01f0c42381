//! What is known about recently changed keys. It is a cache of the topic, and can be rebuilt from it.

use hashbrown::HashMap;

use crate::source::kafka::change::{KeyHash, Rank};

/// Holds an entry for every change from [`Self::is_complete_from`]'s rank on, in two generations.
#[derive(Debug)]
pub struct Window<T> {
    current: Generation<T>,
    previous: Generation<T>,
    complete_from: Rank,
}

#[derive(Debug)]
struct Generation<T> {
    entries: HashMap<KeyHash, T>,
    /// Above the rank of every entry.
    end_rank: Rank,
}

impl<T> Default for Generation<T> {
    fn default() -> Self {
        Self {
            entries: HashMap::new(),
            end_rank: 0,
        }
    }
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self::new(0)
    }
}

impl<T> Window<T> {
    /// An empty window, for a table that has had no change from the rank `complete_from` on.
    pub fn new(complete_from: Rank) -> Self {
        Self {
            current: Generation::default(),
            previous: Generation::default(),
            complete_from,
        }
    }

    pub fn is_complete_from(&self, rank: Rank) -> bool {
        rank >= self.complete_from
    }

    pub fn get(&self, key: KeyHash) -> Option<&T> {
        self.current
            .entries
            .get(&key)
            .or_else(|| self.previous.entries.get(&key))
    }

    pub fn insert(&mut self, key: KeyHash, rank: Rank, entry: T) {
        self.current.entries.insert(key, entry);
        self.current.end_rank = self.current.end_rank.max(rank.saturating_add(1));
    }

    pub fn remove(&mut self, key: KeyHash) {
        self.current.entries.remove(&key);
        self.previous.entries.remove(&key);
    }

    pub fn count_entries(&self) -> usize {
        self.current.entries.len() + self.previous.entries.len()
    }

    pub fn evict_older_generation(&mut self) {
        self.complete_from = self.complete_from.max(self.previous.end_rank);
        self.previous = std::mem::take(&mut self.current);
    }
}
