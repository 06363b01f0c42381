//! What a statement does to each table that it names.

use super::alteration::describe_alteration;
use crate::model::TableName;
use crate::source::kafka::Settings;
use crate::source::kafka::conflict::UnloggedChange;
use crate::source::kafka::evolution::ColumnEdits;
use crate::source::kafka::state::SavedState;
use crate::source::mysql::definitions::{Clause, Definitions, Name, Statement};

#[derive(Debug)]
pub enum Effect {
    /// The table is empty, and any earlier table of its name is gone.
    Create,
    Drop,
    EditColumns(ColumnEdits),
    /// It changes the rows that the table has.
    Rewrite(UnloggedChange),
    /// It gives the table rows, whether or not it had any.
    Fill(UnloggedChange),
}

/// For the selected tables, in order. `definitions` are those from before the statement.
pub fn list_effects(
    statement: &Statement,
    definitions: &Definitions,
    state: &SavedState,
    settings: &Settings,
) -> Vec<(TableName, Effect)> {
    let mut effects = Vec::new();
    match statement {
        Statement::CreateTable {
            name,
            if_not_exists: false,
            ..
        } => effects.push((name.into(), Effect::Create)),
        Statement::DropTables(names) => effects.extend(names.iter().map(|name| (name.into(), Effect::Drop))),
        Statement::DropDatabase(database)
        | Statement::CreateDatabase {
            name: database,
            or_replace: true,
            ..
        } => {
            let names = state.tables.keys().filter(|name| name.database == *database);
            effects.extend(names.map(|name| (name.clone(), Effect::Drop)));
        }
        Statement::RenameTables(pairs) => effects.extend(pairs.iter().flat_map(|(from, to)| describe_rename(from, to))),
        Statement::AlterTable { name, clauses } => {
            let table = TableName::from(name);
            let schema = state.tables.get(&table).and_then(|table| table.schema.get_schema());
            let alteration = describe_alteration(name, clauses, definitions, schema.map(|schema| &**schema), settings);
            effects.extend(alteration.into_iter().map(|effect| (table.clone(), effect)));
            effects.extend(clauses.iter().flat_map(|clause| describe_moved_rows(name, clause)));
        }
        Statement::Unclear { tables, why } => {
            let change = UnloggedChange::Rows(format!("a statement on it cannot be followed ({why})"));
            effects.extend(tables.iter().map(|name| (name.into(), Effect::Rewrite(change.clone()))));
        }
        _ => {}
    }
    let namesakes = Vec::from_iter(
        effects
            .iter()
            .flat_map(|(name, effect)| list_namesakes(name, effect, state)),
    );
    effects.retain(|(name, _)| !name.database.is_empty());
    effects.extend(namesakes);
    let misspelled = Vec::from_iter(
        effects
            .iter()
            .filter_map(|(name, effect)| check_spelling(name, effect, state)),
    );
    effects.extend(misspelled);
    effects.retain(|(name, _)| settings.is_selected(name));
    effects
}

/// The old name's Doris table is not dropped, since the next statement may put a rebuilt table under that name.
fn describe_rename(from: &Name, to: &Name) -> Vec<(TableName, Effect)> {
    let change = UnloggedChange::Rows(format!("table `{}` was renamed to {to}", from.table));
    vec![
        (from.into(), Effect::Rewrite(change.clone())),
        (to.into(), Effect::Fill(change)),
    ]
}

fn describe_moved_rows(table: &Name, clause: &Clause) -> Vec<(TableName, Effect)> {
    let describe_exchange = |name: &Name| {
        let change = UnloggedChange::Rows("ALTER TABLE moved rows between a partition and a table".into());
        (name.into(), Effect::Fill(change))
    };
    match clause {
        Clause::RenameTo(new_name) if new_name != table => describe_rename(table, new_name),
        Clause::MoveRows { other: Some(other) } => vec![describe_exchange(table), describe_exchange(other)],
        Clause::MoveRows { other: None } => {
            let change = UnloggedChange::Rows("ALTER TABLE removed rows, as DROP PARTITION does".into());
            vec![(table.into(), Effect::Rewrite(change))]
        }
        _ => Vec::new(),
    }
}

/// A name with no database may be any table of that name.
fn list_namesakes(name: &TableName, effect: &Effect, state: &SavedState) -> Vec<(TableName, Effect)> {
    let (Effect::Rewrite(change), "") = (effect, name.database.as_str()) else {
        return Vec::new();
    };
    let namesakes = state.tables.keys().filter(|other| other.table == name.table);
    namesakes
        .map(|other| (other.clone(), Effect::Rewrite(change.clone())))
        .collect()
}

/// Under `lower_case_table_names`, rows name a table in lower case and a statement need not. No message gives that
/// setting, so a statement that may have changed the rows of such a table is reported and not followed.
fn check_spelling(name: &TableName, effect: &Effect, state: &SavedState) -> Option<(TableName, Effect)> {
    let lowercase_name = TableName {
        database: name.database.to_lowercase(),
        schema: None,
        table: name.table.to_lowercase(),
    };
    let shows_in_shape = matches!(effect, Effect::EditColumns(edits) if edits.dropped.is_empty());
    if shows_in_shape || state.tables.contains_key(name) || !state.tables.contains_key(&lowercase_name) {
        return None;
    }
    let change = UnloggedChange::Rows(format!("a statement changed {name}, which may be the same table"));
    Some((lowercase_name, Effect::Rewrite(change)))
}
