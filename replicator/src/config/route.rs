//! Which Doris tables a source table goes to.

use cdcbench_pipeline_config::units::parse_choice;
use cdcbench_pipeline_config::{Block, ParseResult, find_nearest};
use fancy_regex::Regex;
use indexmap::IndexSet;

use super::UnmatchedEntry;
use super::pattern::{self, Case};
use super::source::Engine;
use crate::model::TableName;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    pub database: String,
    pub table: String,
}

#[derive(Debug, Clone, Default)]
pub struct Routes {
    rules: Vec<Rule>,
    first_match_only: bool,
    /// `database.` when table ids have three parts, else empty.
    id_prefix: String,
}

#[derive(Debug, Clone)]
struct Rule {
    source: Regex,
    /// `source-table` as the file spells it.
    source_text: String,
    database: String,
    table: String,
    replace_symbol: Option<String>,
}

impl Routes {
    pub(super) fn read(rules: Vec<Block>, settings: &mut Block, engine: &Engine) -> ParseResult<Self> {
        let mode = |text: &str| parse_choice(text, &[("ALL_MATCH", false), ("FIRST_MATCH", true)]);
        let id_prefix = engine
            .get_id_database()
            .map(|database| format!("{database}."))
            .unwrap_or_default();
        Ok(Self {
            rules: rules
                .into_iter()
                .map(|rule| Rule::read(rule, !id_prefix.is_empty()))
                .collect::<ParseResult<_>>()?,
            first_match_only: settings.value("route-mode", mode)?.unwrap_or(false),
            id_prefix,
        })
    }

    /// A text that is equal for equal rules and route modes, and differs otherwise.
    pub fn describe(&self) -> String {
        let rules = self
            .rules
            .iter()
            .map(|rule| (&rule.source_text, &rule.database, &rule.table, &rule.replace_symbol));
        serde_json::json!([self.first_match_only, self.id_prefix, Vec::from_iter(rules)]).to_string()
    }

    /// At least one target, each once. With no matching rule a table keeps its namespace and name.
    pub fn targets(&self, namespace: &str, table: &str) -> Vec<Target> {
        let id = self.format_id(namespace, table);
        let limit = if self.first_match_only { 1 } else { usize::MAX };
        let routed = self.rules.iter().filter_map(|rule| rule.target(&id, table)).take(limit);
        let targets: IndexSet<Target> = routed.collect();
        if targets.is_empty() {
            return vec![Target {
                database: namespace.to_owned(),
                table: table.to_owned(),
            }];
        }
        targets.into_iter().collect()
    }

    /// Whether the rules can send another source table where they send this one, for a source that cannot list its tables.
    pub fn may_merge(&self, namespace: &str, table: &str, target: &Target) -> bool {
        let id = self.format_id(namespace, table);
        let mut used_rules = self
            .rules
            .iter()
            .filter(|rule| rule.target(&id, table).as_ref() == Some(target));
        used_rules.any(|rule| {
            let mut others = self.rules.iter().filter(|other| other.source_text != rule.source_text);
            rule.may_merge() || others.any(|other| other.may_also_reach(rule, table))
        })
    }

    pub fn list_unmatched(&self, tables: &[&TableName]) -> Vec<UnmatchedEntry> {
        let ids = Vec::from_iter(
            tables
                .iter()
                .map(|name| self.format_id(name.get_namespace(), &name.table)),
        );
        let matches_nothing = |rule: &&Rule| !ids.iter().any(|id| rule.source.is_match(id).unwrap_or(true));
        let describe = |rule: &Rule| UnmatchedEntry {
            text: rule.source_text.clone(),
            nearest_name: find_nearest(&rule.source_text, ids.iter().map(String::as_str)).map(str::to_owned),
        };
        self.rules.iter().filter(matches_nothing).map(describe).collect()
    }

    fn format_id(&self, namespace: &str, table: &str) -> String {
        format!("{}{namespace}.{table}", self.id_prefix)
    }
}

impl Rule {
    fn read(mut block: Block, three_part_ids: bool) -> ParseResult<Self> {
        let (source, source_text) = block.required("source-table", |text| {
            Ok((source_regex(text, three_part_ids)?, text.to_owned()))
        })?;
        let replace_symbol = block.text("replace-symbol")?;
        let (database, table) = block.required("sink-table", |text| {
            let has_group = |group| (group < source.captures_len()).then_some("");
            if replace_symbol.is_none() && expand_groups(text, has_group).is_none() {
                return Err(format!(
                    "`source-table` has only {} groups in parentheses",
                    source.captures_len() - 1
                ));
            }
            match text.split('.').collect::<Vec<_>>().as_slice() {
                [database, table] | [_, database, table] if !database.is_empty() && !table.is_empty() => {
                    Ok(((*database).to_owned(), (*table).to_owned()))
                }
                _ => Err("expected database.table".into()),
            }
        })?;
        block.take("description");
        block.finish()?;
        Ok(Self {
            source,
            source_text,
            database,
            table,
            replace_symbol,
        })
    }

    /// Whether `source-table` varies in a part that `sink-table` leaves out.
    fn may_merge(&self) -> bool {
        let mut omitted_parts = IndexSet::new();
        for mut segments in pattern::entries(&self.source_text) {
            if self.keeps_table_name() {
                segments.pop();
            }
            omitted_parts.insert(self.remove_kept_groups(&segments.join("/")));
        }
        omitted_parts.len() > 1 || omitted_parts.iter().any(|part| is_variable(part))
    }

    /// Whether this rule can have the target that `other` gives to `table`.
    fn may_also_reach(&self, other: &Self, table: &str) -> bool {
        let entries = pattern::entries(&self.source_text);
        let mut table_patterns = entries.iter().filter_map(|segments| segments.last());
        let may_match_name = table_patterns.any(|pattern| pattern == table || is_variable(pattern));
        self.database == other.database && self.table == other.table && (may_match_name || !self.keeps_table_name())
    }

    fn keeps_table_name(&self) -> bool {
        self.replace_symbol
            .as_ref()
            .is_some_and(|symbol| self.table.contains(symbol) || self.database.contains(symbol))
    }

    /// Removes the capture groups that `sink-table` refers to.
    fn remove_kept_groups(&self, pattern: &str) -> String {
        let template = format!("{}.{}", self.database, self.table);
        let mut remainder = String::new();
        let mut group_count = 0;
        // For each open group, whether it is kept.
        let mut open_groups = Vec::new();
        for (index, character) in pattern.char_indices() {
            if character == '(' {
                let is_capturing = !pattern[index..].starts_with("(?");
                group_count += usize::from(is_capturing);
                open_groups.push(is_capturing && template.contains(&format!("${group_count}")));
            }
            if !open_groups.contains(&true) {
                remainder.push(character);
            }
            if character == ')' {
                open_groups.pop();
            }
        }
        remainder
    }

    fn target(&self, id: &str, table: &str) -> Option<Target> {
        let groups = self.source.captures(id).ok()??;
        let fill = |template: &str| match &self.replace_symbol {
            Some(symbol) => Some(template.replace(symbol, table)),
            None => expand_groups(template, |group| {
                Some(groups.get(group).map_or("", |found| found.as_str()))
            }),
        };
        Some(Target {
            database: fill(&self.database)?,
            table: fill(&self.table)?,
        })
    }
}

/// Whether a regular expression can match more than one name. An escaped punctuation mark is literal.
fn is_variable(pattern: &str) -> bool {
    let mut characters = pattern.chars();
    while let Some(character) = characters.next() {
        let is_operator = match character {
            '\\' => characters.next().is_some_and(char::is_alphanumeric),
            other => ".*+?[{|".contains(other),
        };
        if is_operator {
            return true;
        }
    }
    false
}

/// One expression over the whole id, so that groups may span names.
fn source_regex(text: &str, three_part_ids: bool) -> Result<Regex, String> {
    let entries = pattern::entries(text);
    for segments in &entries {
        if segments.iter().any(|segment| segment.starts_with('*')) {
            return Err(r"`.` separates names and `\.` is any character, so any name is \.*".into());
        }
        // A dot inside a group, or beside an alternative, need not separate two parts of one id.
        let is_one_name =
            |segment: &String| !segment.contains('|') && segment.matches('(').count() == segment.matches(')').count();
        if segments.len() == 3 && !three_part_ids && segments.iter().all(is_one_name) {
            let fix = "drop the first, or on PostgreSQL set `table-id.include-database: true`";
            return Err(format!("table ids have two parts, so three can never match; {fix}"));
        }
    }
    let alternatives: Vec<String> = entries.iter().map(|segments| segments.join(r"\.")).collect();
    pattern::compile(&alternatives.join("|"), Case::Significant)
}

/// Replaces `$1` to `$9`. As in Java, `$1_x` is group 1 followed by `_x`.
fn expand_groups<'a>(template: &str, group: impl Fn(usize) -> Option<&'a str>) -> Option<String> {
    let mut parts = template.split('$');
    let mut expanded = parts.next()?.to_owned();
    for part in parts {
        match part.chars().next().and_then(|digit| digit.to_digit(10)) {
            Some(number) => expanded.extend([group(number as usize)?, &part[1..]]),
            None => expanded.extend(["$", part]),
        }
    }
    Some(expanded)
}
