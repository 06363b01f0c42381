//! The rows that one writer owns in one table.

use std::collections::HashSet;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use rand_distr::Zipf;

use super::PROTECTED_SAMPLE_COUNT;
use crate::scenario::Mix;

/// Draws of a key that the transaction has already touched, before it inserts a row instead.
const MAX_DRAWS: usize = 8;

#[derive(Clone, Default)]
pub struct LiveKeys {
    /// Never deleted, since a foreign key refers to the row.
    referenced: Vec<u64>,
    /// Not deleted for now, since a probe could not tell the row from one that has not arrived. Each has the number of
    /// its latest sample.
    sampled: Vec<(u64, u64)>,
    deletable: Vec<u64>,
}

impl LiveKeys {
    pub fn is_empty(&self) -> bool {
        self.count_keys() == 0
    }

    fn count_keys(&self) -> usize {
        self.referenced.len() + self.sampled.len() + self.deletable.len()
    }

    pub fn extend(&mut self, keys: impl IntoIterator<Item = u64>) {
        self.deletable.extend(keys);
    }

    /// Also releases the keys whose samples are old, so that samples do not make the table grow.
    pub fn protect_sample(&mut self, key: u64, sample_number: u64) {
        if let Some(sampled) = self.sampled.iter_mut().find(|(other, _)| *other == key) {
            sampled.1 = sample_number;
        } else if let Some(index) = self.deletable.iter().rposition(|&other| other == key) {
            self.sampled.push((self.deletable.swap_remove(index), sample_number));
        }
        let expired = self
            .sampled
            .extract_if(.., |(_, number)| *number + PROTECTED_SAMPLE_COUNT <= sample_number);
        self.deletable.extend(expired.map(|(key, _)| key));
    }

    pub fn protect_referenced(&mut self, is_referenced: impl Fn(u64) -> bool) {
        let sampled = self.sampled.extract_if(.., |(key, _)| is_referenced(*key));
        self.referenced.extend(sampled.map(|(key, _)| key));
        self.referenced
            .extend(self.deletable.extract_if(.., |key| is_referenced(*key)));
    }

    /// The keys to update and to delete, among `row_count` changes. The deleted ones are removed.
    pub fn draw_changes(&mut self, rng: &mut ChaCha8Rng, mix: Mix, skew: f64, row_count: u64) -> (Vec<u64>, Vec<u64>) {
        let mut updates = Vec::new();
        let mut deletes = Vec::new();
        if mix.only_inserts() {
            return (updates, deletes);
        }
        let mut touched = HashSet::new();
        for _ in 0..row_count {
            let share = rng.random_range(0.0..mix.insert + mix.update + mix.delete);
            if share < mix.update {
                let key = self.draw_untouched_key(rng, skew, &touched);
                touched.extend(key);
                updates.extend(key);
            } else if share < mix.update + mix.delete && !self.deletable.is_empty() {
                let mut indexes = (0..MAX_DRAWS).map(|_| rng.random_range(0..self.deletable.len()));
                let index = indexes.find(|&index| !touched.contains(&self.deletable[index]));
                deletes.extend(index.map(|index| self.deletable.swap_remove(index)));
            }
        }
        (updates, deletes)
    }

    fn draw_untouched_key(&self, rng: &mut ChaCha8Rng, skew: f64, touched: &HashSet<u64>) -> Option<u64> {
        // Once the hot keys are taken, any key will do.
        let skews = (0..2 * MAX_DRAWS).map(|draw| if draw < MAX_DRAWS { skew } else { 0.0 });
        skews
            .map_while(|skew| self.draw_key(rng, skew))
            .find(|key| !touched.contains(key))
    }

    fn draw_key(&self, rng: &mut ChaCha8Rng, skew: f64) -> Option<u64> {
        let count = self.count_keys();
        let rank = match count {
            0 => return None,
            _ if skew == 0.0 => rng.random_range(0..count),
            _ => rng.sample(Zipf::new(count as f64, skew).ok()?) as usize - 1,
        };
        // Protected keys rank first, so that a hot key stays hot when it is sampled.
        let Some(rank) = rank.checked_sub(self.referenced.len()) else {
            return Some(self.referenced[rank]);
        };
        Some(match rank.checked_sub(self.sampled.len()) {
            Some(rank) => self.deletable[rank],
            None => self.sampled[rank].0,
        })
    }
}
