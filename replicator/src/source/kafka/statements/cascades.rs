//! Foreign-key actions, whose changes reach no topic.

use crate::model::TableName;
use crate::source::kafka::Settings;
use crate::source::kafka::change::{RowChange, Shape};
use crate::source::kafka::conflict::UnloggedChange;
use crate::source::mysql::definitions::{Cascade, CascadeTrigger, Definitions, Name, same_name};

/// The tables whose rows may have changed because of `rows`.
pub fn find_cascaded_tables(cascades: &[Cascade], shape: &Shape, rows: &[RowChange]) -> Vec<TableName> {
    let triggered = cascades
        .iter()
        .filter(|cascade| rows.iter().any(|row| is_triggered(&cascade.trigger, shape, row)));
    triggered.flat_map(|cascade| cascade.tables.clone()).collect()
}

/// A table that can cascade into `child` and whose messages are not read. `topic` has the messages of `child`.
pub fn find_hidden_parent(
    definitions: &Definitions,
    child: &TableName,
    topic: &str,
    settings: &Settings,
) -> Option<UnloggedChange> {
    let topic_prefix = topic.strip_suffix(&child.to_string());
    let is_hidden = |parent: &&Name| {
        let has_other_topic =
            topic_prefix.is_some_and(|prefix| !settings.kafka.topics.matches(&format!("{prefix}{parent}")));
        has_other_topic || !settings.is_selected(&(*parent).into())
    };
    let child = Name::from(child);
    let parent = definitions.list_parents(&child).find(is_hidden)?;
    Some(UnloggedChange::Cascade(format!(
        "a foreign key cascades into it from {parent}, whose changes this pipeline does not read"
    )))
}

fn is_triggered(trigger: &CascadeTrigger, shape: &Shape, row: &RowChange) -> bool {
    let is_delete = row.after.is_none() && !row.is_key_change;
    let CascadeTrigger::Update(referenced_names) = trigger else {
        return is_delete;
    };
    let has_changed = |index: usize| match (&row.before, &row.after) {
        (Some(before), Some(after)) => before.get_cell(index) != after.get_cell(index),
        _ => row.is_key_change,
    };
    let is_referenced = |index: &usize| {
        referenced_names
            .iter()
            .any(|name| same_name(name, &shape.columns[*index].name))
    };
    (0..shape.columns.len()).filter(is_referenced).any(has_changed)
}
