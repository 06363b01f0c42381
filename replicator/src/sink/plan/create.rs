//! The statements that create a database and a table. No I/O.

use indexmap::IndexMap;

use crate::config::{DorisSink, Pipeline};
use crate::sink::{DorisTable, Layout, Signature, sql};

const BYTES_PER_MEGABYTE: u64 = 1 << 20;

pub fn create_database(table: &DorisTable) -> String {
    format!("CREATE DATABASE IF NOT EXISTS {}", sql::name(&table.database))
}

/// With `BUCKETS AUTO`, Doris derives the number of buckets from `estimated_bytes`, and makes ten without it.
pub fn create_table(
    table: &DorisTable,
    layout: &Layout,
    signature: &Signature,
    pipeline: &Pipeline,
    estimated_bytes: Option<u64>,
) -> String {
    let columns = Vec::from_iter(layout.columns.iter().map(sql::definition)).join(", ");
    let key = sql::names(layout.key());
    let comment = sql::text(&signature.to_string());
    let sink = pipeline.sink.get_doris().expect("only a Doris sink has tables");
    let buckets = sink.buckets.map_or("AUTO".to_owned(), |count| count.to_string());
    let properties = format_properties(sink, estimated_bytes);
    format!(
        "CREATE TABLE IF NOT EXISTS {} ({columns}) UNIQUE KEY({key}) COMMENT {comment} \
         DISTRIBUTED BY HASH({key}) BUCKETS {buckets} PROPERTIES ({properties})",
        sql::table(table),
    )
}

/// The file's `table.create.properties` override the replicator's own.
fn format_properties(sink: &DorisSink, estimated_bytes: Option<u64>) -> String {
    let file_properties = &sink.table_properties;
    // The tables of a colocation group must have the same number of buckets.
    let is_colocated = file_properties.iter().any(|(name, _)| name == "colocate_with");
    let is_sized_by_doris = sink.buckets.is_none() && !is_colocated;
    let mut properties = IndexMap::<&str, String>::new();
    properties.insert("enable_unique_key_merge_on_write", "true".into());
    properties.insert("light_schema_change", "true".into());
    if let Some(bytes) = estimated_bytes.filter(|_| is_sized_by_doris) {
        properties.insert(
            "estimate_partition_size",
            format!("{}M", bytes.div_ceil(BYTES_PER_MEGABYTE)),
        );
    }
    properties.extend(
        file_properties
            .iter()
            .map(|(name, value)| (name.as_str(), value.clone())),
    );
    let pairs = properties
        .iter()
        .map(|(name, value)| format!("{} = {}", sql::text(name), sql::text(value)));
    Vec::from_iter(pairs).join(", ")
}
