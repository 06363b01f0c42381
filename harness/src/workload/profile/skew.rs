//! Fits a table's `skew` to how many different rows its updates changed.

/// Fewer updates say nothing about hot keys.
pub const MIN_UPDATE_COUNT: u64 = 50;
/// Updates count as uniform if they change this share of the rows that uniform updates would.
const MIN_UNIFORM_SHARE: f64 = 0.8;
const MAX_SKEW: f64 = 5.0;
const SKEW_STEPS: u32 = 100;

#[derive(Clone, Copy)]
pub struct UpdateSpread {
    pub update_count: u64,
    pub distinct_row_count: u64,
}

impl UpdateSpread {
    /// The Zipf exponent with which as many updates change as many of `row_count` rows. `None` for uniform updates.
    pub fn estimate_skew(self, row_count: u64) -> Option<f64> {
        let observed_count = self.distinct_row_count as f64;
        let predict = |skew| predict_distinct_rows(row_count, self.update_count, skew);
        if self.update_count < MIN_UPDATE_COUNT || observed_count >= MIN_UNIFORM_SHARE * predict(0.0) {
            return None;
        }
        let mut candidates = (1..=SKEW_STEPS).map(|step| MAX_SKEW * f64::from(step) / f64::from(SKEW_STEPS));
        Some(
            candidates
                .find(|&skew| predict(skew) <= observed_count)
                .unwrap_or(MAX_SKEW),
        )
    }
}

/// The expected number of different ranks among `draw_count` draws from a Zipf distribution over `row_count` ranks.
fn predict_distinct_rows(row_count: u64, draw_count: u64, skew: f64) -> f64 {
    // Ranks within 2% of each other have about the same weight, so they are summed as one range.
    let mut ranges = Vec::new();
    let mut first_rank = 1;
    while first_rank <= row_count {
        let rank_count = (first_rank / 50).clamp(1, row_count - first_rank + 1);
        let middle_rank = first_rank as f64 + (rank_count - 1) as f64 / 2.0;
        ranges.push((rank_count as f64, middle_rank.powf(-skew)));
        first_rank += rank_count;
    }
    let total_weight: f64 = ranges.iter().map(|(rank_count, weight)| rank_count * weight).sum();
    let compute_hit_probability = |weight: f64| 1.0 - (1.0 - weight / total_weight).powf(draw_count as f64);
    ranges
        .iter()
        .map(|&(rank_count, weight)| rank_count * compute_hit_probability(weight))
        .sum()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;
    use rand_distr::Zipf;

    use super::*;

    fn estimate_from_draws(row_count: u64, update_count: u64, skew: f64) -> Option<f64> {
        let mut rng = ChaCha8Rng::seed_from_u64(1);
        let distribution = Zipf::new(row_count as f64, skew).unwrap();
        let ranks: HashSet<_> = (0..update_count).map(|_| rng.sample(distribution) as u64).collect();
        UpdateSpread {
            update_count,
            distinct_row_count: ranks.len() as u64,
        }
        .estimate_skew(row_count)
    }

    #[test]
    fn the_exponent_of_zipf_draws_is_recovered() {
        for expected in [0.9, 1.2, 2.0] {
            let actual = estimate_from_draws(1_000_000, 20_000, expected).unwrap();
            assert!((actual - expected).abs() < 0.11, "{actual} for {expected}");
        }
    }

    #[test]
    fn uniform_updates_have_no_skew_even_if_they_repeat_rows() {
        assert_eq!(estimate_from_draws(1_000_000, 5000, 0.0), None);
        assert_eq!(estimate_from_draws(10, 5000, 0.0), None);
    }
}
