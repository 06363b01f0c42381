//! Issues versions. A version's table, and whether it is rolled back, follow from a hash of the seed and the version,
//! so nothing is stored for a transaction.

use std::sync::Arc;

use super::value::scramble;

/// How the transactions of one step are spread over the tables, and how many are rolled back.
pub struct VersionDistribution {
    /// The index of each table that is written, and the sum of the weights up to and including its own.
    cumulative_weights: Vec<(usize, f64)>,
    rollback_probability: f64,
}

impl VersionDistribution {
    /// `weights` has one entry for each table. `None` if none is above 0.
    pub fn new(weights: &[f64], rollback_probability: f64) -> Option<Self> {
        let mut cumulative_weights = Vec::new();
        let mut weight_sum = 0.0;
        for (table_index, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight > 0.0) {
            weight_sum += weight;
            cumulative_weights.push((table_index, weight_sum));
        }
        (weight_sum > 0.0).then_some(Self {
            cumulative_weights,
            rollback_probability,
        })
    }

    /// Every transaction commits to the table at `table_index`.
    pub fn for_table(table_index: usize) -> Self {
        Self {
            cumulative_weights: vec![(table_index, 1.0)],
            rollback_probability: 0.0,
        }
    }

    fn assign_version(&self, seed: u64, version: u64) -> VersionAssignment {
        let table_hash = scramble(scramble(seed) ^ version);
        let rollback_hash = scramble(table_hash);
        let last_index = self.cumulative_weights.len() - 1;
        let weight = to_fraction(table_hash) * self.cumulative_weights[last_index].1;
        let index = self.cumulative_weights[..last_index].partition_point(|(_, weight_sum)| *weight_sum <= weight);
        VersionAssignment {
            version,
            table_index: self.cumulative_weights[index].0,
            is_rolled_back: to_fraction(rollback_hash) < self.rollback_probability,
        }
    }
}

/// A number from 0 up to, but not including, 1.
fn to_fraction(hash: u64) -> f64 {
    (hash >> (u64::BITS - f64::MANTISSA_DIGITS)) as f64 / (1u64 << f64::MANTISSA_DIGITS) as f64
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionAssignment {
    pub version: u64,
    pub table_index: usize,
    pub is_rolled_back: bool,
}

/// The versions issued so far, from 1 on.
pub struct VersionSequence {
    seed: u64,
    last_version: u64,
    /// The first version of each run of versions that share a distribution.
    ranges: Vec<(u64, Arc<VersionDistribution>)>,
}

impl VersionSequence {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            last_version: 0,
            ranges: Vec::new(),
        }
    }

    pub fn issue_version(&mut self, distribution: &Arc<VersionDistribution>) -> VersionAssignment {
        self.last_version += 1;
        let continues_range = self
            .ranges
            .last()
            .is_some_and(|(_, last)| Arc::ptr_eq(last, distribution));
        if !continues_range {
            self.ranges.push((self.last_version, distribution.clone()));
        }
        distribution.assign_version(self.seed, self.last_version)
    }

    /// `None` if `version` has not been issued.
    pub fn find_assignment(&self, version: u64) -> Option<VersionAssignment> {
        let range_count = self
            .ranges
            .partition_point(|(first_version, _)| *first_version <= version);
        let (_, distribution) = self.ranges[..range_count].last()?;
        (version <= self.last_version).then(|| distribution.assign_version(self.seed, version))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn issue_versions(sequence: &mut VersionSequence, weights: &[f64], rollback_share: f64) -> Vec<VersionAssignment> {
        let distribution = Arc::new(VersionDistribution::new(weights, rollback_share).unwrap());
        (0..10_000).map(|_| sequence.issue_version(&distribution)).collect()
    }

    #[test]
    fn every_issued_version_is_recomputed_from_one_range_for_each_step() {
        let mut sequence = VersionSequence::new(7);
        let mut assignments = issue_versions(&mut sequence, &[1.0, 3.0], 0.5);
        assignments.extend(issue_versions(&mut sequence, &[1.0, 0.0], 0.0));

        for assignment in assignments {
            assert_eq!(sequence.find_assignment(assignment.version), Some(assignment));
        }
        assert_eq!(sequence.find_assignment(0), None);
        assert_eq!(sequence.find_assignment(20_001), None);
        assert_eq!(sequence.ranges.len(), 2);
    }

    #[test]
    fn tables_and_rollbacks_have_their_requested_shares() {
        let assignments = issue_versions(&mut VersionSequence::new(1), &[0.0, 1.0, 0.0, 3.0, 0.0], 0.1);

        let count_in_table = |index| assignments.iter().filter(|issued| issued.table_index == index).count();
        let rollback_count = assignments.iter().filter(|issued| issued.is_rolled_back).count();
        assert_eq!(count_in_table(1) + count_in_table(3), 10_000);
        assert!((2300..2700).contains(&count_in_table(1)), "{}", count_in_table(1));
        assert!((850..1150).contains(&rollback_count), "{rollback_count}");
    }
}
