//! Lists of regular expressions that select tables, as Debezium and Canal write them.
//!
//! Each entry must match a whole name, in either case.

use fancy_regex::Regex;

use super::Mistake;
use super::kafka_connect::Properties;
use super::pipeline_file::split_pattern;
use crate::input::BadInput;

/// What a list's entries are matched against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ListScope {
    Database,
    /// `DATABASE.TABLE`
    Table,
}

/// In a pipeline file `.` is a dot and `\.` is any character, which is the reverse of a regular expression.
pub(super) fn swap_dots(pattern: &str) -> String {
    let pieces = pattern.split(r"\.").map(|piece| piece.replace('.', r"\."));
    Vec::from_iter(pieces).join(".")
}

/// The list as `DATABASE.TABLE` patterns in the pipeline file's syntax.
pub(super) fn convert_list(key: &str, scope: ListScope, list: &str) -> Result<String, BadInput> {
    compile_list(key, list)?;
    let mut patterns = Vec::new();
    for entry in split_pattern(list, &[',', '|']) {
        let entry = entry.trim_start_matches('^').trim_end_matches('$');
        let (database, table) = if scope == ListScope::Database {
            (entry, ".*")
        } else {
            split_table_entry(entry).ok_or_else(|| {
                BadInput(format!(
                    r"`{entry}` in `{key}` cannot be moved to the run's databases; write it as DATABASE\.TABLE"
                ))
            })?
        };
        patterns.push(format!("{}.{}", swap_dots(database), swap_dots(table)));
    }
    Ok(patterns.join(","))
}

/// Undoes [`convert_list`].
pub(super) fn revert_list(scope: ListScope, patterns: &str) -> String {
    let revert_entry = |entry: &str| match split_pattern(entry, &['.'])[..] {
        [database, _] if scope == ListScope::Database => swap_dots(database),
        _ => swap_dots(entry),
    };
    Vec::from_iter(split_pattern(patterns, &[',']).into_iter().map(revert_entry)).join(",")
}

/// Splits at the dot between the names. Users write it as `\.`, as `[.]`, as a bare `.`, or within a final `.*`.
fn split_table_entry(entry: &str) -> Option<(&str, &str)> {
    let split_at = |(index, separator): (usize, &str)| {
        let database = &entry[..index];
        let table = &entry[index + separator.len()..];
        let is_quantified = table.starts_with(['*', '+', '?', '{']);
        let is_complete = |part: &str| !part.is_empty() && Regex::new(part).is_ok();
        (!is_quantified && is_complete(database) && is_complete(table)).then_some((database, table))
    };
    let mut separators = [r"\.", "[.]", "."].into_iter().flat_map(|dot| entry.match_indices(dot));
    separators.find_map(split_at).or_else(|| {
        let database = entry.strip_suffix(".*")?;
        let is_plain_name = database.chars().all(|c| c.is_alphanumeric() || c == '_');
        is_plain_name.then_some((if database.is_empty() { ".*" } else { database }, ".*"))
    })
}

fn compile_list(key: &str, list: &str) -> Result<Regex, BadInput> {
    let alternatives = split_pattern(list, &[',']).join("|").replace(r"\,", ",");
    Regex::new(&format!("(?i)^(?:{alternatives})$")).map_err(|error| BadInput(format!("`{key}` is not valid: {error}")))
}

/// An include list and its exclude list.
pub(super) struct NameFilter {
    included: Option<Regex>,
    excluded: Option<Regex>,
}

impl NameFilter {
    pub fn read(properties: &Properties, keys: [&str; 2]) -> Result<Self, BadInput> {
        let [included, excluded] = keys.map(|key| properties.get(key).map(|list| compile_list(key, list)).transpose());
        Ok(Self {
            included: included?,
            excluded: excluded?,
        })
    }

    /// A name on which an expression reaches its backtracking limit passes, so that its table is checked.
    pub fn passes(&self, name: &str) -> bool {
        let is_included = self
            .included
            .as_ref()
            .is_none_or(|list| list.is_match(name).unwrap_or(true));
        let is_excluded = self
            .excluded
            .as_ref()
            .is_some_and(|list| list.is_match(name).unwrap_or(false));
        is_included && !is_excluded
    }
}

/// Finds an entry such as `orders_.*`, which is meant for numbered shards.
pub(super) fn find_loose_entry(properties: &Properties, key: &str) -> Option<Mistake> {
    let entries = split_pattern(properties.get(key)?, &[',']);
    let entry = entries.into_iter().find(|entry| entry.contains("_.*"))?;
    Some(Mistake::note(format!(
        "`{entry}` in `{key}` also matches a copy whose name ends in `_bak`; if the suffix is a shard's number, write \
         `_[0-9]+` in place of `_.*`"
    )))
}
