//! What a load asks for, whether it is a Stream Load or a job that runs inside the cluster.

use jiff::tz::TimeZone;

use super::properties::LoadProperties;
use crate::error::{DorisError, Outcome, doris_error};
use crate::sql::{self, Expression, LoadColumn, Tokens};
use crate::store::schema::SEQUENCE_COL;
use crate::value::time;

#[derive(Debug, Clone)]
pub struct LoadOptions {
    pub input: InputKind,
    pub columns: Vec<LoadColumn>,
    /// Follow the table's visible columns, if `columns` lists no field.
    pub hidden_columns: Vec<String>,
    /// Selects records by their fields, before any mapping.
    pub preceding_filter: Option<Expression>,
    /// Selects rows by the table's columns.
    pub filter: Option<Expression>,
    pub merge_type: MergeType,
    /// The source of a hidden sequence column.
    pub sequence_field: Option<String>,
    /// The partitions that may receive rows. Empty for all.
    pub partitions: Vec<String>,
    pub update_mode: UpdateMode,
    pub strict: bool,
    pub max_filter_ratio: f64,
    pub zone: TimeZone,
}

/// A BE's file readers accept some numbers that a cast in SQL does not, and the reverse.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum InputKind {
    File,
    Sql,
}

#[derive(Debug, Clone)]
pub enum MergeType {
    Append,
    Delete,
    /// With the condition under which a row is a delete.
    Merge(Expression),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum UpdateMode {
    Upsert,
    Partial { rejects_new_keys: bool },
}

impl Default for LoadOptions {
    fn default() -> Self {
        Self {
            input: InputKind::File,
            columns: Vec::new(),
            hidden_columns: Vec::new(),
            preceding_filter: None,
            filter: None,
            merge_type: MergeType::Append,
            sequence_field: None,
            partitions: Vec::new(),
            update_mode: UpdateMode::Upsert,
            strict: false,
            max_filter_ratio: 0.0,
            zone: TimeZone::UTC,
        }
    }
}

impl LoadOptions {
    /// Reads the names that Stream Load uses for its headers, and ignores the others.
    pub fn from_properties(properties: &impl LoadProperties) -> Outcome<Self> {
        let parse_zone =
            |name: &str| time::zone(name).ok_or_else(|| doris_error!("Unknown or incorrect time zone: '{name}'"));
        let columns = properties.get_text("columns").map(parse_columns).transpose()?;
        let zone = properties.get_text("timezone").map(parse_zone).transpose()?;
        Ok(Self {
            input: InputKind::File,
            columns: columns.unwrap_or_default(),
            hidden_columns: split_names(properties.get_text("hidden_columns")),
            preceding_filter: None,
            filter: properties.get_text("where").map(parse_condition).transpose()?,
            merge_type: parse_merge_type(properties)?,
            sequence_field: properties.get_text(SEQUENCE_COL).map(str::to_owned),
            partitions: split_names(properties.get_text("partitions")),
            update_mode: parse_update_mode(properties)?,
            strict: properties.parse_value("strict_mode")?.unwrap_or(false),
            max_filter_ratio: properties.parse_value("max_filter_ratio")?.unwrap_or(0.0),
            zone: zone.unwrap_or(TimeZone::UTC),
        })
    }
}

fn split_names(list: Option<&str>) -> Vec<String> {
    let names = list.into_iter().flat_map(|list| list.split(','));
    names.map(|name| name.trim().to_owned()).collect()
}

fn parse_condition(text: &str) -> Outcome<Expression> {
    Tokens::parse(text, sql::parse_expression)
}

fn parse_columns(text: &str) -> Outcome<Vec<LoadColumn>> {
    let mut columns = Tokens::parse(text, |tokens| tokens.list(sql::parse_load_column))?;
    for LoadColumn::Field(name) | LoadColumn::Mapping { column: name, .. } in &mut columns {
        // From release 4.0, a dotted name in the `columns` header keeps its backticks, so it matches no column.
        if name.contains('.') {
            *name = format!("`{name}`");
        }
    }
    Ok(columns)
}

fn parse_merge_type(properties: &impl LoadProperties) -> Outcome<MergeType> {
    let merge_type = properties.get_text("merge_type").unwrap_or("APPEND");
    match (merge_type, properties.get_text("delete")) {
        ("APPEND", None) => Ok(MergeType::Append),
        ("DELETE", None) => Ok(MergeType::Delete),
        ("MERGE", Some(condition)) => parse_condition(condition).map(MergeType::Merge),
        ("MERGE", None) => Err(doris_error!("Excepted DELETE ON clause when merge type is MERGE.")),
        ("APPEND" | "DELETE", Some(_)) => Err(doris_error!(
            "Not support DELETE ON clause when merge type is not MERGE."
        )),
        (other, _) => Err(doris_error!("Invalid merge type {other}")),
    }
}

fn parse_update_mode(properties: &impl LoadProperties) -> Outcome<UpdateMode> {
    let partial = UpdateMode::Partial {
        rejects_new_keys: properties.has_value("partial_update_new_key_behavior", "ERROR"),
    };
    match properties.get_text("unique_key_update_mode") {
        None if properties.has_value("partial_columns", "true") => Ok(partial),
        None | Some("UPSERT") => Ok(UpdateMode::Upsert),
        Some("UPDATE_FIXED_COLUMNS") => Ok(partial),
        Some("UPDATE_FLEXIBLE_COLUMNS") => Err(DorisError::not_implemented("flexible partial update")),
        Some(other) => Err(doris_error!("Invalid unique_key_update_mode {other}")),
    }
}
