//! A script under the run's names.

use cdcbench_checker::TableName;
use cdcbench_reports::history::{Override, OverrideKind};

use super::table_change::TableAction;
use super::{PassScript, ScriptLoad, ScriptStep};
use crate::input::BadInput;
use crate::stages::adapter::{BindRequest, TargetTable, format_text};
use crate::stages::doris_setting::select_portable;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::overrides::build_override;

/// The session variables that affect only the session's own loads.
const PORTABLE_VARIABLES: [&str; 8] = [
    "enable_insert_strict",
    "enable_insert_value_auto_cast",
    "enable_strict_cast",
    "insert_max_filter_ratio",
    "insert_timeout",
    "parallel_pipeline_task_num",
    "query_timeout",
    "time_zone",
];

pub struct BoundScript<Load> {
    pub variables: SqlProperties,
    pub steps: Vec<BoundStep<Load>>,
    /// Those that the script needs, and does not create.
    pub tables_to_create: Vec<TargetTable>,
    pub overrides: Vec<Override>,
}

pub enum BoundStep<Load> {
    Statement(String),
    Load(Load),
}

impl<Load> BoundScript<Load> {
    /// For a tool's default configuration, whose steps are generated in each pass.
    pub fn for_default_pass(request: &BindRequest, variables: SqlProperties) -> Self {
        Self {
            variables,
            steps: Vec::new(),
            tables_to_create: request.tables.clone(),
            overrides: Vec::new(),
        }
    }

    /// A SET statement for each variable.
    pub fn format_assignments(&self) -> Vec<String> {
        let format_assignment = |(name, value): (&String, &String)| {
            let is_number = !value.is_empty() && value.bytes().all(|byte| byte.is_ascii_digit());
            if is_number || value == "true" || value == "false" {
                format!("SET {name} = {value}")
            } else {
                format!("SET {name} = {}", format_text(value))
            }
        };
        self.variables.iter().map(format_assignment).collect()
    }

    /// The assignments and the steps. `format_load` must mask secrets.
    pub fn format_statements(&self, format_load: impl Fn(&Load) -> String) -> Vec<String> {
        let mut statements = self.format_assignments();
        statements.extend(self.steps.iter().map(|step| match step {
            BoundStep::Statement(statement) => statement.clone(),
            BoundStep::Load(load) => format_load(load),
        }));
        statements
    }
}

impl<Load: ScriptLoad> PassScript<Load> {
    /// `rebind_load` gets a load's index among the steps. If it returns `None`, the pass omits the load.
    pub fn rebind<BoundLoad>(
        &self,
        request: &BindRequest,
        mut rebind_load: impl FnMut(usize, &Load, &mut Vec<Override>) -> Result<Option<BoundStep<BoundLoad>>, BadInput>,
    ) -> Result<BoundScript<BoundLoad>, BadInput> {
        let mut overrides = Vec::new();
        let is_portable = |name: &str| PORTABLE_VARIABLES.contains(&name);
        let variables = select_portable(&self.variables, is_portable, &[], &mut overrides);
        let mut steps = Vec::new();
        for (step_index, step) in self.steps.iter().enumerate() {
            match step {
                ScriptStep::Load(load) => steps.extend(rebind_load(step_index, load, &mut overrides)?),
                ScriptStep::CreateTable(definition) => {
                    steps.extend(definition.rebind(request, &mut overrides)?.map(BoundStep::Statement));
                }
                ScriptStep::ChangeTable(change) => steps.push(BoundStep::Statement(change.format_statement(request))),
                ScriptStep::Query(statement) | ScriptStep::Unsupported(statement) => {
                    let key = format!("the statement on line {}", statement.sql.line);
                    overrides.push(build_override(
                        &key,
                        [None, None],
                        OverrideKind::Behavior,
                        "it loads no row",
                    ));
                }
            }
        }
        Ok(BoundScript {
            variables,
            steps,
            tables_to_create: self.list_missing_tables(request),
            overrides,
        })
    }

    /// The request's tables, and the staging tables that the script takes to exist.
    fn list_missing_tables(&self, request: &BindRequest) -> Vec<TargetTable> {
        let mut tables = request.tables.clone();
        for (step_index, load) in self.list_loads() {
            for target in load.list_targets() {
                let name = request.rebind_target_name(&target.table);
                let final_name = request.rebind_target_name(&self.find_final_table(step_index, &target.table));
                let is_listed = tables.iter().any(|table| table.name == name);
                if let Some(final_table) = request.find_table(&final_name).filter(|_| !is_listed) {
                    tables.push(TargetTable {
                        name,
                        ..final_table.clone()
                    });
                }
            }
        }
        let created_names = Vec::from_iter(self.list_created_tables().map(|name| request.rebind_target_name(name)));
        tables.retain(|table| !created_names.contains(&table.name));
        tables
    }

    fn list_created_tables(&self) -> impl Iterator<Item = &TableName> {
        self.steps.iter().filter_map(|step| match step {
            ScriptStep::CreateTable(definition) => Some(&definition.name),
            ScriptStep::ChangeTable(change) if matches!(change.action, TableAction::CreateLike { .. }) => {
                Some(&change.table)
            }
            _ => None,
        })
    }
}
