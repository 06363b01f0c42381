//! Rules that give source tables other names in the target.

use fancy_regex::Regex;

use super::pattern::{compile_whole_match, entries};
use crate::TableName;

/// Which of the routes that match a table apply to it.
#[derive(Clone, Copy, Default)]
pub enum RouteMode {
    #[default]
    AllMatches,
    FirstMatch,
}

#[derive(Clone)]
pub struct Route {
    pub source: SourcePattern,
    pub sink: SinkTemplate,
}

impl Route {
    /// The target of the table with this `id` and this bare name, if the route matches it.
    pub(super) fn apply(&self, id: &str, table: &str) -> Option<TableName> {
        let groups = self.source.regex.captures(id).ok()??;
        let fill = |template: &NameTemplate| {
            let pieces = template.pieces.iter().map(|piece| match piece {
                Piece::Literal(text) => text,
                Piece::SourceTable => table,
                Piece::Group(number) => groups.get(*number).map_or("", |found| found.as_str()),
            });
            pieces.collect::<String>()
        };
        Some(TableName::new(fill(&self.sink.schema), fill(&self.sink.table)))
    }
}

/// A pattern that matches a table's whole id, with case.
#[derive(Clone)]
pub struct SourcePattern {
    pub(super) text: String,
    regex: Regex,
}

impl SourcePattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let alternatives: Vec<_> = entries(text).iter().map(|names| names.join(r"\.")).collect();
        Ok(Self {
            text: text.to_owned(),
            regex: compile_whole_match("", &alternatives.join("|"))?,
        })
    }
}

/// A target's `database.table`, in which `$1` stands for a group of the pattern, or `replace_symbol` for the table.
#[derive(Clone)]
pub struct SinkTemplate {
    pub(super) schema: NameTemplate,
    pub(super) table: NameTemplate,
}

impl SinkTemplate {
    pub fn parse(text: &str, replace_symbol: Option<&str>) -> Result<Self, String> {
        let mut names = text.trim().rsplit('.');
        let (table, schema) = names.next().zip(names.next()).ok_or("expected database.table")?;
        Ok(Self {
            schema: NameTemplate::parse(schema, replace_symbol)?,
            table: NameTemplate::parse(table, replace_symbol)?,
        })
    }
}

#[derive(Clone)]
enum Piece {
    Literal(String),
    /// The `replace-symbol`.
    SourceTable,
    /// `$1`, which counts only without a `replace-symbol`.
    Group(usize),
}

#[derive(Clone)]
pub(super) struct NameTemplate {
    pieces: Vec<Piece>,
    /// Matches every name that the template can give. Its first group is the source table's name.
    regex: Regex,
}

impl NameTemplate {
    fn parse(text: &str, replace_symbol: Option<&str>) -> Result<Self, String> {
        let mut parts = text.split(replace_symbol.unwrap_or("$"));
        let mut pieces = vec![Piece::Literal(parts.next().unwrap_or_default().to_owned())];
        for part in parts {
            let group_number = part.get(..1).and_then(|digit| digit.parse().ok());
            pieces.extend(match (replace_symbol, group_number) {
                (Some(_), _) => [Piece::SourceTable, Piece::Literal(part.to_owned())],
                (None, Some(number)) => [Piece::Group(number), Piece::Literal(part[1..].to_owned())],
                (None, None) => [Piece::Literal("$".to_owned()), Piece::Literal(part.to_owned())],
            });
        }
        let expressions = pieces.iter().map(|piece| match piece {
            Piece::Literal(text) => fancy_regex::escape(text),
            Piece::SourceTable => "(.+)".into(),
            Piece::Group(_) => ".*".into(),
        });
        let regex = Regex::new(&format!("(?s)^{}$", expressions.collect::<String>()));
        Ok(Self {
            pieces,
            regex: regex.map_err(|error| error.to_string())?,
        })
    }

    pub(super) fn can_produce(&self, name: &str) -> bool {
        self.regex.is_match(name).unwrap_or(true)
    }

    /// The source table's name that gives `name`. `None` if the template has no `replace-symbol`.
    pub(super) fn find_source_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        Some(self.regex.captures(name).ok()??.get(1)?.as_str())
    }
}
