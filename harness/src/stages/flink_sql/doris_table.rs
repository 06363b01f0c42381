//! The Doris table that a sink of a user's script loads.

use super::script::Script;
use super::table::{Column, FlinkTable};
use crate::model::{ColumnType, SourceColumn};
use crate::stages::adapter::{SqlDialect, SqlStatement, TargetColumn, TargetTable, parse_script};
use crate::stages::doris_sql::{ScriptStatement, TableDefinition};

impl Script {
    /// Reads a `CREATE TABLE` of Doris again, in its own dialect. Call it once all sinks are known.
    pub fn read_doris_table(&self, statement: &SqlStatement) -> Result<TableDefinition, String> {
        let earlier_lines = "\n".repeat(statement.line.saturating_sub(1) as usize);
        let text = earlier_lines + statement.get_text(0..statement.tokens.len());
        let sql = parse_script(&text, SqlDialect::Doris)?.swap_remove(0);
        let database = String::new();
        let mut table = TableDefinition::read(ScriptStatement { sql, database }).map_err(|error| error.0)?;
        let mut targets = self.list_sinks().filter_map(FlinkTable::find_target);
        if table.name.schema.is_empty()
            && let Some(target) = targets.find(|target| target.name == table.name.name)
        {
            table.name = target;
        }
        Ok(table)
    }

    /// The script's own definition of the table that `sink` loads.
    pub fn find_doris_table(&self, sink: &FlinkTable) -> Option<&TableDefinition> {
        let target = sink.find_target()?;
        self.doris_tables.iter().find(|table| table.name == target)
    }

    /// The key under which Doris holds the rows of `sink`. Empty if the script does not say.
    pub fn find_key<'a>(&'a self, sink: &'a FlinkTable) -> &'a [String] {
        match self.find_doris_table(sink) {
            Some(table) => &table.key,
            None => &sink.primary_key,
        }
    }
}

/// A table with the sink's columns and key. A column keeps its type in `planned`, which holds every source value.
pub(super) fn plan_target(sink: &FlinkTable, planned: &TargetTable) -> TargetTable {
    let convert_column = |column: &Column| {
        let planned_column = planned.columns.iter().find(|known| known.source.name == column.name);
        let mut target = planned_column.cloned().unwrap_or_else(|| describe_column(column));
        if !sink.primary_key.is_empty() {
            target.is_key = sink.primary_key.contains(&column.name);
        }
        target
    };
    let mut table = planned.clone();
    table.columns = sink.list_physical_columns().map(convert_column).collect();
    table.columns.sort_by_key(|column| !column.is_key);
    table
}

/// For a column that no source table has.
fn describe_column(column: &Column) -> TargetColumn {
    let column_type = match (column.type_name.as_str(), &column.type_arguments[..]) {
        ("BOOLEAN", _) => ColumnType::Boolean,
        ("TINYINT" | "SMALLINT" | "INT" | "INTEGER" | "BIGINT", _) => ColumnType::Integer {
            bit_count: 64,
            is_signed: true,
        },
        ("FLOAT", _) => ColumnType::Float,
        ("DOUBLE", _) => ColumnType::Double,
        ("DECIMAL", &[precision, scale]) => ColumnType::Decimal { precision, scale },
        ("DATE", _) => ColumnType::Date,
        ("TIMESTAMP" | "TIMESTAMP_LTZ", _) => ColumnType::DateTime { precision: 6 },
        _ => ColumnType::Text { max_length: None },
    };
    let source = SourceColumn {
        name: column.name.clone(),
        column_type,
        base_type: column.type_name.to_lowercase(),
        is_nullable: true,
    };
    TargetColumn::new(&source, false)
}
