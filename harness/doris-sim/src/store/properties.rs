//! A table's properties: which values are accepted, and how SHOW CREATE TABLE lists them.

use super::buckets::SIZE_ESTIMATE_PROPERTY;
use super::schema::{Column, SEQUENCE, SEQUENCE_COL, Schema};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{self, Model};
use crate::value::Type;

const SEQUENCE_TYPE: &str = "function_column.sequence_type";
const MERGE_ON_WRITE: &str = "enable_unique_key_merge_on_write";
const LIGHT_SCHEMA_CHANGE: &str = "light_schema_change";
const BLOOM_FILTER_COLUMNS: &str = "bloom_filter_columns";
const COMPRESSION: &str = "compression";
const STORE_ROW_COLUMN: &str = "store_row_column";
const ROW_STORE_PAGE_SIZE: &str = "row_store_page_size";
const DISABLE_AUTO_COMPACTION: &str = "disable_auto_compaction";
const LIGHT_DELETE: &str = "enable_mow_light_delete";

const COMPRESSION_TYPES: [&str; 7] = ["no_compression", "lz4", "lz4f", "lz4hc", "zlib", "zstd", "snappy"];

/// The properties other than the replicas, in the order in which Doris 4.1 lists them, each with its default. One with
/// no default is listed only if it was given.
const PROPERTIES: [(&str, Option<&str>); 22] = [
    ("min_load_replica_num", Some("-1")),
    (BLOOM_FILTER_COLUMNS, None),
    ("is_being_synced", Some("false")),
    ("in_memory", None),
    ("storage_medium", Some("hdd")),
    ("storage_format", Some("V2")),
    ("inverted_index_storage_format", Some("V3")),
    (COMPRESSION, None),
    (SIZE_ESTIMATE_PROPERTY, None),
    (MERGE_ON_WRITE, Some("true")),
    ("enable_unique_key_skip_bitmap_column", None),
    (LIGHT_SCHEMA_CHANGE, Some("true")),
    (SEQUENCE_COL, None),
    (SEQUENCE_TYPE, None),
    (STORE_ROW_COLUMN, None),
    (ROW_STORE_PAGE_SIZE, Some("16384")),
    ("compaction_policy", None),
    (DISABLE_AUTO_COMPACTION, Some("false")),
    ("enable_single_replica_compaction", Some("false")),
    ("group_commit_interval_ms", Some("10000")),
    ("group_commit_data_bytes", Some("134217728")),
    (LIGHT_DELETE, Some("false")),
];

impl Schema {
    pub(super) fn apply_property(&mut self, name: &str, value: &str) -> Outcome<()> {
        match name {
            "replication_num" | "replication_allocation" => {
                let count = value
                    .trim_start_matches("tag.location.default:")
                    .trim()
                    .parse()
                    .ok()
                    .filter(|count| *count > 0);
                self.replicas = count.ok_or_else(|| doris_error!("Invalid {name}: {value}"))?;
            }
            SEQUENCE_COL | SEQUENCE_TYPE => self.set_sequence_column(name, value)?,
            MERGE_ON_WRITE => {
                require!(
                    self.model == Model::Unique,
                    "{name} property only support unique key table"
                );
                check_boolean(name, value)?;
            }
            LIGHT_SCHEMA_CHANGE | STORE_ROW_COLUMN | DISABLE_AUTO_COMPACTION => check_boolean(name, value)?,
            SIZE_ESTIMATE_PROPERTY => require!(self.buckets.is_none(), "Unknown properties: {{{name}={value}}}"),
            COMPRESSION => {
                require!(
                    COMPRESSION_TYPES.contains(&&*value.to_lowercase()),
                    "unknown compression type: {value}"
                );
            }
            BLOOM_FILTER_COLUMNS => {
                for column in value.split(',').map(str::trim).filter(|column| !column.is_empty()) {
                    let exists = self.column(column).is_some();
                    require!(
                        exists,
                        "Bloom filter column does not exist in table. invalid column: {column}"
                    );
                }
            }
            _ if PROPERTIES.iter().any(|(known, _)| *known == name) => {}
            _ => {
                return Err(DorisError::not_implemented(format_args!(
                    "Unknown properties: [{name}={value}]; this property"
                )));
            }
        }
        Ok(())
    }

    fn set_sequence_column(&mut self, property: &str, value: &str) -> Outcome<()> {
        require!(self.model == Model::Unique, "sequence column only support UNIQUE_KEYS");
        require!(
            self.sequence_slot.is_none(),
            "The sequence_col and sequence_type cannot be set at the same time"
        );
        if property == SEQUENCE_TYPE {
            let column = Column::plain(SEQUENCE, sql::type_name(value)?, self.new_slot()?);
            self.columns.push(Column { hidden: true, ..column });
        }
        let column = self.expect_column(if property == SEQUENCE_TYPE { SEQUENCE } else { value })?;
        require!(
            column.ty.is_time() || matches!(column.ty, Type::Integer { .. }),
            "sequence type only support integer types and date types"
        );
        self.sequence_slot = Some(column.slot);
        Ok(())
    }

    /// The properties that SHOW CREATE TABLE lists after the replicas.
    pub(super) fn list_properties(&self) -> impl Iterator<Item = (&'static str, &str)> {
        PROPERTIES.into_iter().filter_map(move |(name, _)| {
            let value = self.get_property(name)?;
            let is_listed = match name {
                MERGE_ON_WRITE => self.model == Model::Unique,
                LIGHT_DELETE => self.merges_on_write(),
                LIGHT_SCHEMA_CHANGE | STORE_ROW_COLUMN => self.is_enabled(name),
                ROW_STORE_PAGE_SIZE => self.is_enabled(STORE_ROW_COLUMN),
                COMPRESSION => !value.eq_ignore_ascii_case("zstd"),
                _ => true,
            };
            is_listed.then_some((name, value))
        })
    }

    fn get_property(&self, name: &str) -> Option<&str> {
        let find_default = || PROPERTIES.iter().find(|(known, _)| *known == name)?.1;
        self.properties.get(name).map(String::as_str).or_else(find_default)
    }

    fn is_enabled(&self, property: &str) -> bool {
        self.get_property(property)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn compacts(&self) -> bool {
        !self.is_enabled(DISABLE_AUTO_COMPACTION)
    }

    pub fn merges_on_write(&self) -> bool {
        self.model == Model::Unique && self.is_enabled(MERGE_ON_WRITE)
    }

    pub fn has_light_schema_change(&self) -> bool {
        self.is_enabled(LIGHT_SCHEMA_CHANGE)
    }
}

fn check_boolean(name: &str, value: &str) -> Outcome<()> {
    require!(
        matches!(&*value.to_lowercase(), "true" | "false"),
        "{name} must be `true` or `false`"
    );
    Ok(())
}
