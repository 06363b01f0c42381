//! The mistakes of a script that merges several source tables into one.

use super::declared_mapping::NamePart;
use super::script::{Script, TableCopy, Value};
use super::source_options::{SourceKind, TABLE_KEY, matches_name};
use super::table::FlinkTable;
use crate::stages::Mistake;
use crate::stages::pipeline_file::split_pattern;

/// A column with one of these words in its name is taken to say where a row comes from.
const ORIGIN_WORDS: [&str; 7] = ["db", "database", "schema", "shard", "table", "tbl", "tenant"];

fn is_plain_name(pattern: &str) -> bool {
    !pattern.contains(['*', '+', '?', '|', '[', '{', '.']) && !pattern.contains(r"\d") && !pattern.contains(r"\w")
}

fn names_origin(column_name: &str) -> bool {
    let name = column_name.to_lowercase();
    name.split('_').any(|word| ORIGIN_WORDS.contains(&word))
}

pub(super) fn inspect_pattern(source: &FlinkTable) -> Vec<Mistake> {
    let Some(pattern) = source.find_table_pattern() else {
        return Vec::new();
    };
    let mut mistakes = Vec::new();
    for pattern in [&pattern.schema, &pattern.table] {
        let stem: String = pattern
            .chars()
            .take_while(|&c| c.is_alphanumeric() || c == '_')
            .collect();
        let backup_name = format!("{}_bak", stem.trim_end_matches('_'));
        if !stem.is_empty() && matches_name(pattern, &backup_name) {
            mistakes.push(Mistake::note(format!(
                "the pattern `{pattern}` also matches a name such as `{backup_name}`, whose rows would be merged too; \
                 match only the shards, as with `{stem}[0-9]+`"
            )));
        }
    }
    let is_database_source = source.get_source_kind() != Some(SourceKind::Kafka);
    if is_database_source && split_pattern(&pattern.table, &['|']).len() > 1 {
        mistakes.push(Mistake::problem(format!(
            "the connector appends '{TABLE_KEY}' to the database's pattern as it is, so only the first alternative of \
             `{0}` is read; write `({0})`",
            pattern.table
        )));
    }
    mistakes
}

pub(super) fn inspect_merge(script: &Script, copy: &TableCopy) -> Vec<Mistake> {
    let Some(pattern) = copy.source.find_table_pattern() else {
        return Vec::new();
    };
    let parts = [(NamePart::Schema, &pattern.schema), (NamePart::Table, &pattern.table)];
    let varying_parts = parts.into_iter().filter(|(_, pattern)| !is_plain_name(pattern));
    let varying_parts = Vec::from_iter(varying_parts.map(|(part, _)| part));
    if varying_parts.is_empty() {
        return Vec::from_iter(inspect_separate_sources(script, copy));
    }
    let mut mistakes = Vec::new();
    for (name, value) in copy.list_assignments() {
        if let Value::Literal(text) = value
            && names_origin(name)
        {
            mistakes.push(Mistake::problem(format!(
                "`{name}` is the constant '{text}', so the rows of every shard name one origin; select a column declared \
                 as METADATA FROM 'database_name' or 'table_name'"
            )));
        }
    }
    mistakes.extend(inspect_merged_key(script, copy, &varying_parts));
    mistakes
}

/// `varying_parts` are the parts of a name in which the source's tables can differ.
fn inspect_merged_key(script: &Script, copy: &TableCopy, varying_parts: &[NamePart]) -> Option<Mistake> {
    let key_values = list_key_values(script, copy);
    // An expression may combine the parts.
    if key_values.is_empty() || key_values.iter().any(|value| matches!(value, Value::Expression)) {
        return None;
    }
    let is_missing = |part: &&NamePart| {
        !key_values
            .iter()
            .any(|value| copy.find_name_part(*value) == Some(**part))
    };
    let describe_part = |part: &NamePart| if *part == NamePart::Table { "table" } else { "database" };
    let missing_parts = Vec::from_iter(varying_parts.iter().filter(is_missing).map(describe_part));
    if missing_parts.is_empty() {
        return None;
    }
    let text = describe_collision(script, copy, &missing_parts.join(" and "));
    // A script that records its rows' origin does not count on ids that are unique across shards.
    let records_origin = |(name, value): (&str, Value)| {
        copy.find_name_part(value).is_some() || (matches!(value, Value::Literal(_)) && names_origin(name))
    };
    Some(if copy.list_assignments().any(records_origin) {
        Mistake::problem(text)
    } else {
        Mistake::note(text)
    })
}

/// For shards that each have a source table of their own.
fn inspect_separate_sources(script: &Script, copy: &TableCopy) -> Option<Mistake> {
    let shares_target = |other: &TableCopy| {
        other.source.name != copy.source.name && other.sink.find_target() == copy.sink.find_target()
    };
    let key_values = list_key_values(script, copy);
    let is_source_column = |value: &Value| matches!(value, Value::Column(_)) && copy.find_name_part(*value).is_none();
    let lacks_origin = !key_values.is_empty() && key_values.iter().all(is_source_column);
    (lacks_origin && script.list_copies().iter().any(shares_target))
        .then(|| Mistake::note(describe_collision(script, copy, "table")))
}

fn list_key_values<'a>(script: &Script, copy: &TableCopy<'a>) -> Vec<Value<'a>> {
    let key = script.find_key(copy.sink);
    let is_key = |name: &str| key.iter().any(|key_name| key_name.eq_ignore_ascii_case(name));
    let assignments = copy.list_assignments().filter(|(name, _)| is_key(name));
    assignments.map(|(_, value)| value).collect()
}

fn describe_collision(script: &Script, copy: &TableCopy, missing_part: &str) -> String {
    format!(
        "`{}` merges several tables under the key ({}), which lacks each row's {missing_part}, so shards with equal ids \
         overwrite and delete each other's rows; add that to the key, from a METADATA column",
        copy.sink.name,
        script.find_key(copy.sink).join(", ")
    )
}
