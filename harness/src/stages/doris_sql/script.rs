//! A user's file of Doris statements, with its tables and current databases resolved.

use std::ops::Range;

use cdcbench_checker::TableName;

use super::TableDefinition;
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::adapter::{SqlDialect, SqlStatement, parse_script};

/// Stands for the session's database before any `USE`. It is also that of a scenario which names none.
const DEFAULT_DATABASE: &str = "bench";

pub(in crate::stages) struct DorisScript {
    pub tables: Vec<TableDefinition>,
    /// All but `USE`, `CREATE DATABASE` and `CREATE TABLE`.
    pub statements: Vec<ScriptStatement>,
}

#[derive(Clone)]
pub(in crate::stages) struct ScriptStatement {
    pub sql: SqlStatement,
    /// The database of a name that has none.
    pub database: String,
}

/// All but `USE` and `CREATE DATABASE`, in the file's order.
pub(in crate::stages) fn read_statements(text: &str) -> Result<Vec<ScriptStatement>, BadInput> {
    let mut statements = Vec::new();
    let mut database = DEFAULT_DATABASE.to_owned();
    for sql in parse_script(text, SqlDialect::Doris).map_err(BadInput)? {
        let statement = ScriptStatement {
            sql,
            database: database.clone(),
        };
        let sql = &statement.sql;
        let creates_database = sql.starts_with(&["CREATE", "DATABASE"]) || sql.starts_with(&["CREATE", "SCHEMA"]);
        if sql.starts_with(&["USE"]) {
            // It may start with a catalog.
            database = statement.read_table_name(1)?.0.name;
        } else if !creates_database {
            statements.push(statement);
        }
    }
    Ok(statements)
}

impl DorisScript {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let mut script = Self {
            tables: Vec::new(),
            statements: Vec::new(),
        };
        for statement in read_statements(text)? {
            if statement.sql.starts_with(&["CREATE", "TABLE"]) {
                script.tables.push(TableDefinition::read(statement)?);
            } else {
                script.statements.push(statement);
            }
        }
        Ok(script)
    }

    pub fn find_table(&self, name: &TableName) -> Option<&TableDefinition> {
        self.tables.iter().find(|table| table.name == *name)
    }

    /// Those of its tables, and `SHOW LOAD` in a file that makes no load which it lists.
    pub fn find_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::from_iter(self.tables.iter().flat_map(TableDefinition::find_mistakes));
        let find_statement = |keywords: &[&str]| self.statements.iter().find(|entry| entry.sql.starts_with(keywords));
        let has_listed_load = find_statement(&["LOAD"]).or(find_statement(&["INSERT"])).is_some();
        if let Some(statement) = find_statement(&["SHOW", "LOAD"]).filter(|_| !has_listed_load) {
            mistakes.push(Mistake::problem(format!(
                "line {}: `SHOW LOAD` lists neither Routine Load jobs nor Stream Loads, so it shows no failure of \
                 theirs; use `SHOW ROUTINE LOAD`, or `SHOW STREAM LOAD` with `enable_stream_load_record = true` in \
                 be.conf",
                statement.sql.line
            )));
        }
        mistakes
    }
}

impl ScriptStatement {
    /// The name at token `index` with its database, and its range.
    pub fn read_table_name(&self, index: usize) -> Result<(TableName, Range<usize>), BadInput> {
        let name = self.sql.read_name(index);
        let (mut parts, range) = name.ok_or_else(|| self.describe_problem("a name is missing"))?;
        let table = parts.pop().unwrap_or_default();
        let database = parts.pop().unwrap_or_else(|| self.database.clone());
        Ok((TableName::new(database, table), range))
    }

    /// The properties in the parentheses that start at token `index`, and the range within them.
    pub fn read_property_list(&self, index: usize) -> Result<(super::SqlProperties, Range<usize>), BadInput> {
        let range = self.sql.find_parenthesized(index);
        let range = range.ok_or_else(|| self.describe_problem("a list of properties lacks its parentheses"))?;
        let properties = self.sql.read_properties(range.clone()).map_err(BadInput)?;
        Ok((properties, range))
    }

    pub fn describe_problem(&self, problem: &str) -> BadInput {
        BadInput(format!("line {}: {problem}", self.sql.line))
    }
}
