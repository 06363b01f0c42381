//! The search for the highest rate that holds.

use serde::{Deserialize, Serialize};

/// A pipeline that misses at this share of the first rate misses for some reason other than rate.
const LOWEST_SHARE: u64 = 64;

/// Rates in rows a second.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bracket {
    pub held: Option<u64>,
    pub missed: Option<u64>,
}

/// Steps away from a first rate until the result changes, then halves the gap.
#[derive(Debug, Clone)]
pub struct Search {
    first: u64,
    step: f64,
    /// The share of the rate to which the gap is narrowed.
    precision: f64,
    bracket: Bracket,
}

impl Search {
    /// From a rate that may be far from the answer.
    pub fn from_guess(rate: u64, precision: f64) -> Self {
        Self {
            first: rate.max(1),
            step: 2.0,
            precision,
            bracket: Bracket::default(),
        }
    }

    /// From an earlier round's answer, so the first steps are short.
    pub fn from_answer(rate: u64, precision: f64) -> Self {
        Self {
            step: (1.0 + precision).min(2.0),
            ..Self::from_guess(rate, precision)
        }
    }

    pub fn next_rate(&self) -> Option<u64> {
        match (self.bracket.held, self.bracket.missed) {
            (None, None) => Some(self.first),
            (Some(held), None) => Some(((held as f64 * self.step) as u64).max(held + 1)),
            (None, Some(missed)) => {
                let lower = ((missed as f64 / self.step).ceil() as u64).min(missed - 1);
                (lower >= (self.first / LOWEST_SHARE).max(1)).then_some(lower)
            }
            (Some(held), Some(missed)) => {
                let middle = (held as f64 * missed as f64).sqrt() as u64;
                (missed as f64 > held as f64 * (1.0 + self.precision) && middle > held).then_some(middle)
            }
        }
    }

    pub fn record(&mut self, rate: u64, held: bool) {
        if self.bracket != Bracket::default() {
            // Never more than double, which keeps the backlog of a miss small enough to drain.
            self.step = self.step.powi(2).min(2.0);
        }
        *if held {
            &mut self.bracket.held
        } else {
            &mut self.bracket.missed
        } = Some(rate);
    }

    pub fn bracket(&self) -> Bracket {
        self.bracket
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(mut search: Search, capacity: u64) -> (Bracket, usize) {
        let mut trials = 0;
        while let Some(rate) = search.next_rate() {
            search.record(rate, rate <= capacity);
            trials += 1;
        }
        (search.bracket(), trials)
    }

    #[test]
    fn the_answer_is_within_the_precision_and_never_above_the_truth() {
        for capacity in (20..200_000).step_by(997) {
            for search in [Search::from_guess(1000, 0.05), Search::from_answer(1000, 0.05)] {
                let (bracket, trials) = run(search, capacity);
                let held = bracket.held.unwrap_or_default();
                assert!(
                    held <= capacity && held as f64 * 1.05 + 2.0 >= capacity as f64 && trials < 20,
                    "{capacity}: {bracket:?}"
                );
            }
        }
    }

    #[test]
    fn a_round_that_starts_at_the_answer_takes_two_trials() {
        assert_eq!(run(Search::from_answer(1000, 0.05), 1020).1, 2);
    }

    #[test]
    fn it_gives_up_when_nothing_holds() {
        assert_eq!(
            run(Search::from_guess(6400, 0.05), 0),
            (
                Bracket {
                    held: None,
                    missed: Some(100)
                },
                7
            )
        );
        assert_eq!(run(Search::from_answer(1, 0.05), 0).1, 1);
    }
}
