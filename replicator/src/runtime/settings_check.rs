//! Comparing the pipeline file with the one that the saved state was made with.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::config::Pipeline;
use crate::model::{ColumnType, Error, Result, TableName};
use crate::sink::SHARD_COLUMN;
use crate::sink::signature::format_source_address;
use crate::state::{Alignment, CopyRequest, ReplicatorRecord, Settings, State};

pub fn read_settings(pipeline: &Pipeline) -> Settings {
    let zone = &pipeline.time_zone;
    Settings {
        source_address: format_source_address(pipeline),
        time_zone: zone
            .iana_name()
            .map_or_else(|| zone.to_offset(Timestamp::UNIX_EPOCH).to_string(), String::from),
        applies_deletes: pipeline.sink.applies_deletes,
        shard_name: pipeline.sink.shard_name.clone(),
    }
}

/// For a start with no checkpoint, from which the source could have told whether it is the same server.
pub fn check_source_address(state: &State, pipeline: &Pipeline) -> Result<()> {
    match &state.settings {
        Some(saved) if saved.source_address != format_source_address(pipeline) => Err(Error::stop(
            format_args!(
                "the last snapshot was taken from another server, {}",
                saved.source_address
            ),
            "restore `hostname` and `port`, or start with --start-over to replace its rows with this server's",
        )),
        _ => Ok(()),
    }
}

/// Marks for repair the tables whose rows the new settings would not have given, or stops where no repair can help.
/// `state.requests` must be those of this start.
pub fn adopt_settings(state: &mut State, pipeline: &Pipeline) -> Result<()> {
    let current = read_settings(pipeline);
    let Some(saved) = state.settings.replace(current.clone()) else {
        complete_format_1_records(state, pipeline);
        return Ok(());
    };
    let is_started_over = state
        .requests
        .values()
        .any(|request| *request == CopyRequest::StartOver);
    let has_replicators = state.targets.values().any(|target| !target.replicators.is_empty());
    if saved.shard_name != current.shard_name && has_replicators && !is_started_over {
        let old_name = saved.shard_name.map_or("unset".into(), |name| format!("`{name}`"));
        return Err(Error::stop(
            format_args!(
                "`sink.shard-name` was {old_name} when the rows in Doris were written, and is part of their key"
            ),
            "restore it, or remove this pipeline's rows or tables in Doris and start with --start-over",
        ));
    }
    let has_new_zone = saved.time_zone != current.time_zone;
    let has_new_deletes = current.applies_deletes && !saved.applies_deletes;
    let mut unconvertible_tables = BTreeSet::new();
    for target in state.targets.values_mut() {
        for (name, replicator) in &mut target.replicators {
            let needs_conversion = has_new_zone && may_hold_instants(replicator);
            if needs_conversion || has_new_deletes {
                replicator.alignment = replicator.alignment.max(Alignment::ColumnsOnly);
            }
            if needs_conversion && target.table.history.contains(name) && !state.requests.contains_key(name) {
                unconvertible_tables.insert(name.clone());
            }
        }
    }
    if unconvertible_tables.is_empty() {
        return Ok(());
    }
    Err(describe_unconvertible_history(&unconvertible_tables, &saved.time_zone))
}

fn may_hold_instants(replicator: &ReplicatorRecord) -> bool {
    replicator
        .schema
        .columns
        .iter()
        .any(|column| matches!(column.kind, ColumnType::DateTime { .. }))
}

fn describe_unconvertible_history(tables: &BTreeSet<TableName>, old_zone: &str) -> Error {
    let flags: Vec<_> = tables.iter().map(|table| format!("--copy-again {table}")).collect();
    Error::stop(
        format_args!(
            "`local-time-zone` was {old_zone}, and Doris keeps deleted rows whose times cannot be read again in the new zone"
        ),
        format_args!(
            "restore it, or start once with {} to convert only the rows that the source has",
            flags.join(" ")
        ),
    )
}

/// Format 1 has no record of own columns or of history, so they are taken from the saved schemas and from the file.
fn complete_format_1_records(state: &mut State, pipeline: &Pipeline) {
    for target in state.targets.values_mut() {
        if target.table.is_owned() {
            let columns = target
                .replicators
                .values()
                .flat_map(|replicator| &replicator.schema.columns);
            let names = columns.map(|column| column.name.to_lowercase());
            target.table.own_columns = names.chain([SHARD_COLUMN.to_owned()]).collect();
            let steps = target.table.steps.iter();
            target
                .table
                .own_columns
                .extend(steps.filter_map(|step| step.action.get_vacated_column()));
        }
        if pipeline.schema_changes.keeps_removed_rows() || !pipeline.sink.applies_deletes {
            target.table.history.extend(target.replicators.keys().cloned());
        }
    }
}
