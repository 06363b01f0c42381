//! A user's script for Flink's SQL client.

use std::sync::LazyLock;

use regex::Regex;

use super::insert::{Insert, SelectItem, Selection};
use super::table::{Column, FlinkTable, read_last_name};
use crate::stages::adapter::{Settings, SqlDialect, SqlStatement, SqlToken, parse_script};
use crate::stages::doris_sql::TableDefinition;

/// Statements that have no part in the job, by their first keyword.
const SKIPPED_KEYWORDS: [&str; 9] = [
    "ADD", "DESC", "DESCRIBE", "DROP", "EXPLAIN", "QUIT", "RESET", "SELECT", "SHOW",
];

#[derive(Default)]
pub(super) struct Script {
    /// From its `SET` statements.
    pub session_options: Settings,
    /// In the script's order.
    pub declarations: Vec<Declaration>,
    pub inserts: Vec<Insert>,
    /// Doris's own `CREATE TABLE` statements, which Flink never gets.
    pub doris_tables: Vec<TableDefinition>,
    pub skipped_statements: Vec<OtherStatement>,
    /// Those that can load code or reach other servers, and unknown ones.
    pub unsupported_statements: Vec<OtherStatement>,
    /// The lines that have a hint, which can replace any option of a table.
    pub hinted_lines: Vec<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum Declaration {
    Table(FlinkTable),
    View {
        name: String,
        text: String,
    },
    /// Of Flink's in-memory catalog. `is_selected` is for `USE`.
    Database {
        name: String,
        is_selected: bool,
    },
}

#[derive(Clone, Debug)]
pub(super) struct OtherStatement {
    pub line: u64,
    /// Its first two words, in upper case.
    pub keywords: String,
}

/// One branch of an `INSERT`, between two declared tables.
pub(super) struct TableCopy<'a> {
    pub line: u64,
    pub source: &'a FlinkTable,
    pub sink: &'a FlinkTable,
    pub sink_columns: Vec<&'a str>,
    /// One for each of `sink_columns`, unless the statement is wrong.
    pub values: Vec<Value<'a>>,
    /// See [`Selection::has_clauses`].
    pub has_clauses: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Column(&'a Column),
    Literal(&'a str),
    Expression,
}

impl<'a> TableCopy<'a> {
    /// Each sink column's name, with its value.
    pub fn list_assignments(&self) -> impl Iterator<Item = (&'a str, Value<'a>)> {
        self.sink_columns.iter().copied().zip(self.values.iter().copied())
    }
}

impl Script {
    pub fn recognizes(text: &str) -> bool {
        static CONNECTOR_OPTION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?is)\bTABLE\b.*'connector'\s*=\s*'").expect("a valid pattern"));
        CONNECTOR_OPTION.is_match(text)
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        let mut script = Self {
            hinted_lines: list_hinted_lines(text),
            ..Self::default()
        };
        let mut statements = parse_script(text, SqlDialect::Flink)?;
        let is_doris_table = |statement: &mut SqlStatement| {
            statement.starts_with(&["CREATE", "TABLE"])
                && statement.find_keywords(&["WITH"]).is_none()
                && statement.find_keywords(&["LIKE"]).is_none()
        };
        let doris_statements = Vec::from_iter(statements.extract_if(.., is_doris_table));
        for statement in &statements {
            check_symbols(statement)?;
            script.add_statement(statement)?;
        }
        for statement in &doris_statements {
            let table = script.read_doris_table(statement)?;
            script.doris_tables.push(table);
        }
        Ok(script)
    }

    fn add_statement(&mut self, statement: &SqlStatement) -> Result<(), String> {
        let find_end = |keywords: &[&str]| statement.starts_with(keywords).then_some(keywords.len());
        let find_created_name = |object: &str| {
            let index = find_end(&["CREATE", object]).or_else(|| find_end(&["CREATE", "TEMPORARY", object]))?;
            let has_condition = statement.has_keywords_at(index, &["IF", "NOT", "EXISTS"]);
            Some(if has_condition { index + 3 } else { index })
        };
        let insert_start = find_end(&["EXECUTE", "STATEMENT", "SET", "BEGIN"])
            .or_else(|| find_end(&["EXECUTE"]))
            .unwrap_or(0);
        let is_use = statement.starts_with(&["USE"]) && statement.tokens.len() == 2;
        let delimits_statement_set =
            statement.starts_with(&["BEGIN", "STATEMENT", "SET"]) || statement.starts_with(&["END"]);

        if statement.starts_with(&["SET"]) {
            self.session_options.extend(parse_assignment(statement));
        } else if statement.has_keywords_at(insert_start, &["INSERT", "INTO"]) {
            self.inserts.push(Insert::parse(statement, insert_start)?);
        } else if let Some(index) = find_created_name("TABLE") {
            let table = FlinkTable::parse(statement, index)?;
            self.declarations.push(Declaration::Table(table));
        } else if let Some(index) = find_created_name("VIEW") {
            let (name, _) = read_last_name(statement, index)?;
            let text = statement.replace_ranges(Vec::new());
            self.declarations.push(Declaration::View { name, text });
        } else if let Some(index) = find_created_name("DATABASE").or(is_use.then_some(1)) {
            let (name, _) = read_last_name(statement, index)?;
            self.declarations.push(Declaration::Database {
                name,
                is_selected: is_use,
            });
        } else if SKIPPED_KEYWORDS
            .iter()
            .any(|keyword| statement.starts_with(&[*keyword]))
        {
            self.skipped_statements.push(OtherStatement::new(statement));
        } else if statement.tokens[0].get_name().is_none() {
            return Err(format!(
                "line {}: a statement must start with a keyword, and a comment with `--` or `/*`",
                statement.line
            ));
        } else if !delimits_statement_set {
            self.unsupported_statements.push(OtherStatement::new(statement));
        }
        Ok(())
    }

    pub fn list_tables(&self) -> impl Iterator<Item = &FlinkTable> {
        self.declarations.iter().filter_map(|declaration| match declaration {
            Declaration::Table(table) => Some(table),
            _ => None,
        })
    }

    pub fn list_sources(&self) -> impl Iterator<Item = &FlinkTable> {
        self.list_tables().filter(|table| table.get_source_kind().is_some())
    }

    pub fn list_sinks(&self) -> impl Iterator<Item = &FlinkTable> {
        self.list_tables().filter(|table| table.is_doris_sink())
    }

    pub fn find_table(&self, name: &str) -> Option<&FlinkTable> {
        self.list_tables().find(|table| table.name == name)
    }

    pub fn has_view(&self, view_name: &str) -> bool {
        let is_named =
            |declaration: &Declaration| matches!(declaration, Declaration::View { name, .. } if name == view_name);
        self.declarations.iter().any(is_named)
    }

    /// Those of every `INSERT` that [`Self::find_copies`] can read.
    pub fn list_copies(&self) -> Vec<TableCopy<'_>> {
        let copies = self.inserts.iter().filter_map(|insert| self.find_copies(insert));
        copies.flatten().collect()
    }

    /// `None` unless each branch of `insert` reads one declared table, and it writes one.
    pub fn find_copies<'a>(&'a self, insert: &'a Insert) -> Option<Vec<TableCopy<'a>>> {
        let sink = self.find_table(&insert.sink_name)?;
        let sink_columns: Vec<&str> = if insert.column_names.is_empty() {
            let columns = sink.list_physical_columns();
            columns.map(|column| column.name.as_str()).collect()
        } else {
            insert.column_names.iter().map(String::as_str).collect()
        };
        let build_copy = |selection: &'a Selection| {
            let source = self.find_table(&selection.source_name)?;
            let values = selection.items.iter().flat_map(|item| list_values(item, source));
            Some(TableCopy {
                line: insert.line,
                source,
                sink,
                sink_columns: sink_columns.clone(),
                values: values.collect(),
                has_clauses: selection.has_clauses,
            })
        };
        insert.selections.as_ref()?.iter().map(build_copy).collect()
    }
}

fn list_values<'a>(item: &'a SelectItem, source: &'a FlinkTable) -> Vec<Value<'a>> {
    match item {
        SelectItem::AllColumns => source.columns.iter().map(Value::Column).collect(),
        SelectItem::Column(name) => {
            let column = source.columns.iter().find(|column| column.name == *name);
            vec![column.map_or(Value::Expression, Value::Column)]
        }
        SelectItem::Literal(text) => vec![Value::Literal(text)],
        SelectItem::Expression => vec![Value::Expression],
    }
}

impl OtherStatement {
    fn new(statement: &SqlStatement) -> Self {
        let words = statement.tokens.iter().take(2).map_while(SqlToken::get_name);
        Self {
            line: statement.line,
            keywords: Vec::from_iter(words).join(" ").to_uppercase(),
        }
    }
}

/// The tokenizer drops a hint as a comment, so this reads the text.
fn list_hinted_lines(text: &str) -> Vec<usize> {
    static QUOTE_OR_COMMENT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)'[^']*'|`[^`]*`|--[^\n]*|/\*.*?\*/").expect("a valid pattern"));
    let matches = QUOTE_OR_COMMENT.find_iter(text);
    let hints = matches.filter(|found| found.as_str().starts_with("/*+"));
    hints
        .map(|hint| text[..hint.start()].matches('\n').count() + 1)
        .collect()
}

/// Reads `SET 'key' = 'value'`, with or without the quotes. `None` for a bare `SET`.
fn parse_assignment(statement: &SqlStatement) -> Option<(String, String)> {
    let equals_index = statement.tokens.iter().position(|token| token.is_symbol("="))?;
    let read_text = |range: std::ops::Range<usize>| match &statement.tokens[range.clone()] {
        [] => None,
        [SqlToken::Text(text)] => Some(text.clone()),
        _ => Some(statement.get_text(range).to_owned()),
    };
    read_text(1..equals_index).zip(read_text(equals_index + 1..statement.tokens.len()))
}

/// Flink does not know other dialects' quoted forms, such as `$$...$$`, so it would read their contents as SQL.
fn check_symbols(statement: &SqlStatement) -> Result<(), String> {
    static KNOWN_SYMBOL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([^'`;\s]{1,3}|[xX]'[0-9a-fA-F]*')$").expect("a valid pattern"));
    let is_unknown = |token: &SqlToken| matches!(token, SqlToken::Symbol(symbol) if !KNOWN_SYMBOL.is_match(symbol));
    if statement.tokens.iter().any(is_unknown) {
        return Err(format!(
            "line {}: this statement has a placeholder or a quoted form that cannot be read; use plain single quotes",
            statement.line
        ));
    }
    Ok(())
}
