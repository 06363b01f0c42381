//! Flink CDC's table patterns: regular expressions in which `.` separates names and `\.` is any character.

use cdcbench_pipeline_config::find_nearest;
use fancy_regex::{Regex, RegexBuilder};

use crate::model::TableName;

/// A comma-separated list of `[database.]namespace.table` patterns, matched in full and ignoring case.
///
/// A namespace is a MySQL database or a PostgreSQL schema.
#[derive(Debug, Clone, Default)]
pub struct TablePattern {
    entries: Vec<Entry>,
    text: String,
}

#[derive(Debug, Clone)]
struct Entry {
    /// The regular expressions of the namespace and the table.
    segments: [String; 2],
    database: Option<String>,
    namespace: Regex,
    table: Regex,
    /// The namespace has one of [`WRONG_SEPARATORS`] and no parentheses.
    has_separator_in_namespace: bool,
}

/// A part of a pattern that matches no table.
#[derive(Debug)]
pub struct UnmatchedEntry {
    pub text: String,
    pub nearest_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    /// The regular expression reached its backtracking limit.
    Undecided,
    Yes,
}

impl TablePattern {
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        let entries = entries(text)
            .into_iter()
            .map(Entry::new)
            .collect::<Result<Vec<_>, _>>()?;
        if entries.is_empty() {
            return Err("it names no table".into());
        }
        Ok(Self {
            entries,
            text: text.to_owned(),
        })
    }

    pub(super) fn match_all() -> Self {
        Self::parse(r"\.*.\.*").expect("a valid pattern")
    }

    pub fn matches(&self, namespace: &str, table: &str) -> bool {
        self.test(namespace, table) == Match::Yes
    }

    fn test(&self, namespace: &str, table: &str) -> Match {
        self.entries
            .iter()
            .map(|entry| entry.test(namespace, table))
            .max()
            .unwrap_or(Match::No)
    }

    pub fn list_unmatched(&self, tables: &[&TableName]) -> Vec<UnmatchedEntry> {
        let matches_nothing = |entry: &&Entry| {
            tables
                .iter()
                .all(|name| entry.test(name.get_namespace(), &name.table) == Match::No)
        };
        let describe = |entry: &Entry| UnmatchedEntry {
            text: entry.format(),
            nearest_name: entry.find_nearest_name(tables),
        };
        self.entries.iter().filter(matches_nothing).map(describe).collect()
    }

    /// Rejects `db.a|db.b` and `db.a; db.b` on a source whose table ids have two parts. The first parses as the three
    /// names `db`, `a|db` and `b`, and so would not match `db.a`.
    pub(super) fn check_two_part_ids(&self) -> Result<(), String> {
        if self
            .entries
            .iter()
            .any(|entry| entry.database.is_some() && entry.has_separator_in_namespace)
        {
            return Err(format!(
                "`{}` has two entries with no comma between them; separate entries with commas",
                self.text
            ));
        }
        Ok(())
    }

    /// The pattern as the file spells it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The first of three segments, which must be the same plain name in every entry.
    pub(super) fn database(&self) -> Result<String, String> {
        let first = self.entries.first().and_then(|entry| entry.database.as_ref());
        let is_plain = |name: &&String| !name.contains(['*', '+', '?', '[', '(', '|', '\\', '.']);
        let shared = first
            .filter(is_plain)
            .filter(|_| self.entries.iter().all(|e| e.database.as_ref() == first));
        let expected = r"PostgreSQL tables are database.schema.table with one database, such as shop.public.\.*";
        shared.cloned().ok_or_else(|| expected.into())
    }
}

impl Entry {
    fn new(segments: Vec<String>) -> Result<Self, String> {
        let (database, namespace, table) = match segments.as_slice() {
            [namespace, table] => (None, namespace, table),
            [database, namespace, table] => (Some(database.clone()), namespace, table),
            _ => return Err(format!("each entry needs two or three parts; {DOTS}")),
        };
        Ok(Self {
            segments: [namespace.clone(), table.clone()],
            database,
            namespace: compile(namespace, Case::Ignored)?,
            table: compile(table, Case::Ignored)?,
            has_separator_in_namespace: namespace.contains(WRONG_SEPARATORS) && !namespace.contains('('),
        })
    }

    fn test(&self, namespace: &str, table: &str) -> Match {
        match test_name(&self.namespace, namespace) {
            Match::No => Match::No,
            namespace_match => namespace_match.min(test_name(&self.table, table)),
        }
    }

    fn format(&self) -> String {
        let segments = self.database.iter().chain(&self.segments);
        Vec::from_iter(segments.map(|segment| segment.replace('.', r"\."))).join(".")
    }

    /// The nearest table in the namespaces that match, or else the nearest namespace.
    fn find_nearest_name(&self, tables: &[&TableName]) -> Option<String> {
        let [namespace, table] = &self.segments;
        let is_in_namespace = |name: &&&TableName| test_name(&self.namespace, name.get_namespace()) != Match::No;
        let table_names = Vec::from_iter(tables.iter().filter(is_in_namespace).map(|name| name.table.as_str()));
        let nearest = if table_names.is_empty() {
            find_nearest(namespace, tables.iter().map(|name| name.get_namespace()))
        } else {
            find_nearest(table, table_names)
        };
        nearest.map(str::to_owned)
    }
}

/// `tables` less `tables.exclude`.
#[derive(Debug, Clone)]
pub struct Selection {
    pub include: TablePattern,
    pub exclude: TablePattern,
}

impl Selection {
    /// A table is skipped only if the patterns prove that it should be.
    pub fn matches(&self, namespace: &str, table: &str) -> bool {
        self.include.test(namespace, table) != Match::No && self.exclude.test(namespace, table) != Match::Yes
    }
}

/// What people type between two entries in place of an ASCII comma.
const WRONG_SEPARATORS: [char; 5] = ['|', ';', ' ', '\n', '\u{ff0c}'];

const DOTS: &str = r"`.` separates names and `\.` is any character, so all tables of shop are shop.\.*";

#[derive(PartialEq)]
pub(super) enum Case {
    Ignored,
    Significant,
}

pub(super) fn compile(regex: &str, case: Case) -> Result<Regex, String> {
    if regex.is_empty() || regex.starts_with('*') {
        return Err(DOTS.into());
    }
    if has_text_after_end_anchor(regex) {
        return Err(r"`$` means the end of a name, so this can never match; write `\$` for a dollar sign".into());
    }
    // The flag `s` makes "any character" include a newline, which a quoted name can contain.
    let anchored = format!("(?s)^(?:{regex})$");
    // Alone first: an unbalanced `a)|(b` would compile inside the anchoring group.
    Regex::new(regex)
        .and_then(|_| {
            RegexBuilder::new(&anchored)
                .case_insensitive(case == Case::Ignored)
                .build()
        })
        .map_err(|error| format!("{error}; {DOTS}"))
}

/// Whether an unescaped `$` precedes a character of a name, as in `v$session`.
fn has_text_after_end_anchor(regex: &str) -> bool {
    let mut is_in_class = false;
    let mut characters = regex.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '\\' => _ = characters.next(),
            '[' => is_in_class = true,
            ']' => is_in_class = false,
            '$' if !is_in_class
                && characters
                    .peek()
                    .is_some_and(|next| next.is_alphanumeric() || *next == '_') =>
            {
                return true;
            }
            _ => {}
        }
    }
    false
}

fn test_name(regex: &Regex, name: &str) -> Match {
    match regex.is_match(name) {
        Ok(true) => Match::Yes,
        Ok(false) => Match::No,
        Err(_) => Match::Undecided,
    }
}

/// Splits at commas and then at dots, giving ordinary regular expressions.
pub(super) fn entries(text: &str) -> Vec<Vec<String>> {
    let (mut entries, mut segments, mut segment) = (Vec::new(), Vec::new(), String::new());
    let mut in_braces = false;
    let mut chars = text.chars().chain([',']);
    while let Some(c) = chars.next() {
        match c {
            '\\' => match chars.next() {
                Some(plain @ ('.' | ',')) => segment.push(plain),
                other => segment.extend([c].into_iter().chain(other)),
            },
            '.' => segments.push(std::mem::take(&mut segment)),
            ',' if !in_braces => {
                segments.push(std::mem::take(&mut segment));
                entries.push(std::mem::take(&mut segments));
            }
            _ => {
                in_braces = c == '{' || (in_braces && c != '}');
                segment.push(c);
            }
        }
    }
    if !segment.is_empty() {
        // An unclosed brace or a last backslash swallowed the end; let it be reported.
        entries.push(vec![segment]);
    }
    let trimmed = entries
        .into_iter()
        .map(|entry| entry.iter().map(|part| part.trim().to_owned()).collect::<Vec<_>>());
    trimmed.filter(|entry| entry != &[""]).collect()
}
