//! A profile as the text of a scenario.

use anyhow::{Result, ensure};
use cdcbench_reports::history::RowCounts;
use indexmap::IndexSet;
use serde_json::{Value, json};

use super::generator_limits::{can_generate_rows, count_possible_keys};
use super::{Profile, ddl};
use crate::introspect::{TableDefinition, TypeFamily};

/// About what a server adds to a row, and what a column that is not text takes.
const ROW_OVERHEAD_BYTES: u64 = 30;
const PLAIN_COLUMN_BYTES: u64 = 6;
/// A smaller table's size is mostly empty pages.
const MIN_ROWS_FOR_SIZE: u64 = 1000;

pub struct ScenarioText {
    pub yaml: String,
    /// Where the scenario differs from the database. `yaml` begins with them, as comments.
    pub notes: Vec<String>,
}

impl Profile {
    /// Row changes a second.
    pub fn compute_rate(&self) -> f64 {
        let generated_tables = self.tables.iter().filter(|table| can_generate_rows(table));
        self.convert_to_rate(generated_tables.map(|table| self.get_changes(table).total()).sum())
    }

    /// No table is filled past `max_rows`.
    pub fn to_scenario(&self, name: &str, max_rows: u64) -> Result<ScenarioText> {
        let rate = self.compute_rate();
        ensure!(
            rate > 0.0,
            "nothing was written to these tables while they were watched; watch for longer"
        );
        let mut notes = self.notes.clone();
        let mut tables = Vec::new();
        for table in &self.tables {
            if can_generate_rows(table) {
                tables.push(self.describe_table(table, max_rows, &mut notes));
            } else {
                notes.push(format!(
                    "{} stays empty: the types of its key or columns cannot be generated",
                    table.name
                ));
            }
        }
        let setup = ddl::build_setup(self.engine, &self.tables, &mut notes);
        let uncounted_events = self.activity.uncounted_events;
        if uncounted_events > 0 {
            notes.push(format!(
                "the rows of {uncounted_events} log events could not be counted, so the rate is too low"
            ));
        }
        let seconds = self.activity.duration.as_secs();
        let scenario = json!({
            "name": name,
            "description": format!("The tables and writes of a live database, watched for {seconds} s."),
            "source": self.engine,
            "databases": self.tables.iter().map(|table| &table.name.schema).collect::<IndexSet<_>>(),
            "tables": tables,
            "setup": setup,
            "steps": [{"load": {"rate": rate, "for": "60s", "rows_per_txn": self.describe_transaction_sizes()}}],
        });
        let comments: String = notes
            .iter()
            .map(|note| format!("# {}\n", note.replace(char::is_control, " ")))
            .collect();
        Ok(ScenarioText {
            yaml: comments + &serde_saphyr::to_string(&scenario)?,
            notes,
        })
    }

    fn get_changes(&self, table: &TableDefinition) -> RowCounts {
        self.activity.changes.get(&table.name).copied().unwrap_or_default()
    }

    /// To four significant digits.
    fn convert_to_rate(&self, count: u64) -> f64 {
        let rate = count as f64 / self.activity.duration.as_secs_f64();
        format!("{rate:.3e}").parse().unwrap_or(rate)
    }

    fn describe_transaction_sizes(&self) -> Value {
        match self.activity.transaction_sizes.list_sizes().as_slice() {
            [(size, _)] => json!(size),
            sizes => sizes
                .iter()
                .map(|(size, count)| (size.to_string(), json!(count)))
                .collect(),
        }
    }

    fn describe_table(&self, table: &TableDefinition, max_rows: u64, notes: &mut Vec<String>) -> Value {
        let name = &table.name;
        let sequences = self.key_sequences.get(name);
        let capacity = match sequences {
            Some(sequences) => sequences.count_possible_rows(table),
            None => count_possible_keys(&table.find_row_key()),
        };
        let real_row_count = self.row_counts[name];
        let row_count = real_row_count.min(max_rows).min(capacity);
        if row_count < real_row_count {
            notes.push(format!(
                "{name} has about {real_row_count} rows; the scenario fills {row_count}"
            ));
        }

        let changes = self.get_changes(table);
        let weight = self.convert_to_rate(changes.total());
        let mut entry = json!({"name": name.name, "database": name.schema, "rows": row_count, "weight": weight});
        if changes.total() > 0 {
            entry["mix"] = json!({
                "insert": self.convert_to_rate(changes.inserts),
                "update": self.convert_to_rate(changes.updates),
                "delete": self.convert_to_rate(changes.deletes),
            });
        }
        if let Some(skew) = self
            .activity
            .update_spreads
            .get(name)
            .and_then(|spread| spread.estimate_skew(row_count))
        {
            entry["skew"] = json!(skew);
        }
        if let Some(sequences) = sequences {
            entry["key_sequence"] = json!(sequences.row_key);
            if !sequences.alternate_keys.is_empty() {
                entry["alternate_keys"] = json!(sequences.alternate_keys);
            }
        }
        if let Some(bytes) = estimate_text_bytes(table).filter(|_| real_row_count >= MIN_ROWS_FOR_SIZE) {
            entry["value_bytes"] = json!(bytes);
        }
        entry
    }
}

/// The mean length of a value in the table's text columns. `None` if it has none, or the server has no estimate.
fn estimate_text_bytes(table: &TableDefinition) -> Option<u64> {
    let text_count = table
        .columns
        .iter()
        .filter(|column| column.get_family() == TypeFamily::Text)
        .count() as u64;
    let other_bytes = ROW_OVERHEAD_BYTES + PLAIN_COLUMN_BYTES * (table.columns.len() as u64 - text_count);
    let row_bytes = Some(table.estimated_row_bytes).filter(|&bytes| bytes > 0)?;
    Some(
        row_bytes
            .saturating_sub(other_bytes)
            .checked_div(text_count)?
            .clamp(1, 1 << 20),
    )
}
