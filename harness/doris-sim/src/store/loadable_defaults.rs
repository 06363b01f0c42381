//! The column defaults that an FE accepts in DDL, and that then make every load fail.

use super::schema::{Column, Schema};
use crate::error::{Outcome, doris_error, require};
use crate::sql::DefaultValue;
use crate::value::Type;

/// Doris 4.1 parses every default as an SQL expression when it plans a load.
pub fn check_loadable_defaults(schema: &Schema) -> Outcome<()> {
    let is_unparsable = schema.columns.iter().any(has_escaped_quote_in_default);
    require!(
        !is_unparsable,
        "SyntaxParseException: \nmismatched input after a column's default"
    );
    match schema.columns.iter().find_map(get_default_as_identifier) {
        Some(identifier) => Err(doris_error!(
            "AnalysisException: Unknown column '{identifier}' in 'table list"
        )),
        None => Ok(()),
    }
}

/// Doris doubles each quote of a text default. After a backslash, the second one then ends the literal.
fn has_escaped_quote_in_default(column: &Column) -> bool {
    matches!(&column.default, Some(DefaultValue::Text(text)) if text.replace(r"\\", "").contains(r"\'"))
}

/// The default of a numeric column if SQL reads it as an identifier, as it does `1e20` and `NaN`.
fn get_default_as_identifier(column: &Column) -> Option<&str> {
    let Some(DefaultValue::Text(text)) = &column.default else {
        return None;
    };
    let is_numeric = matches!(column.ty, Type::Float | Type::Double | Type::Decimal { .. });
    let magnitude = text.trim().trim_start_matches(['+', '-']);
    let is_word = magnitude.chars().all(char::is_alphanumeric) && magnitude.contains(char::is_alphabetic);
    (is_numeric && is_word).then_some(magnitude)
}
