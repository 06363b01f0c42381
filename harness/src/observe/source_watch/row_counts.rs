//! Detects writers that the scenario does not know of, such as a pipeline that deletes the rows it should replicate.

use std::collections::HashMap;

use super::{Authorship, SourceWatch, queries};

impl SourceWatch {
    /// Describes each table that only the workload should have written, and whose row count it does not explain. Each
    /// is reported once. Call it while the workload is idle, and only if the source has lost no commit.
    pub async fn check_row_counts(&self) -> Vec<String> {
        let mut sessions = HashMap::new();
        let mut mismatches = Vec::new();
        for (table, totals) in self
            .workload_state
            .list_tables()
            .iter()
            .zip(self.workload_state.list_totals())
        {
            let is_cascade_target = self.state.lock().cascade_targets.contains(&table.name);
            if is_cascade_target || !self.is_exclusive(&table.name) {
                continue;
            }
            let session = sessions.entry(table.server).or_default();
            let Ok(Some(row_count)) = self.read_table(session, table, queries::read_row_count).await else {
                continue;
            };
            let expected = totals.compute_row_count_range(table);
            // `setup` may have inserted rows before the table's first checksum.
            let has_extra_rows = row_count > *expected.end() && !self.has_sql;
            let bound = if row_count < *expected.start() {
                format!("at least {}", expected.start())
            } else if has_extra_rows {
                format!("at most {}", expected.end())
            } else {
                continue;
            };
            self.state.lock().raise_authorship(&table.name, Authorship::Shared);
            mismatches.push(format!(
                "the generated rows of {}: its row count at the source is {row_count} and should be {bound}, so the \
                 pipeline or another client has written to the source",
                self.namespace.plain(&table.name.to_string())
            ));
        }
        mismatches
    }
}
