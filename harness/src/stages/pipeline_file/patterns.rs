//! Moves table patterns into a run's own databases.
//!
//! A pattern is a list of regular expressions in which a bare dot ends a name and `\.` is any character. Each entry
//! gets the run's prefix in front, so that no pattern can match outside the run.

use std::collections::BTreeSet;

use cdcbench_reports::history::{Override, OverrideKind};
use fancy_regex::Regex;

use crate::input::BadInput;
use crate::model::Namespace;
use crate::stages::overrides::build_override;

pub(super) const STAND_IN_REASON: &str = "the scenario does not have that database";

/// How a pattern is matched.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::stages) enum Use {
    /// Name by name, as `tables` and transforms are.
    Selector,
    /// As one expression over the whole id, in which `|` also ends an entry.
    Route,
}

/// Splits at each of `marks` that is not escaped and not inside brackets of any kind.
pub(in crate::stages) fn split<'a>(pattern: &'a str, marks: &[char]) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut in_class) = (Vec::new(), 0, 0_usize, false);
    let mut chars = pattern.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '[' | ']' => in_class = c == '[',
            _ if in_class => {}
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ if depth == 0 && marks.contains(&c) => {
                parts.push(pattern[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.push(pattern[start..].trim());
    parts.retain(|part| !part.is_empty());
    parts
}

fn compile(pattern: &str) -> Result<Regex, BadInput> {
    let plain: Vec<_> = pattern.split(r"\.").map(|piece| piece.replace('.', r"\.")).collect();
    Regex::new(&format!("(?i)^(?:{})$", plain.join(".").replace(r"\,", ",")))
        .map_err(|error| BadInput(format!("`{pattern}` is not a valid pattern: {error}")))
}

fn matches(pattern: &str, name: &str) -> Result<bool, BadInput> {
    Ok(compile(pattern)?.is_match(name).unwrap_or(false))
}

pub(super) fn capture_groups(pattern: &str) -> Result<usize, BadInput> {
    Ok(compile(pattern)?.captures_len() - 1)
}

/// Rewrites patterns over MySQL's `database.table`.
pub(in crate::stages) struct Databases<'a> {
    namespace: &'a Namespace,
    /// The option that selects tables.
    key: &'static str,
    /// The database patterns in `tables`, if they match none of the run's databases and these stand in for them.
    foreign: BTreeSet<String>,
    /// The entries of `tables` that match none of the run's databases, although another entry does.
    unmatched_entries: Vec<String>,
    /// The database patterns of rules that were taken to match `foreign` without proof.
    assumed_patterns: BTreeSet<String>,
}

/// Whether a rule's database pattern matches the databases for which the run's stand in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Overlap {
    Disjoint,
    Proven,
    /// Both sides are regular expressions.
    Assumed,
}

impl<'a> Databases<'a> {
    pub(in crate::stages) fn new(namespace: &'a Namespace, key: &'static str, tables: &str) -> Result<Self, BadInput> {
        let entries = split(tables, &[',']);
        let mut foreign = BTreeSet::new();
        let mut unmatched_entries = Vec::new();
        for entry in &entries {
            let [.., database, _] = split(entry, &['.'])[..] else {
                return Err(BadInput(format!("`{entry}` in `{key}` must be DATABASE.TABLE")));
            };
            let regex = compile(database)?;
            if !namespace
                .databases
                .iter()
                .any(|name| regex.is_match(name).unwrap_or(false))
            {
                foreign.insert(database.to_owned());
                unmatched_entries.push((*entry).to_owned());
            }
        }
        if unmatched_entries.len() < entries.len() {
            foreign.clear();
        } else if namespace.declared {
            let names = namespace.databases.join(", ");
            return Err(BadInput(format!(
                "`{key}: {tables}` matches none of the scenario's databases ({names})"
            )));
        } else {
            unmatched_entries.clear();
        }
        Ok(Self {
            namespace,
            key,
            foreign,
            unmatched_entries,
            assumed_patterns: BTreeSet::new(),
        })
    }

    /// The parts of `tables`, and of the patterns rewritten so far, that the run cannot test as they are written.
    pub(in crate::stages) fn list_overrides(&self, tables: &str) -> Vec<Override> {
        let run_databases = Some(self.namespace.databases.join(","));
        let mut overrides = Vec::new();
        let mut add_override = |key: &str, values, reason| {
            overrides.push(build_override(key, values, OverrideKind::Behavior, reason));
        };
        if let Some(replaced) = self.describe_replaced_databases(tables) {
            let key = format!("{} (database)", self.key);
            add_override(&key, [Some(replaced), run_databases.clone()], STAND_IN_REASON);
        }
        if let Some(entries) = join_entries(&self.unmatched_entries) {
            let key = format!("{} (entry)", self.key);
            add_override(
                &key,
                [Some(entries), None],
                "it matches none of the scenario's databases",
            );
        }
        if let Some(patterns) = join_entries(&self.assumed_patterns) {
            let reason = "it is assumed to match the databases of `tables`";
            add_override("rules (database)", [Some(patterns), run_databases], reason);
        }
        overrides
    }

    /// What the run's databases stand in for. With several, all of `tables`, since their tables are no longer apart.
    fn describe_replaced_databases(&self, tables: &str) -> Option<String> {
        if self.foreign.len() > 1 {
            Some(split(tables, &[',']).join(","))
        } else {
            self.foreign.first().cloned()
        }
    }

    pub(in crate::stages) fn rewrite(&mut self, pattern: &str, used: Use) -> Result<String, BadInput> {
        compile(pattern)?;
        let marks: &[char] = if used == Use::Route { &[',', '|'] } else { &[','] };
        let entries = split(pattern, marks)
            .into_iter()
            .map(|entry| self.rewrite_entry(entry, used));
        Ok(entries.collect::<Result<Vec<_>, _>>()?.join(","))
    }

    fn rewrite_entry(&mut self, entry: &str, used: Use) -> Result<String, BadInput> {
        let prefix = &self.namespace.prefix;
        let entry = entry.trim_start_matches('^');
        let rewritten = match split(entry, &['.'])[..] {
            [database, table] => format!("{}.{table}", self.rewrite_database(database, "")?),
            [_, database, table] if used == Use::Selector => {
                format!("{}.{table}", self.rewrite_database(database, "")?)
            }
            _ => self.rewrite_whole_id(entry)?,
        };
        Ok(format!("{prefix}{rewritten}"))
    }

    /// Rewrites an entry whose dot is matched by `\.`, as in `shop\.*`, or is inside a group.
    fn rewrite_whole_id(&mut self, entry: &str) -> Result<String, BadInput> {
        let starts_with_wildcard = entry.trim_start_matches('(').starts_with(r"\.");
        if self.foreign.is_empty() || starts_with_wildcard {
            return Ok(entry.to_owned());
        }
        let end_index = entry.find(r"\.").unwrap_or(entry.len());
        let (database, rest) = entry.split_at(end_index);
        if !rest.is_empty() && compile(database).is_ok() {
            // A repeated wildcard can also match the rest of a longer database name.
            let suffix = if rest[2..].starts_with(['*', '+']) { r"\.*" } else { "" };
            return Ok(self.rewrite_database(database, suffix)? + rest);
        }
        self.rewrite_group(entry)
    }

    /// Rewrites each alternative of the group that starts `entry`, as in `(shop.a|shop.b)`.
    fn rewrite_group(&mut self, entry: &str) -> Result<String, BadInput> {
        let opening = ["(?:", "("].into_iter().find(|opening| entry.starts_with(opening));
        let mut closing_indices = entry.match_indices(')').map(|(index, _)| index);
        let closing_index = closing_indices.find(|index| compile(&entry[..=*index]).is_ok());
        let (Some(opening), Some(closing_index)) = (opening, closing_index) else {
            return Ok(entry.to_owned());
        };
        let mut alternatives = Vec::new();
        for alternative in split(&entry[opening.len()..closing_index], &['|']) {
            alternatives.push(match split(alternative, &['.'])[..] {
                [database, table] => format!("{}.{table}", self.rewrite_database(database, "")?),
                _ => self.rewrite_whole_id(alternative)?,
            });
        }
        Ok(format!(
            "{opening}{}{}",
            alternatives.join("|"),
            &entry[closing_index..]
        ))
    }

    /// Replaces `pattern` by the run's databases if, followed by `suffix`, it matches those that they stand in for.
    fn rewrite_database(&mut self, pattern: &str, suffix: &str) -> Result<String, BadInput> {
        let pattern = pattern.trim_start_matches('^');
        let full_pattern = grouped(pattern) + suffix;
        match self.find_overlap(&full_pattern)? {
            Overlap::Disjoint => return Ok(grouped(pattern)),
            Overlap::Assumed => {
                self.assumed_patterns.insert(full_pattern);
            }
            Overlap::Proven => {}
        }
        // As many groups as before, so that `$2` in a route still means the same one.
        let groups = capture_groups(pattern)?;
        let names: Vec<_> = self
            .namespace
            .databases
            .iter()
            .map(|name| fancy_regex::escape(name))
            .collect();
        Ok(format!(
            "{}{}{}",
            "(".repeat(groups),
            grouped(&names.join("|")),
            ")".repeat(groups)
        ))
    }

    /// A pattern that matches no database of `tables` is disjoint, so that a rule which never applied still does not.
    fn find_overlap(&self, pattern: &str) -> Result<Overlap, BadInput> {
        let mut overlap = Overlap::Disjoint;
        for captured in &self.foreign {
            let is_match = match (is_plain_name(pattern), is_plain_name(captured)) {
                (true, _) => matches(captured, pattern)?,
                (false, true) => matches(pattern, captured)?,
                (false, false) => {
                    overlap = Overlap::Assumed;
                    pattern == r"\.*" || pattern == grouped(captured)
                }
            };
            if is_match {
                return Ok(Overlap::Proven);
            }
        }
        Ok(overlap)
    }

    /// The run's name for a database that an expression names.
    pub(super) fn name(&self, name: &str) -> String {
        match self.find_overlap(&fancy_regex::escape(name)) {
            Ok(Overlap::Proven | Overlap::Assumed) => self.namespace.main_database(),
            _ => format!("{}{name}", self.namespace.prefix),
        }
    }
}

fn is_plain_name(pattern: &str) -> bool {
    pattern.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-'))
}

fn join_entries<'a>(entries: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let entries: Vec<_> = entries.into_iter().map(String::as_str).collect();
    (!entries.is_empty()).then(|| entries.join(","))
}

/// The databases that a pattern over PostgreSQL's three-part ids names, with commas between them.
pub(super) fn list_postgres_databases(pattern: &str) -> String {
    let entries = split(pattern, &[',']).into_iter().map(|entry| split(entry, &['.']));
    let databases: BTreeSet<_> = entries.filter(|names| names.len() == 3).map(|names| names[0]).collect();
    Vec::from_iter(databases).join(",")
}

fn grouped(pattern: &str) -> String {
    if split(pattern, &['|']).len() > 1 {
        format!("(?:{pattern})")
    } else {
        pattern.to_owned()
    }
}

/// Rewrites a pattern over PostgreSQL's ids. An entry of `schema.table` gets a database only if `always`.
pub(super) fn in_database(pattern: &str, database: &str, always: bool) -> Result<String, BadInput> {
    compile(pattern)?;
    let entries = split(pattern, &[','])
        .into_iter()
        .map(|entry| match split(entry, &['.'])[..] {
            [own, schema, table] => {
                let groups = capture_groups(own)?;
                Ok(format!(
                    "{}{database}{}.{schema}.{table}",
                    "(".repeat(groups),
                    ")".repeat(groups)
                ))
            }
            [_, _] if always => Ok(format!("{database}.{entry}")),
            _ if always => Err(BadInput(format!("`{entry}` must be DATABASE.SCHEMA.TABLE"))),
            _ => Ok(entry.to_owned()),
        });
    Ok(entries.collect::<Result<Vec<_>, _>>()?.join(","))
}
