//! What a run shows about a route's rows, whatever its speed.

use crate::page::Cell;
use crate::result::Rule;
use crate::{Outcome, Run, Verdict};

/// Ordered by severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Correctness {
    Right,
    Undecided,
    /// The rows were right at each check, but readers saw a wrong state in between.
    Transient,
    Stops,
    Wrong,
}

impl Correctness {
    pub const KEY: &str = "Each scenario's cell is the route's worst run. \"Transient\" means that the rows were right \
        in the end, but readers saw a wrong state on the way. \"Stops\" means that it halted with no wrong row.";

    pub fn classify(run: &Run) -> Self {
        let of_outcome = match run.outcome {
            // Whether a stop was the right one is among the reasons.
            Outcome::Consistent | Outcome::Stopped => Self::Right,
            Outcome::Unknown => Self::Undecided,
            Outcome::Diverged => Self::Wrong,
        };
        let of_reasons = run.reasons.iter().map(|reason| match (reason.rule, reason.verdict) {
            (Rule::Rate | Rule::Threshold, _) => Self::Right,
            // The scenario expected a stop, which proved unnecessary.
            (Rule::Stop, Verdict::Fail) if run.outcome == Outcome::Consistent => Self::Right,
            (_, Verdict::Pass | Verdict::Inconclusive) => Self::Undecided,
            (Rule::Anomaly | Rule::NeverSeen, _) => Self::Transient,
            _ if run.outcome == Outcome::Stopped => Self::Stops,
            _ => Self::Wrong,
        });
        of_reasons.fold(of_outcome, Ord::max)
    }

    pub fn to_cell(self) -> Cell {
        match self {
            Self::Right => Cell::judged(Verdict::Pass, "right"),
            Self::Undecided => Cell::judged(Verdict::Inconclusive, "undecided"),
            Self::Transient => Cell::judged(Verdict::Fail, "transient"),
            Self::Stops => Cell::judged(Verdict::Fail, "stops"),
            Self::Wrong => Cell::judged(Verdict::Fail, "wrong"),
        }
    }
}
