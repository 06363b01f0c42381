//! What becomes of a source table's rows, and where they go.

mod expr;
mod mapping;
mod rule;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::expr::Event;
pub use self::mapping::{Fault, Mapping, Scratch};
use self::rule::Program;
use crate::config::{Pipeline, Transform};
use crate::model::{CauseKind, Error, Result, TableName, TableSchema};
use crate::sink::DorisTable;

/// The endings that online schema-change tools give their working tables.
const WORKING_SUFFIXES: &[&str] = &[
    "gho", "ghc", "ghk", "del", "new", "old", "shadow", "tmp", "temp", "bak", "backup",
];

const REMEDY: &str = "change the transform rule";

/// Refuses the mistakes in transform rules that can be found without looking at a table.
pub fn check(pipeline: &Pipeline) -> Result<()> {
    let compiled = pipeline
        .transforms
        .iter()
        .try_for_each(|rule| Program::compile(pipeline, rule, None).map(drop));
    compiled.map_err(|cause| Error::stop(cause, REMEDY))
}

/// `None` for a table that has no rule, or no key.
pub fn mapping(pipeline: &Pipeline, table: &Arc<TableSchema>) -> Result<Option<Arc<Mapping>>> {
    let rule = pipeline
        .transform_for(table.name.get_namespace(), &table.name.table)
        .filter(|_| !table.key.is_empty());
    let Some(rule) = rule else { return Ok(None) };
    let mapping = Mapping::new(pipeline, rule, table)
        .map_err(|cause| Error::table(&table.name, CauseKind::UnsupportedSchema, cause, REMEDY))?;
    if !rule.primary_keys_are_unique && !mapping.has_unique_key(pipeline) {
        return Err(build_duplicate_key_error(rule, &mapping));
    }
    Ok(Some(Arc::new(mapping)))
}

fn build_duplicate_key_error(rule: &Transform, mapping: &Mapping) -> Error {
    let cause = format!(
        "line {}: `primary-keys` ({}) contains no unique key of the source table unchanged, so rows that share it \
         would overwrite each other",
        rule.line,
        rule.primary_keys.join(", ")
    );
    let remediation = format!(
        "add {} to `primary-keys`, or set `primary-keys-are-unique: true` in the rule if no two rows ever share it",
        mapping.find_missing_key_columns().join(", ")
    );
    Error::table(&mapping.source.name, CauseKind::UnsupportedSchema, cause, remediation)
}

/// The Doris tables that a source table feeds. A working table such as `_orders_gho`, whose name Doris would refuse,
/// feeds none: its rows arrive when it is renamed into place.
pub fn targets(pipeline: &Pipeline, table: &TableName) -> Vec<DorisTable> {
    let targets = pipeline.routes.targets(table.get_namespace(), &table.table).into_iter();
    let kept = targets.filter(|target| !is_working_table(&target.table));
    kept.map(|target| DorisTable {
        database: target.database,
        table: target.table,
    })
    .collect()
}

fn is_working_table(name: &str) -> bool {
    let suffix = name.rsplit('_').next().unwrap_or_default();
    name.starts_with('_') && WORKING_SUFFIXES.iter().any(|known| suffix.eq_ignore_ascii_case(known))
}

/// What a source table's rows hold in the shard column of a merged table.
pub fn shard(pipeline: &Pipeline, table: &TableName) -> String {
    match &pipeline.sink.shard_name {
        Some(server) => format!("{server}:{table}"),
        None => table.to_string(),
    }
}
