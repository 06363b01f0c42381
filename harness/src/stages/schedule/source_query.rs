//! The source's SELECT for a pass. Drivers and tools damage typed values, so the source renders each one as text.

use cdcbench_checker::Zone;

use crate::database::Protocol;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::introspect::quote_table;
use crate::model::{ColumnType, SourceColumn, SourceTable};
use crate::stages::adapter::{TargetColumn, TargetTable};

/// Reads one source table for a Doris table.
#[derive(Clone, Debug)]
pub struct SourceQuery {
    pub table: SourceTable,
    /// For a FROM clause. It leaves out the tables that inherit from this one.
    pub quoted_table: String,
    /// One for each column of the Doris table. Each gives NULL, or text that Doris casts to the source's value.
    pub expressions: Vec<String>,
    engine: Engine,
}

impl SourceQuery {
    /// `time_zone` is the zone in which Doris holds instants.
    pub(super) fn new(
        engine: Engine,
        source: &SourceTable,
        target: &TargetTable,
        time_zone: &str,
    ) -> Result<Self, BadInput> {
        let format_expression = |target_column: &TargetColumn| {
            let name = &target_column.source.name;
            let column = source.columns.iter().find(|column| column.name == *name);
            match (column, engine.get_dialect().protocol) {
                (Some(column), Protocol::Mysql) => format_mysql_text(engine, column, time_zone),
                (Some(column), Protocol::Postgres) => format_postgres_text(engine, column, time_zone),
                // Another shard has the column.
                (None, _) => Ok("NULLIF('', '')".to_owned()),
            }
        };
        let only_keyword = if source.is_inheritable { "ONLY " } else { "" };
        Ok(Self {
            table: source.clone(),
            quoted_table: format!("{only_keyword}{}", quote_table(engine, &source.name)),
            expressions: target.columns.iter().map(format_expression).collect::<Result<_, _>>()?,
            engine,
        })
    }

    /// Each result column is named as in `target`.
    pub fn format_select(&self, target: &TargetTable) -> String {
        let format_item = |(expression, column): (&String, &TargetColumn)| {
            format!("{expression} AS {}", self.engine.quote(&column.source.name))
        };
        let items = Vec::from_iter(self.expressions.iter().zip(&target.columns).map(format_item));
        format!("SELECT {} FROM {}", items.join(", "), self.quoted_table)
    }
}

/// `None` for a zone whose offset changes.
fn find_offset_seconds(time_zone: &str) -> Result<Option<i32>, BadInput> {
    let zone: Zone = time_zone.parse().map_err(BadInput::new)?;
    Ok(zone.find_fixed_offset_seconds())
}

fn format_mysql_text(engine: Engine, column: &SourceColumn, time_zone: &str) -> Result<String, BadInput> {
    let name = engine.quote(&column.name);
    let value = match column.column_type {
        // FLOAT prints only six digits and DOUBLE(m,d) is rounded, but MySQL cuts the text of a sum at 22 characters.
        ColumnType::Float | ColumnType::Double => {
            format!("IF(CONCAT({name}) + 0e0 = {name} + 0e0, CONCAT({name}), CONCAT({name} + 0e0))")
        }
        ColumnType::Year | ColumnType::Bits { bit_count: 1 } => format!("{name} + 0"),
        ColumnType::Bits { bit_count } => format!("LPAD(BIN({name}), {bit_count}, '0')"),
        ColumnType::Binary | ColumnType::Geometry => format!("REPLACE(TO_BASE64({name}), CHAR(10), '')"),
        ColumnType::Date | ColumnType::DateTime { .. } => format!("IF(LEFT({name}, 10) = '0000-00-00', NULL, {name})"),
        // The stored number depends on no session's zone. It is 0 for a zero date.
        ColumnType::Instant { .. } => {
            let offset_seconds = find_offset_seconds(time_zone)?.ok_or_else(|| {
                BadInput(format!(
                    "a batch route cannot convert the TIMESTAMP column {name} to `local-time-zone: {time_zone}`, \
                     since {engine} may lack its rules; give an offset, such as +08:00"
                ))
            })?;
            let seconds = format!("NULLIF(UNIX_TIMESTAMP({name}), 0) + {offset_seconds}");
            format!("TIMESTAMP '1970-01-01 00:00:00' + INTERVAL ({seconds}) SECOND")
        }
        _ => name,
    };
    Ok(format!("CONVERT({value} USING utf8mb4)"))
}

fn format_postgres_text(engine: Engine, column: &SourceColumn, time_zone: &str) -> Result<String, BadInput> {
    let name = engine.quote(&column.name);
    Ok(match column.column_type {
        ColumnType::Boolean => format!("{name}::int::text"),
        ColumnType::Binary => format!("translate(encode({name}, 'base64'), chr(10), '')"),
        ColumnType::Instant { .. } => {
            let zone = match find_offset_seconds(time_zone)? {
                Some(offset_seconds) => format!("INTERVAL '{offset_seconds} seconds'"),
                None => engine.literal(time_zone),
            };
            format!("({name} AT TIME ZONE {zone})::text")
        }
        ColumnType::Other if column.base_type == "money" => format!("{name}::numeric::text"),
        // A cast can differ from the type's output, as when it adds a mask to an `inet`.
        ColumnType::Other => format!("CASE WHEN {name}::text IS NOT NULL THEN format('%s', {name}) END"),
        _ => format!("{name}::text"),
    })
}
