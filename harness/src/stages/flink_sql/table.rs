//! A `CREATE TABLE` statement of Flink.

use std::ops::Range;

use cdcbench_checker::TableName;

use super::source_options::SourceKind;
use crate::stages::adapter::{Settings, SqlStatement, SqlToken};

pub(super) const CONNECTOR_KEY: &str = "connector";
pub(super) const DORIS_CONNECTOR: &str = "doris";
pub(super) const TABLE_IDENTIFIER_KEY: &str = "table.identifier";

#[derive(Clone, Debug)]
pub(super) struct FlinkTable {
    pub line: u64,
    /// Without its catalog and database.
    pub name: String,
    /// The statement up to `WITH`.
    pub head: String,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    pub connector: String,
    /// Without `connector`.
    pub options: Settings,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    pub name: String,
    /// Its first word, in upper case.
    pub type_name: String,
    /// The numbers in the type's parentheses.
    pub type_arguments: Vec<u32>,
    pub kind: ColumnKind,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum ColumnKind {
    Physical,
    Computed,
    Metadata { key: String },
}

impl Column {
    /// See [`find_fraction_digits`].
    pub fn find_fraction_digits(&self) -> Option<u32> {
        find_fraction_digits(&self.type_name, self.type_arguments.first().copied())
    }
}

/// The digits of a second's fraction, if the type is a timestamp of Flink or of Doris.
pub(super) fn find_fraction_digits(type_name: &str, precision: Option<u32>) -> Option<u32> {
    match type_name {
        "TIMESTAMP" | "TIMESTAMP_LTZ" => precision.or(Some(6)),
        "DATETIME" | "DATETIMEV2" => precision.or(Some(0)),
        _ => None,
    }
}

impl FlinkTable {
    /// `name_index` is the token after `TABLE`, and after any `IF NOT EXISTS`.
    pub fn parse(statement: &SqlStatement, name_index: usize) -> Result<Self, String> {
        let describe_problem = |problem: &str| format!("line {}: this CREATE TABLE {problem}", statement.line);
        let (name, name_range) = read_last_name(statement, name_index)?;
        let with_end = statement.find_keywords(&["WITH"]);
        let option_list = with_end.and_then(|index| statement.find_parenthesized(index));
        let option_list = option_list.ok_or_else(|| describe_problem("has no WITH (...)"))?;
        let column_list = statement.find_parenthesized(name_range.end);
        let column_list = column_list.filter(|_| option_list.end + 1 == statement.tokens.len());
        let column_list = column_list.ok_or_else(|| describe_problem("must list its columns, with no LIKE or AS"))?;

        let mut options = Settings::from_iter(statement.read_properties(option_list.clone())?);
        let connector = options.remove(CONNECTOR_KEY);
        let (columns, primary_key) = parse_columns(statement, column_list);
        let with_range = option_list.start - 2..statement.tokens.len();
        Ok(Self {
            line: statement.line,
            name,
            head: statement.replace_ranges(vec![(with_range, String::new())]),
            columns,
            primary_key,
            connector: connector.ok_or_else(|| describe_problem("has no 'connector'"))?,
            options,
        })
    }

    pub fn get_source_kind(&self) -> Option<SourceKind> {
        SourceKind::parse(&self.connector)
    }

    pub fn is_doris_sink(&self) -> bool {
        self.connector == DORIS_CONNECTOR
    }

    pub fn get_option(&self, key: &str) -> Option<&str> {
        self.options.get(key).map(String::as_str)
    }

    pub fn has_option_value(&self, key: &str, expected: &str) -> bool {
        self.get_option(key)
            .is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    /// The Doris table of a sink, in the file's names.
    pub fn find_target(&self) -> Option<TableName> {
        let identifier = self.get_option(TABLE_IDENTIFIER_KEY)?.replace('`', "");
        let (database, table) = identifier.split_once('.')?;
        Some(TableName::new(database, table))
    }

    pub fn list_physical_columns(&self) -> impl Iterator<Item = &Column> {
        let columns = self.columns.iter();
        columns.filter(|column| column.kind == ColumnKind::Physical)
    }
}

/// The last part of the dotted name at `index`, and the range of the whole name.
pub(super) fn read_last_name(statement: &SqlStatement, index: usize) -> Result<(String, Range<usize>), String> {
    let name = statement.read_name(index);
    let name = name.and_then(|(mut parts, range)| Some((parts.pop()?, range)));
    name.ok_or_else(|| format!("line {}: this statement lacks a table's name", statement.line))
}

/// The names in the parentheses at `index`.
pub(super) fn read_name_list(statement: &SqlStatement, index: usize) -> Vec<String> {
    let list = statement.find_parenthesized(index).unwrap_or_default();
    let names = statement.tokens[list].iter().filter_map(SqlToken::get_name);
    names.map(str::to_owned).collect()
}

/// Returns the columns, and the primary key.
fn parse_columns(statement: &SqlStatement, list: Range<usize>) -> (Vec<Column>, Vec<String>) {
    const OTHER_ITEMS: [&str; 3] = ["CONSTRAINT", "PRIMARY", "WATERMARK"];
    let mut columns = Vec::new();
    let mut primary_key = Vec::new();
    for item in split_items(statement, list) {
        let is_column = !OTHER_ITEMS
            .iter()
            .any(|keyword| statement.has_keywords_at(item.start, &[*keyword]));
        let column = parse_column(statement, item.clone()).filter(|_| is_column);
        if let Some(key_end) = statement.find_keywords_in(item, &["PRIMARY", "KEY"]) {
            primary_key = match &column {
                Some(column) => vec![column.name.clone()],
                None => read_name_list(statement, key_end),
            };
        }
        columns.extend(column);
    }
    (columns, primary_key)
}

/// As [`SqlStatement::split_list`], but not at a comma inside a type such as `MAP<STRING, INT>`.
fn split_items(statement: &SqlStatement, list: Range<usize>) -> Vec<Range<usize>> {
    let is_unclosed = |item: &Range<usize>| {
        let count_symbols = |character: char| {
            let count_in_token = |token: &SqlToken| match token {
                SqlToken::Symbol(symbol) => symbol.matches(character).count(),
                _ => 0,
            };
            statement.tokens[item.clone()].iter().map(count_in_token).sum::<usize>()
        };
        statement.has_symbol_at(item.start + 2, "<") && count_symbols('<') > count_symbols('>')
    };
    let mut items: Vec<Range<usize>> = Vec::new();
    for item in statement.split_list(list) {
        match items.last_mut() {
            Some(previous) if is_unclosed(previous) => previous.end = item.end,
            _ => items.push(item),
        }
    }
    items
}

fn parse_column(statement: &SqlStatement, item: Range<usize>) -> Option<Column> {
    let [name, first_word, ..] = &statement.tokens[item.clone()] else {
        return None;
    };
    let name = name.get_name()?.to_owned();
    let kind = match statement.find_keywords_in(item.start + 1..item.end, &["METADATA"]) {
        _ if first_word.is_keyword("AS") => ColumnKind::Computed,
        None => ColumnKind::Physical,
        Some(index) => match &statement.tokens[index..item.end] {
            [from, SqlToken::Text(key), ..] if from.is_keyword("FROM") => ColumnKind::Metadata { key: key.clone() },
            _ => ColumnKind::Metadata { key: name.clone() },
        },
    };
    let parse_number = |token: &SqlToken| match token {
        SqlToken::Number(digits) => digits.parse().ok(),
        _ => None,
    };
    let arguments = statement.find_parenthesized(item.start + 2).unwrap_or_default();
    Some(Column {
        name,
        type_name: first_word.get_name()?.to_uppercase(),
        type_arguments: statement.tokens[arguments].iter().filter_map(parse_number).collect(),
        kind,
    })
}
