//! Patterns of the pipeline file that match no table, which are most often misspelt.

use crate::config::{Pipeline, UnmatchedEntry};
use crate::model::{Result, TableName};
use crate::source::Source;

#[derive(Debug, Default)]
pub struct UnmatchedPatterns {
    /// Entries of `tables`.
    pub selections: Vec<String>,
    /// Routes and transforms.
    pub rules: Vec<String>,
}

/// `replicated` are the tables that the source has selected and accepted.
pub async fn find_unmatched_patterns(
    pipeline: &Pipeline,
    source: &dyn Source,
    replicated: &[&TableName],
) -> Result<UnmatchedPatterns> {
    let unmatched = describe_unmatched(pipeline, replicated);
    if unmatched.selections.is_empty() && unmatched.rules.is_empty() {
        return Ok(unmatched);
    }
    // An entry may match a partition or a rejected table, and the nearest name may be that of any table.
    let all_tables = source.list_tables().await?;
    let exclusions = &pipeline.source.tables.exclude;
    let candidates = all_tables
        .iter()
        .filter(|name| !exclusions.matches(name.get_namespace(), &name.table));
    Ok(describe_unmatched(pipeline, &Vec::from_iter(candidates)))
}

fn describe_unmatched(pipeline: &Pipeline, tables: &[&TableName]) -> UnmatchedPatterns {
    let selection = &pipeline.source.tables;
    let is_selected = |name: &&TableName| selection.matches(name.get_namespace(), &name.table);
    let selected_tables = Vec::from_iter(tables.iter().copied().filter(is_selected));
    let selections = selection.include.list_unmatched(tables).into_iter().map(|entry| {
        describe_entry(
            "`tables`",
            &entry,
            "table that the account can see and `tables.exclude` leaves in",
        )
    });
    let transforms = pipeline
        .transforms
        .iter()
        .flat_map(|rule| rule.tables.list_unmatched(&selected_tables));
    let routes = pipeline.routes.list_unmatched(&selected_tables);
    let mut rules = Vec::from_iter(transforms.map(|entry| describe_entry("a transform", &entry, "selected table")));
    rules.extend(
        routes
            .iter()
            .map(|entry| describe_entry("a route", entry, "selected table")),
    );
    UnmatchedPatterns {
        selections: selections.collect(),
        rules,
    }
}

fn describe_entry(owner: &str, entry: &UnmatchedEntry, candidate: &str) -> String {
    let hint = entry
        .nearest_name
        .as_ref()
        .map(|name| format!("; the nearest name is `{name}`"))
        .unwrap_or_default();
    format!("the pattern `{}` of {owner} matches no {candidate}{hint}", entry.text)
}
