//! Flink CDC's table patterns, in which a bare `.` separates names and `\.` is any character.

use std::fmt;
use std::sync::LazyLock;

use fancy_regex::Regex;

use crate::TableName;

/// Finds a `$` that is neither escaped nor in a character class, and is followed by a word character.
static MISPLACED_ANCHOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^(?:\\.|\[[^\]]*\]|[^\\\[])*\$\w").expect("a valid pattern"));

/// The pieces between bare `separator`s, with escaped ones unescaped. A comma in `{1,2}` is not bare.
fn split(text: &str, separator: char) -> Vec<String> {
    let mut pieces = Vec::new();
    let mut piece = String::new();
    let mut in_braces = false;
    let mut chars = text.chars();
    while let Some(next) = chars.next() {
        match next {
            '\\' => match chars.next() {
                Some(escaped) if escaped == separator => piece.push(escaped),
                other => piece.extend(['\\'].into_iter().chain(other)),
            },
            _ if next == separator && !in_braces => pieces.push(std::mem::take(&mut piece)),
            _ => {
                in_braces = (in_braces || next == '{') && next != '}';
                piece.push(next);
            }
        }
    }
    pieces.push(piece);
    pieces.iter().map(|piece| piece.trim().to_owned()).collect()
}

fn split_entries(text: &str) -> impl Iterator<Item = String> {
    split(text, ',').into_iter().filter(|entry| !entry.is_empty())
}

/// Each entry of the list, as its names.
pub(super) fn entries(text: &str) -> Vec<Vec<String>> {
    split_entries(text).map(|entry| split(&entry, '.')).collect()
}

pub(super) fn compile_whole_match(flags: &str, expression: &str) -> Result<Regex, String> {
    let hint = r"`.` separates names and `\.` is any character, so every table of shop is `shop.\.*`";
    if expression.is_empty() || expression.starts_with('*') || expression.contains(r"\.*") {
        return Err(hint.into());
    }
    if MISPLACED_ANCHOR.is_match(expression).unwrap_or(false) {
        return Err(r"no name continues after `$`, which matches its end; write `\$` for a dollar sign".into());
    }
    // Without `(?s)`, a name with a newline in it matches no wildcard.
    Regex::new(expression)
        .and_then(|_| Regex::new(&format!("(?s){flags}^(?:{expression})$")))
        .map_err(|error| format!("{error}; {hint}"))
}

/// Rejects `db.a|db.b` and `db.a; db.b` for MySQL, where each would be split into three names and miss `db.a`.
fn reject_joined_entries(text: &str) -> Result<(), &'static str> {
    let is_separator = |character: char| character.is_whitespace() || matches!(character, '|' | ';' | '\u{ff0c}');
    for names in entries(text) {
        if let [_, middle, _] = &names[..]
            && middle.contains(is_separator)
            && !middle.contains('(')
        {
            return Err("separate entries with commas");
        }
    }
    Ok(())
}

/// One comma-separated entry of a [`Selector`].
#[derive(Clone)]
struct Entry {
    text: String,
    schema: Regex,
    table: Regex,
}

impl Entry {
    fn parse(text: String) -> Result<Self, String> {
        let names = split(&text, '.');
        let ([schema, table] | [_, schema, table]) = &names[..] else {
            return Err("each entry must be database.table, or database.schema.table".to_owned());
        };
        Ok(Self {
            schema: compile_whole_match("(?i)", schema)?,
            table: compile_whole_match("(?i)", table)?,
            text,
        })
    }
}

/// Matches schema and table apart, in either case. The database of a three-part entry is not looked at.
#[derive(Clone, Default)]
pub struct Selector {
    entries: Vec<Entry>,
    /// The result for a name on which an expression reaches its backtracking limit.
    matches_if_undecided: bool,
}

impl Selector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let entries = split_entries(text).map(Entry::parse).collect::<Result<_, _>>()?;
        Ok(Self {
            entries,
            matches_if_undecided: false,
        })
    }

    /// Like [`Self::parse`], for a source whose tables have names of two parts.
    pub fn parse_for_mysql(text: &str) -> Result<Self, String> {
        reject_joined_entries(text)?;
        Self::parse(text)
    }

    /// The first name of the first entry, which must have three.
    pub fn get_postgres_database(&self) -> Result<String, String> {
        match self.entries.first().map(|entry| split(&entry.text, '.')).as_deref() {
            Some([database, _, _]) => Ok(database.clone()),
            _ => Err("PostgreSQL tables are database.schema.table".to_owned()),
        }
    }

    /// For the selected tables: one that may be selected is compared.
    pub(super) fn match_if_undecided(&mut self) {
        self.matches_if_undecided = true;
    }

    fn matches_name(&self, regex: &Regex, name: &str) -> bool {
        regex.is_match(name).unwrap_or(self.matches_if_undecided)
    }

    fn matches_entry(&self, entry: &Entry, table: &TableName) -> bool {
        self.matches_name(&entry.schema, &table.schema) && self.matches_name(&entry.table, &table.name)
    }

    pub(super) fn matches(&self, table: &TableName) -> bool {
        self.entries.iter().any(|entry| self.matches_entry(entry, table))
    }

    pub(super) fn matches_schema(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| self.matches_name(&entry.schema, name))
    }

    /// The entries, as written, that match none of `tables`.
    pub(super) fn find_unmatched_entries(&self, tables: &[TableName]) -> Vec<String> {
        let is_unmatched = |entry: &&Entry| !tables.iter().any(|table| self.matches_entry(entry, table));
        self.entries
            .iter()
            .filter(is_unmatched)
            .map(|entry| entry.text.clone())
            .collect()
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let texts: Vec<_> = self.entries.iter().map(|entry| entry.text.as_str()).collect();
        f.write_str(&texts.join(", "))
    }
}
