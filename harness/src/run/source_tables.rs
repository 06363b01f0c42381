//! Names the source's tables, from which follow the Doris databases that the pipeline must be granted.

use std::collections::BTreeSet;

use cdcbench_checker::TableName;

use crate::engine::Engine;
use crate::engine::script::Statement;

/// First words of statements that can add a table or give it another name.
const CATALOG_KEYWORDS: [&str; 7] = ["create", "alter", "rename", "do", "call", "execute", "commit"];

pub fn can_name_tables(statement: &Statement) -> bool {
    statement.sql.starts_with("/*") || CATALOG_KEYWORDS.iter().any(|keyword| statement.starts_with(keyword))
}

/// Every name that `statement` could spell out for a table, when it runs in `current_schema`. A pipeline sees a new
/// table as soon as the harness does, so its grant must come first. A wrong guess only grants one more name under the
/// run's prefix.
pub fn guess_table_names(statement: &Statement, engine: Engine, current_schema: &str) -> Vec<TableName> {
    let is_separator = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-' | '$' | '.');
    let unquoted = statement.sql.replace(['"', '`'], "");
    let mut schemas = BTreeSet::from([current_schema.to_owned()]);
    let mut tables = BTreeSet::new();
    // PostgreSQL folds a name that is not quoted.
    for text in [unquoted.to_lowercase(), unquoted] {
        let words = Vec::from_iter(text.split(is_separator).filter(|word| !word.is_empty()));
        tables.extend(words.iter().flat_map(|word| word.rsplit('.').next()).map(str::to_owned));
        if !engine.has_nested_schemas() {
            continue;
        }
        schemas.extend(
            words
                .iter()
                .filter_map(|word| word.split_once('.'))
                .map(|(schema, _)| schema.to_owned()),
        );
        // CREATE SCHEMA, SET SCHEMA and ALTER SCHEMA ... RENAME end with the new schema's name.
        if words.iter().any(|word| word.eq_ignore_ascii_case("schema")) {
            schemas.extend(words.last().map(|word| (*word).to_owned()));
        }
    }
    schemas
        .iter()
        .flat_map(|schema| tables.iter().map(move |table| TableName::new(schema, table)))
        .collect()
}
