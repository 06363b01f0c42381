//! The exact set of keys that a table has deleted, in little memory.

use std::collections::{HashMap, HashSet};

use super::KeyHash;

const INDEX_BITS_PER_LEVEL: u32 = u64::BITS.ilog2();

/// The position of a generated key in the sequence that issued it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyPosition {
    /// Identifies the sequence, and the values of any other columns of the target's key.
    pub sequence_id: u64,
    pub index: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct WordId {
    sequence_id: u64,
    level: u32,
    index: u64,
}

impl KeyPosition {
    /// The word and the bit that cover this position at each level of the bitmap, lowest level first.
    fn list_bits(self) -> impl Iterator<Item = (WordId, u64)> {
        (0..u64::BITS.div_ceil(INDEX_BITS_PER_LEVEL)).map(move |level| {
            let bit_index = self.index >> (level * INDEX_BITS_PER_LEVEL);
            let word_id = WordId {
                sequence_id: self.sequence_id,
                level,
                index: bit_index >> INDEX_BITS_PER_LEVEL,
            };
            (word_id, 1 << (bit_index % u64::from(u64::BITS)))
        })
    }
}

/// Generated keys are in a hierarchical bitmap, where a full word is replaced by one bit of the next level. Its size
/// follows the number of keys that are not deleted.
#[derive(Default)]
pub struct DeletedKeys {
    words: HashMap<WordId, u64>,
    /// The keys that have no position.
    hashes: HashSet<KeyHash>,
}

impl DeletedKeys {
    pub fn contains(&self, hash: KeyHash, position: Option<KeyPosition>) -> bool {
        let is_set = |(word_id, bit): (WordId, u64)| self.words.get(&word_id).is_some_and(|word| word & bit != 0);
        self.hashes.contains(&hash) || position.is_some_and(|position| position.list_bits().any(is_set))
    }

    pub fn insert(&mut self, hash: KeyHash, position: Option<KeyPosition>) {
        if self.contains(hash, position) {
            return;
        }
        let Some(position) = position else {
            self.hashes.insert(hash);
            return;
        };
        for (word_id, bit) in position.list_bits() {
            let word = self.words.entry(word_id).or_default();
            *word |= bit;
            if *word != u64::MAX {
                return;
            }
            self.words.remove(&word_id);
        }
    }

    #[cfg(test)]
    pub fn count_entries(&self) -> usize {
        self.words.len() + self.hashes.len()
    }
}
