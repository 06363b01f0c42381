//! What `run` and `report` print.

use crate::{Results, Run, view};

/// A few lines on one run: its verdict, its figures, and any wrong rows.
pub fn summary(run: &Run) -> String {
    view::summary(run).text()
}

/// One line a run, and a comparison if they have several pipelines.
pub fn scoreboard(results: &Results) -> String {
    view::scoreboard(results).text()
}
