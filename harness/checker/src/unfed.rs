//! Reports target tables and columns that have no source.

use crate::{GapKind, NotCompared, Options, Report, SchemaChange, SchemaDifference, TableName};

pub(crate) fn format_object_name(table: &TableName, column: Option<&str>) -> String {
    column.map_or(table.to_string(), |column| format!("{table}.{column}"))
}

/// Reports a target table, or a column of one, that nothing feeds. It `could_be_fed` if the plan would fill it from a
/// source table or column that the account does not see.
pub(crate) fn report_unfed(
    table: &TableName,
    column: Option<&str>,
    could_be_fed: bool,
    options: &Options,
    report: &mut Report,
) {
    if could_be_fed && options.requires_coverage && !options.mirrors {
        let name = format_object_name(table, column);
        let why = "the target has it, and the source does not, or hides it from this account";
        report
            .not_compared
            .push(NotCompared::about_object(GapKind::NoSource, name, why));
        return;
    }
    let (what, extra_kind) = match column {
        Some(column) => (format!("column {column} of {table}"), SchemaChange::ExtraColumn),
        None => (format!("table {table}"), SchemaChange::ExtraTable),
    };
    let (kind, detail) = if options.mirrors {
        (
            SchemaChange::Leftover,
            format!("{what} is gone from the source, and still in the target"),
        )
    } else {
        (extra_kind, format!("{what} has no source, and was not read"))
    };
    report.schema.push(SchemaDifference {
        kind,
        table: table.clone(),
        column: column.map(String::from),
        detail,
    });
}
