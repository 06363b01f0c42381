//! What the routes share in which Doris itself connects to the source.

mod connection;
mod insert;

use cdcbench_checker::TableName;
pub(super) use connection::{
    CONNECTION_KEYS, build_connection_properties, find_url_protocol, list_engines, rebind_connection,
};
pub(super) use insert::InsertSelect;

use super::adapter::BindRequest;
use crate::input::BadInput;

/// The run's source table for the `source` of a user's file. `target` is the Doris table that it fills, also as the
/// file names it.
pub(super) fn find_source_table(
    request: &BindRequest,
    source: &TableName,
    target: &TableName,
) -> Result<TableName, BadInput> {
    let binding = request.binding;
    let has_prefix = !binding.source.engine.has_nested_schemas();
    let prefix = if has_prefix { &binding.namespace.prefix } else { "" };
    let prefixed_name = TableName::new(format!("{prefix}{}", source.schema), &source.name);
    if request.is_preview() {
        return Ok(prefixed_name);
    }

    let table = request.find_table(&request.rebind_target_name(target));
    let names = table
        .into_iter()
        .flat_map(|table| &table.sources)
        .map(|table| &table.name);
    let candidates = Vec::from_iter(names.filter(|name| name.name == source.name));
    match candidates[..] {
        _ if candidates.contains(&&prefixed_name) => Ok(prefixed_name),
        // The run's database stands in for the file's.
        [name] if !binding.namespace.declared => Ok(name.clone()),
        _ => Err(BadInput(format!(
            "the file copies `{source}` into `{target}`, and the scenario has no such table that is routed there"
        ))),
    }
}
