//! A batch route's passes, and their load on the source.

use crate::judge::megabytes;
use crate::page::units::{self, count, number};
use crate::page::{Block, Cell, Figure};
use crate::result::Passes;

pub(super) fn list_figures(passes: &Passes) -> Vec<Figure> {
    let mut details = vec![format!("{} failed, {} killed", passes.failed, passes.killed)];
    if let Some((mean, max)) = passes.mean_seconds.zip(passes.max_seconds) {
        details.push(format!("mean {}, max {}", units::seconds(mean), units::seconds(max)));
    }
    let completed_count = Cell::number(count(passes.completed));
    let mut figures = vec![Figure::new("completed passes", completed_count, details.join("; "))];
    if let Some((row_count, byte_count)) = passes.source_rows_per_pass.zip(passes.source_bytes_per_pass) {
        figures.push(Figure::new(
            "source rows per pass",
            Cell::number(number(row_count)),
            units::megabytes(megabytes(byte_count as u64)),
        ));
    }
    if let Some((row_count, byte_count)) = passes.source_rows_per_change.zip(passes.source_bytes_per_change) {
        figures.push(Figure::new(
            "source rows per change",
            Cell::number(number(row_count)),
            format!("{} bytes, after the snapshot", number(byte_count)),
        ));
    }
    figures
}

pub(super) fn build_incomplete_table(passes: &Passes, max_rows: usize) -> Block {
    let rows = passes.incomplete_tables.iter().take(max_rows).map(|windows| {
        vec![
            windows.table.as_str().into(),
            Cell::number(count(windows.passes)),
            Cell::number(count(windows.min_rows)),
            Cell::number(count(windows.expected_rows)),
            Cell::maybe(windows.seconds, units::seconds),
        ]
    });
    Block::table(["table", "passes", "fewest rows", "of", "time in all"], rows)
}
