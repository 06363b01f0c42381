//! Union-find over the indexes `0..count`.

use std::collections::BTreeMap;

pub struct DisjointSets {
    parents: Vec<usize>,
}

impl DisjointSets {
    pub fn new(count: usize) -> Self {
        Self {
            parents: (0..count).collect(),
        }
    }

    pub fn merge(&mut self, first: usize, second: usize) {
        let first_root = self.find_root(first);
        let second_root = self.find_root(second);
        self.parents[first_root.max(second_root)] = first_root.min(second_root);
    }

    /// Every set in ascending order, also those with one member.
    pub fn into_sets(mut self) -> Vec<Vec<usize>> {
        let mut sets = BTreeMap::<_, Vec<_>>::new();
        for index in 0..self.parents.len() {
            sets.entry(self.find_root(index)).or_default().push(index);
        }
        sets.into_values().collect()
    }

    fn find_root(&mut self, mut index: usize) -> usize {
        while self.parents[index] != index {
            self.parents[index] = self.parents[self.parents[index]];
            index = self.parents[index];
        }
        index
    }
}
