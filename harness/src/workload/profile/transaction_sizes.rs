//! The distribution of rows in a transaction.

use std::collections::BTreeMap;

/// An interval has a large transaction if its rows exceed the usual by this factor and by `MIN_LARGE_ROW_COUNT`.
const MIN_LARGE_FACTOR: f64 = 4.0;
const MIN_LARGE_ROW_COUNT: f64 = 100.0;

/// A histogram with one bucket for each power of two.
#[derive(Default)]
pub struct TransactionSizes {
    buckets: BTreeMap<u32, Totals>,
}

#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub transaction_count: u64,
    pub row_count: u64,
}

impl Totals {
    fn compute_mean_size(self) -> u64 {
        (self.row_count as f64 / self.transaction_count as f64).round().max(1.0) as u64
    }
}

impl TransactionSizes {
    /// Adds transactions of about equal size.
    pub fn record(&mut self, totals: Totals) {
        if totals.row_count > 0 {
            let bucket = self.buckets.entry(totals.compute_mean_size().ilog2()).or_default();
            bucket.transaction_count += totals.transaction_count;
            bucket.row_count += totals.row_count;
        }
    }

    /// Each bucket's mean size, with its number of transactions.
    pub fn list_sizes(&self) -> Vec<(u64, u64)> {
        self.buckets
            .values()
            .map(|bucket| (bucket.compute_mean_size(), bucket.transaction_count))
            .collect()
    }

    /// Estimates sizes from counters that were read at equal `intervals`. Their transactions include read-only ones,
    /// and at most `max_writer_count` wrote. Rows far beyond what an interval's transactions explain are taken as one
    /// large transaction, and all others get the mean of what is left.
    pub fn estimate(intervals: &[Totals], max_writer_count: u64) -> Self {
        let commit_count: u64 = intervals.iter().map(|interval| interval.transaction_count).sum();
        let writer_count = commit_count.min(max_writer_count);
        let mean_readers = (commit_count - writer_count) as f64 / intervals.len() as f64;
        let mean_writers = writer_count as f64 / intervals.len() as f64;
        let estimate_writers = |interval: &Totals| {
            (interval.transaction_count as f64 - mean_readers)
                .max(mean_writers)
                .max(1.0)
        };

        let active_intervals: Vec<_> = intervals.iter().filter(|interval| interval.row_count > 0).collect();
        let mut mean_sizes: Vec<_> = active_intervals
            .iter()
            .map(|interval| interval.row_count as f64 / estimate_writers(interval))
            .collect();
        mean_sizes.sort_by(f64::total_cmp);
        // The lower quartile holds even if most intervals have a large transaction.
        let usual_size = mean_sizes.get(mean_sizes.len() / 4).map_or(1.0, |size| size.max(1.0));

        let mut sizes = Self::default();
        let mut remainder = Totals {
            transaction_count: writer_count,
            row_count: 0,
        };
        for interval in active_intervals {
            let usual_rows = usual_size * estimate_writers(interval);
            let excess_rows = interval.row_count as f64 - usual_rows;
            remainder.row_count += interval.row_count;
            if excess_rows >= MIN_LARGE_ROW_COUNT && interval.row_count as f64 > MIN_LARGE_FACTOR * usual_rows {
                sizes.record(Totals {
                    transaction_count: 1,
                    row_count: excess_rows as u64,
                });
                remainder.row_count -= excess_rows as u64;
                remainder.transaction_count = remainder.transaction_count.saturating_sub(1);
            }
        }
        remainder.transaction_count = remainder.transaction_count.min(remainder.row_count).max(1);
        sizes.record(remainder);
        sizes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each interval is its commits and its rows.
    fn estimate_sizes(intervals: &[(u64, u64)], max_writer_count: u64) -> Vec<(u64, u64)> {
        let intervals: Vec<_> = intervals
            .iter()
            .map(|&(transaction_count, row_count)| Totals {
                transaction_count,
                row_count,
            })
            .collect();
        TransactionSizes::estimate(&intervals, max_writer_count).list_sizes()
    }

    #[test]
    fn a_batch_update_does_not_raise_the_size_of_other_transactions() {
        let intervals = [(50, 50), (50, 50), (51, 5051), (50, 50), (51, 5051), (50, 50)];
        assert_eq!(estimate_sizes(&intervals, 302), [(1, 300), (5000, 2)]);
    }

    #[test]
    fn a_burst_of_small_transactions_is_not_a_large_one() {
        let intervals = [(10, 40), (10, 40), (2000, 8000), (10, 40)];
        assert_eq!(estimate_sizes(&intervals, 2030), [(4, 2030)]);
    }

    #[test]
    fn read_only_transactions_are_not_counted() {
        assert_eq!(estimate_sizes(&[(1050, 200); 4], 200), [(4, 200)]);
    }
}
