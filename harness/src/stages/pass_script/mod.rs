//! A user's file of Doris statements that runs once in each pass. Its loads are the tool's own; the statements around
//! them, which create, empty and replace tables, are the same for every tool.

mod mistakes;
mod rebind;
mod table_change;

use anyhow::{Context, Result};
use cdcbench_checker::TableName;
use indexmap::IndexMap;
pub(super) use rebind::{BoundScript, BoundStep};
use table_change::TableChange;

use super::adapter::SqlToken;
use super::doris_sql::{ScriptStatement, SqlProperties, TableDefinition, read_statements};
use crate::engine::Session;
use crate::input::BadInput;

pub(super) trait ScriptLoad: Sized {
    /// `None` for a statement of another kind.
    fn read(statement: &ScriptStatement) -> Result<Option<Self>, BadInput>;

    fn list_targets(&self) -> Vec<LoadTarget>;
}

pub(super) struct LoadTarget {
    pub line: u64,
    pub table: TableName,
    /// Whether the load itself removes the rows that the source no longer has.
    pub applies_deletes: bool,
}

pub(super) struct PassScript<Load> {
    steps: Vec<ScriptStep<Load>>,
    /// The session variables that its loads run with.
    pub variables: SqlProperties,
    /// The first SET that gives a later load another value than an earlier one.
    conflicting_assignment: Option<ScriptStatement>,
}

enum ScriptStep<Load> {
    Load(Load),
    CreateTable(Box<TableDefinition>),
    ChangeTable(TableChange),
    /// It changes no row, so a run leaves it out.
    Query(ScriptStatement),
    Unsupported(ScriptStatement),
}

impl<Load: ScriptLoad> PassScript<Load> {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let mut script = Self {
            steps: Vec::new(),
            variables: SqlProperties::new(),
            conflicting_assignment: None,
        };
        // A SET after the last load affects none.
        let mut pending_assignments = IndexMap::new();
        for statement in read_statements(text)? {
            let sql = &statement.sql;
            let is_query = ["ANALYZE", "DESC", "DESCRIBE", "EXPLAIN", "SELECT", "SHOW", "SYNC"]
                .iter()
                .any(|keyword| sql.starts_with(&[keyword]));
            let step = if let Some((name, value)) = read_assignment(&statement) {
                pending_assignments.insert(name, (value, statement));
                continue;
            } else if let Some(load) = Load::read(&statement)? {
                if !load.list_targets().is_empty() {
                    script.apply_assignments(std::mem::take(&mut pending_assignments));
                }
                ScriptStep::Load(load)
            } else if let Some(change) = TableChange::read(&statement)? {
                ScriptStep::ChangeTable(change)
            } else if sql.starts_with(&["CREATE", "TABLE"]) && sql.find_keywords(&["SELECT"]).is_none() {
                ScriptStep::CreateTable(Box::new(TableDefinition::read(statement)?))
            } else if is_query || sql.starts_with(&["SWITCH", "internal"]) {
                ScriptStep::Query(statement)
            } else {
                ScriptStep::Unsupported(statement)
            };
            script.steps.push(step);
        }
        Ok(script)
    }

    /// `assignments` precede the next load. Each has a variable's name, its value and the SET.
    fn apply_assignments(&mut self, assignments: IndexMap<String, (String, ScriptStatement)>) {
        let loads = self.list_loads();
        let has_earlier_load = loads.iter().any(|(_, load)| !load.list_targets().is_empty());
        for (name, (value, statement)) in assignments {
            if has_earlier_load && self.variables.get(&name) != Some(&value) {
                self.conflicting_assignment.get_or_insert(statement);
            }
            self.variables.entry(name).or_insert(value);
        }
    }

    /// Fails for a statement that a run cannot confine to its own tables, or cannot execute in the file's order.
    pub fn check_statements(&self) -> Result<(), BadInput> {
        if let Some(statement) = &self.conflicting_assignment {
            let problem = "a run gives all loads the same session variables; move this SET before the first load";
            return Err(statement.describe_problem(problem));
        }
        for step in &self.steps {
            if let ScriptStep::Unsupported(statement) = step {
                return Err(statement.describe_problem(&format!(
                    "a run cannot rebind this {} statement; besides its loads, a file may have USE, SET, CREATE \
                     TABLE without a query, DROP and TRUNCATE TABLE, and ALTER TABLE with REPLACE or RENAME",
                    statement.sql.get_text(0..1).to_uppercase()
                )));
            }
        }
        Ok(())
    }

    /// Each load, with its index among the steps.
    pub fn list_loads(&self) -> Vec<(usize, &Load)> {
        let mut loads = Vec::new();
        for (step_index, step) in self.steps.iter().enumerate() {
            if let ScriptStep::Load(load) = step {
                loads.push((step_index, load));
            }
        }
        loads
    }

    /// The table that has the rows of `table` once the steps after `step_index` have renamed or swapped it.
    pub fn find_final_table(&self, step_index: usize, table: &TableName) -> TableName {
        let mut name = table.clone();
        for step in &self.steps[step_index..] {
            if let ScriptStep::ChangeTable(change) = step
                && let Some(new_name) = change.find_new_name(&name)
            {
                name = new_name;
            }
        }
        name
    }

    pub fn find_definition(&self, table: &TableName) -> Option<&TableDefinition> {
        self.steps.iter().find_map(|step| match step {
            ScriptStep::CreateTable(definition) if definition.name == *table => Some(&**definition),
            _ => None,
        })
    }
}

/// Reads `SET [SESSION] name = value`.
fn read_assignment(statement: &ScriptStatement) -> Option<(String, String)> {
    let sql = &statement.sql;
    let name_index = 1 + usize::from(sql.has_keywords_at(1, &["SESSION"]));
    let [
        name,
        equals,
        SqlToken::Word(value) | SqlToken::Text(value) | SqlToken::Number(value),
    ] = sql.tokens.get(name_index..)?
    else {
        return None;
    };
    let name = name.get_name()?.trim_start_matches('@').to_lowercase();
    (sql.starts_with(&["SET"]) && equals.is_symbol("=")).then(|| (name, value.clone()))
}

/// `statement` must hold no secret, since the error quotes it.
pub(super) async fn execute_statement(session: &mut Session, statement: &str) -> Result<()> {
    let result = session.execute(statement).await;
    result.with_context(|| format!("`{statement}` failed in Doris"))
}
