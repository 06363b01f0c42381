//! What is wrong with the way in which a script refreshes its tables.

use indexmap::IndexSet;

use super::table_change::{TableAction, TableChange};
use super::{LoadTarget, PassScript, ScriptLoad, ScriptStep};
use crate::stages::Mistake;
use crate::stages::doris_sql::TableModel;

const SWAP_REMEDY: &str = "load an empty staging table, and then run ALTER TABLE ... REPLACE WITH TABLE";

impl<Load: ScriptLoad> PassScript<Load> {
    pub fn find_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        for step in &self.steps {
            match step {
                ScriptStep::CreateTable(definition) => mistakes.extend(definition.find_mistakes()),
                ScriptStep::Unsupported(statement) => mistakes.push(Mistake::note(format!(
                    "line {}: this statement was not examined, and a run would reject it",
                    statement.sql.line
                ))),
                _ => {}
            }
        }
        // Only a table's first load finds the rows of the previous pass.
        let mut loaded_tables = IndexSet::new();
        for (step_index, load) in self.list_loads() {
            let mut targets = load.list_targets();
            targets.retain(|target| loaded_tables.insert(target.table.clone()) && !target.applies_deletes);
            mistakes.extend(
                targets
                    .iter()
                    .filter_map(|target| self.check_refresh(step_index, target)),
            );
        }
        mistakes
    }

    fn check_refresh(&self, step_index: usize, target: &LoadTarget) -> Option<Mistake> {
        let LoadTarget { line, table, .. } = target;
        let name = &table.name;
        let is_staging_table = self.find_final_table(step_index, table) != *table;
        // A staging table can also be left empty for the next pass.
        let step_count = if is_staging_table { self.steps.len() } else { step_index };
        let removes_rows = |change: &TableChange| match &change.action {
            TableAction::Truncate | TableAction::Drop { .. } | TableAction::Rename { .. } => change.table == *table,
            TableAction::Replace { swaps, .. } => !swaps && change.find_new_name(table).is_some(),
            TableAction::CreateLike { .. } => false,
        };
        let is_emptied = self.steps[..step_count]
            .iter()
            .any(|step| matches!(step, ScriptStep::ChangeTable(change) if removes_rows(change)));
        let model = self.find_definition(table).map(|definition| definition.model);

        match (is_emptied, is_staging_table) {
            (true, true) => None,
            (true, false) => Some(Mistake::problem(format!(
                "line {line}: `{name}` is emptied before it is loaded, so readers find it empty during each pass, and \
                 after a failed one; {SWAP_REMEDY}"
            ))),
            (false, _) if model == Some(TableModel::Duplicate) => Some(Mistake::problem(format!(
                "line {line}: each pass appends to the DUPLICATE KEY table `{name}`, so rows repeat and deleted ones \
                 stay; {SWAP_REMEDY}"
            ))),
            (false, _) => Some(Mistake::problem(format!(
                "line {line}: `{name}` keeps its rows from pass to pass, so a row that the source deletes stays in \
                 Doris; {SWAP_REMEDY}"
            ))),
        }
    }
}
