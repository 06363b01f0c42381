//! Random schema changes on the generated tables.

use std::time::Duration;

use anyhow::Result;
use rand::RngExt;

use super::generator::FaultGenerator;
use crate::engine::Engine;
use crate::fault::context::FaultContext;

const COLUMN_TYPES: [&str; 4] = [
    "INT",
    "INT NOT NULL DEFAULT 7",
    "SMALLINT DEFAULT -1",
    "INT DEFAULT (20 + 22)",
];

pub(in crate::fault) struct SchemaChange {
    pub at: Duration,
    pub sql: String,
}

impl SchemaChange {
    pub async fn execute(&self, context: &FaultContext<'_>) -> Result<()> {
        let mut session = context.env.source().connect(Some(&context.database)).await?;
        Ok(session.execute(&self.sql).await?)
    }
}

impl FaultGenerator {
    /// Changes only columns that it added itself, so that the workload's statements stay valid. `tables` is not empty.
    pub(super) fn draw_schema_changes(
        &mut self,
        entry_index: u64,
        engine: Engine,
        tables: &[String],
    ) -> Vec<SchemaChange> {
        let change_count = self.random.count.div_ceil(2) + 1;
        let mut added_columns: Vec<(&String, String)> = Vec::new();
        let mut changes = Vec::new();
        for slot in 0..change_count {
            let new_name = format!("chaos_{entry_index}_{slot}");
            let adds_column = added_columns.is_empty() || self.rng.random_bool(0.4);
            let sql = if adds_column {
                let table = &tables[self.rng.random_range(0..tables.len())];
                let column_type = self.choose_one(&COLUMN_TYPES);
                added_columns.push((table, new_name.clone()));
                format!("ALTER TABLE {table} ADD COLUMN {new_name} {column_type}")
            } else {
                let (table, column) = added_columns.swap_remove(self.rng.random_range(0..added_columns.len()));
                let (clause, remaining_column) = match self.rng.random_range(0..3) {
                    0 => (format!("DROP COLUMN {column}"), None),
                    1 => (format!("RENAME COLUMN {column} TO {new_name}"), Some(new_name)),
                    _ => ((engine.get_dialect().format_widening_clause)(&column), Some(column)),
                };
                added_columns.extend(remaining_column.map(|column| (table, column)));
                format!("ALTER TABLE {table} {clause}")
            };
            let at = self.draw_offset(slot, change_count);
            changes.push(SchemaChange { at, sql });
        }
        changes
    }
}
