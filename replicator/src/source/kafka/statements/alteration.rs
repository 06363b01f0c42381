//! What an `ALTER TABLE` does to its table's columns and their values.

use super::Effect;
use crate::model::{Fill, TableSchema};
use crate::source::kafka::Settings;
use crate::source::kafka::change::ShapeColumn;
use crate::source::kafka::conflict::UnloggedChange;
use crate::source::kafka::evolution::{
    ColumnEdits, check_conversion, describe_lossy_conversion, describe_unknown_fill,
};
use crate::source::kafka::format::describe_added_column;
use crate::source::mysql::definitions::{Clause, ColumnSpec, Definitions, Name, keeps_added_default, same_name};

struct Alteration<'a> {
    table: &'a Name,
    clauses: &'a [Clause],
    definitions: &'a Definitions,
    /// `None` before the table's first row.
    schema: Option<&'a TableSchema>,
    settings: &'a Settings,
    edits: ColumnEdits,
    rewrites: Vec<UnloggedChange>,
}

/// The rewrites come first, so that a stop leaves Doris as it is.
pub fn describe_alteration(
    table: &Name,
    clauses: &[Clause],
    definitions: &Definitions,
    schema: Option<&TableSchema>,
    settings: &Settings,
) -> Vec<Effect> {
    let mut alteration = Alteration {
        table,
        clauses,
        definitions,
        schema,
        settings,
        edits: ColumnEdits::default(),
        rewrites: Vec::new(),
    };
    clauses.iter().for_each(|clause| alteration.add_clause(clause));
    let rewrites = alteration.rewrites.into_iter().map(Effect::Rewrite);
    rewrites.chain([Effect::EditColumns(alteration.edits)]).collect()
}

impl Alteration<'_> {
    fn add_clause(&mut self, clause: &Clause) {
        match clause {
            Clause::AddColumn { spec, if_not_exists } => self.add_column(spec, *if_not_exists),
            Clause::ChangeColumn { old, spec, .. } => {
                if !self.keeps_values(old, spec) {
                    self.rewrites
                        .push(UnloggedChange::Values(describe_lossy_conversion(old)));
                }
                self.edits.changed.push((old.clone(), spec.name.clone()));
            }
            Clause::RenameColumn { old, new, .. } => self.edits.changed.push((old.clone(), new.clone())),
            Clause::DropColumn { name, .. } if self.is_key_column(name) => {
                self.rewrites
                    .push(UnloggedChange::Rows(format!("key column `{name}` was dropped")));
            }
            Clause::DropColumn { name, .. } => self.edits.dropped.push(name.clone()),
            Clause::ConvertTo(charset) if charset.is_binary() => {
                self.rewrites
                    .push(UnloggedChange::Values("its text was converted to bytes".into()));
            }
            Clause::Engine(engine) if !engine.is_supported() => {
                self.rewrites
                    .push(UnloggedChange::Rows("it got an engine that stores no rows".into()));
            }
            _ => {}
        }
    }

    fn add_column(&mut self, spec: &ColumnSpec, if_not_exists: bool) {
        if if_not_exists && self.find_index(&spec.name).is_some() {
            return;
        }
        let column = describe_added_column(&self.table.into(), spec, self.settings);
        let keeps_default = keeps_added_default(&spec.name, self.clauses);
        if column.fill == Fill::Unknown || !keeps_default || self.contradicts_schema(&column) {
            self.rewrites
                .push(UnloggedChange::Values(describe_unknown_fill(&spec.name)));
        }
        self.edits.added.push(column);
    }

    /// A row can arrive before the statement, and Debezium reports no default where it cannot parse one.
    fn contradicts_schema(&self, added: &ShapeColumn) -> bool {
        let is_vacated = |clause: &Clause| match clause {
            Clause::DropColumn { name, .. }
            | Clause::RenameColumn { old: name, .. }
            | Clause::ChangeColumn { old: name, .. } => same_name(name, &added.name),
            _ => false,
        };
        let known_column = self.schema.zip(self.find_index(&added.name));
        let has_other_fill = known_column
            .is_some_and(|(schema, index)| (schema.columns[index].fill == Fill::Null) != (added.fill == Fill::Null));
        has_other_fill && !self.clauses.iter().any(is_vacated)
    }

    fn keeps_values(&self, old_name: &str, spec: &ColumnSpec) -> bool {
        if let Some(keeps_values) = self.definitions.keeps_values(self.table, old_name, spec) {
            return keeps_values;
        }
        let new_kind = describe_added_column(&self.table.into(), spec, self.settings).kind;
        let known_column = self.schema.zip(self.find_index(old_name));
        let is_lossless =
            known_column.is_none_or(|(schema, index)| check_conversion(&schema.columns[index], new_kind).is_ok());
        is_lossless && !spec.is_generated()
    }

    fn is_key_column(&self, name: &str) -> bool {
        let known_column = self.schema.zip(self.find_index(name));
        known_column.is_some_and(|(schema, index)| schema.key.contains(&index))
    }

    fn find_index(&self, name: &str) -> Option<usize> {
        self.schema?
            .columns
            .iter()
            .position(|column| same_name(&column.name, name))
    }
}
