//! What makes a Doris table a poor target for a source's changes.

use super::table::{ALLOCATION_KEY, REPLICA_COUNT_KEY};
use super::{TableDefinition, TableModel};
use crate::stages::Mistake;

impl TableDefinition {
    /// Those that the definition alone shows.
    pub fn find_mistakes(&self) -> Vec<Mistake> {
        let subject = self.format_subject();
        let mut mistakes = Vec::new();
        if self.model == TableModel::Aggregate {
            mistakes.push(Mistake::problem(format!(
                "{subject} has an AGGREGATE KEY, so no delete reaches it, and an update or a repeated row is \
                 aggregated again; use UNIQUE KEY, and aggregate in a materialized view"
            )));
        }
        if self.count_replicas() == Some(1) {
            mistakes.push(Mistake::note(format!(
                "{subject} has one replica, so one dead BE stops all its loads; outside a test, set \
                 `{REPLICA_COUNT_KEY}` to 3"
            )));
        }
        let whole_second_columns = self.list_whole_second_columns();
        if !whole_second_columns.is_empty() {
            mistakes.push(Mistake::note(format!(
                "{subject} has DATETIME without fractions (`{}`), so Doris rounds the source's milliseconds away; \
                 write DATETIME(3) or DATETIME(6) where the source has them",
                whole_second_columns.join("`, `")
            )));
        }
        if let Some(name) = self.properties.get("function_column.sequence_col")
            && whole_second_columns
                .iter()
                .any(|column| column.eq_ignore_ascii_case(name))
        {
            mistakes.push(Mistake::note(format!(
                "{subject} has the sequence column `{name}` in whole seconds, which cannot order two changes of one \
                 second; use a version number or a log position"
            )));
        }
        mistakes
    }

    /// For a unique table whose key does not identify which of `sources` a row came from.
    pub fn describe_shard_collision(&self, sources: &str) -> Mistake {
        Mistake::note(format!(
            "{} merges {sources} under the key (`{}`), so rows with equal keys overwrite and delete each other; unless \
             keys are unique across all shards, add both the source's database and its table to the key",
            self.format_subject(),
            self.key.join("`, `")
        ))
    }

    fn format_subject(&self) -> String {
        format!("line {}: table `{}`", self.statement.sql.line, self.name.name)
    }

    /// `None` if the definition leaves it to Doris.
    fn count_replicas(&self) -> Option<u32> {
        let Some(allocation) = self.properties.get(ALLOCATION_KEY) else {
            return self.properties.get(REPLICA_COUNT_KEY)?.trim().parse().ok();
        };
        let read_count = |entry: &str| entry.rsplit(':').next()?.trim().parse::<u32>().ok();
        let mut counts = allocation.split(',').map(read_count);
        counts.try_fold(0, |total: u32, count| total.checked_add(count?))
    }

    /// `DATETIME(0)` is taken to be intended.
    fn list_whole_second_columns(&self) -> Vec<&str> {
        let columns = self.columns.iter();
        columns
            .filter(|column| column.type_name.starts_with("DATETIME") && column.type_argument.is_none())
            .map(|column| column.name.as_str())
            .collect()
    }
}
