//! Reads the SQL in a user's job. Only forms whose every table name is known are accepted.

use std::ops::Range;

use cdcbench_checker::TableName;

use crate::database::Protocol;
use crate::stages::adapter::{SqlDialect, SqlStatement, SqlToken, format_name, parse_script};

/// The words before the table's name in each statement that a writer may run.
const WRITER_PREFIXES: [(&[&str], WriterAction); 7] = [
    (&["truncate", "table"], WriterAction::Remove),
    (&["delete", "from"], WriterAction::Remove),
    (&["drop", "table", "if", "exists"], WriterAction::Remove),
    (&["drop", "table"], WriterAction::Remove),
    (&["create", "table", "if", "not", "exists"], WriterAction::Create),
    (&["create", "table"], WriterAction::Create),
    (&["alter", "table"], WriterAction::Replace),
];
const WRITER_FORMS: &str = "TRUNCATE TABLE, DELETE FROM without a subquery, DROP TABLE, CREATE TABLE ... LIKE, and \
    ALTER TABLE ... REPLACE WITH TABLE";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WriterAction {
    /// It removes rows of the table, or the table.
    Remove,
    Create,
    Replace,
}

/// An entry of `preSql` or `postSql`.
pub(super) struct WriterStatement {
    pub action: WriterAction,
    pub table: TableName,
    /// For [`WriterAction::Replace`], the table that takes the place of `table`.
    pub replacement: Option<TableName>,
    statement: SqlStatement,
    /// The names that may have a database before them.
    names: Vec<(Range<usize>, TableName)>,
}

/// An entry of `querySql`.
pub(super) struct ReaderQuery {
    pub table: TableName,
    pub is_filtered: bool,
    statement: SqlStatement,
    name_range: Range<usize>,
}

fn parse_statement(sql: &str, protocol: Protocol) -> Result<SqlStatement, String> {
    let dialect = match protocol {
        Protocol::Mysql => SqlDialect::Doris,
        // Its quoting is the standard's.
        Protocol::Postgres => SqlDialect::Flink,
    };
    let statements = <[SqlStatement; 1]>::try_from(parse_script(sql, dialect)?);
    let [statement] = statements.map_err(|_| "each entry must be one statement")?;
    Ok(statement)
}

/// The name at `index`. PostgreSQL folds the parts that have no quotes.
fn read_table_name(
    statement: &SqlStatement,
    index: usize,
    default_schema: &str,
    protocol: Protocol,
) -> Option<(Range<usize>, TableName)> {
    let (_, range) = statement.read_name(index)?;
    let read_part = |token: &SqlToken| match token {
        SqlToken::Word(word) if protocol == Protocol::Postgres => Some(word.to_lowercase()),
        _ => token.get_name().map(str::to_owned),
    };
    let parts = Vec::from_iter(statement.tokens[range.clone()].iter().filter_map(read_part));
    match &parts[..] {
        [name] => Some((range, TableName::new(default_schema, name))),
        [schema, name] => Some((range, TableName::new(schema, name))),
        _ => None,
    }
}

/// Reads an entry of a reader's `table`, which is SQL too.
pub(super) fn parse_table_name(text: &str, default_schema: &str, protocol: Protocol) -> Result<TableName, String> {
    let statement = parse_statement(text, protocol)?;
    match read_table_name(&statement, 0, default_schema, protocol) {
        Some((range, name)) if range.end == statement.tokens.len() => Ok(name),
        _ => Err(format!("`{text}` is not the name of a table")),
    }
}

/// Generators write `1 = 1` for no condition.
pub(super) fn is_filter(condition: &str) -> bool {
    condition.replace(char::is_whitespace, "") != "1=1"
}

/// Whether it has a subquery, or is a DELETE with a join.
fn reads_other_tables(statement: &SqlStatement) -> bool {
    let has_inner_select = statement.tokens[1..].iter().any(|token| token.is_keyword("select"));
    has_inner_select || statement.find_keywords(&["using"]).is_some()
}

impl WriterStatement {
    pub fn parse(sql: &str, session_database: &str) -> Result<Self, String> {
        let statement = parse_statement(sql, Protocol::Mysql)?;
        // The error quotes no more, since a statement can hold a secret.
        let keyword = statement.tokens[0].get_name().unwrap_or_default().to_uppercase();
        Self::read_known_form(statement, session_database).ok_or_else(|| {
            format!("cdcbench cannot confine this {keyword} statement to the run's tables; it accepts {WRITER_FORMS}")
        })
    }

    fn read_known_form(statement: SqlStatement, session_database: &str) -> Option<Self> {
        let read_name = |index| read_table_name(&statement, index, session_database, Protocol::Mysql);
        let (prefix, action) = WRITER_PREFIXES
            .into_iter()
            .find(|(prefix, _)| statement.starts_with(prefix))?;
        let (range, table) = read_name(prefix.len())?;
        let read_name_after = |keywords: &[&str]| {
            let has_keywords = statement.has_keywords_at(range.end, keywords);
            read_name(range.end + keywords.len()).filter(|_| has_keywords)
        };
        let mut names = vec![(range.clone(), table.clone())];
        let mut replacement = None;
        match action {
            WriterAction::Remove if reads_other_tables(&statement) => return None,
            WriterAction::Remove => {}
            WriterAction::Create => names.push(read_name_after(&["like"])?),
            WriterAction::Replace => {
                // It is always in the other table's database.
                let (_, staging) = read_name_after(&["replace", "with", "table"])?;
                replacement = Some(TableName::new(&table.schema, staging.name));
            }
        }
        Some(Self {
            action,
            table,
            replacement,
            statement,
            names,
        })
    }

    pub fn format_rebound(&self, rebind_name: impl Fn(&TableName) -> TableName) -> String {
        let names = self.names.iter();
        let replacements = names.map(|(range, name)| (range.clone(), format_name(&rebind_name(name))));
        self.statement.replace_ranges(replacements.collect())
    }
}

impl ReaderQuery {
    pub fn parse(sql: &str, default_schema: &str, protocol: Protocol) -> Result<Self, String> {
        let statement = parse_statement(sql, protocol)?;
        let read_query = || {
            let name_index = statement.find_keywords(&["from"])?;
            let (name_range, table) = read_table_name(&statement, name_index, default_schema, protocol)?;
            let token_count = statement.tokens.len();
            let has_condition =
                name_range.end + 1 < token_count && statement.has_keywords_at(name_range.end, &["where"]);
            let has_one_table = has_condition || name_range.end == token_count;
            if !statement.starts_with(&["select"]) || !has_one_table || reads_other_tables(&statement) {
                return None;
            }
            Some(Self {
                table,
                is_filtered: has_condition && is_filter(statement.get_text(name_range.end + 1..token_count)),
                statement: statement.clone(),
                name_range,
            })
        };
        let problem =
            "cdcbench cannot tell which tables `querySql` reads; it accepts SELECT ... FROM TABLE [WHERE ...]";
        read_query().ok_or_else(|| problem.to_owned())
    }

    pub fn format_rebound(&self, quoted_table: String) -> String {
        self.statement
            .replace_ranges(vec![(self.name_range.clone(), quoted_table)])
    }
}
