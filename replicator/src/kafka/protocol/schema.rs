//! The schema of a stream, as JSON.

use std::collections::BTreeSet;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{CellType, ProtocolError};
use crate::model::time_zone::{AMBIGUOUS_KEY_REMEDIATION, describe_ambiguous_key};
use crate::model::{Column, ColumnId, ColumnType, Fill, Rejection, TableName, TableSchema};

/// Its lineage and column ids are the stream's own, so they outlast the state directory of the pipeline that writes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamSchema {
    /// The name that a route gives the table. A table that is merged with others keeps its own.
    pub name: TableName,
    pub lineage: u64,
    pub columns: Vec<StreamColumn>,
    /// Indexes into `columns`, as are those of `unique_keys`.
    pub key: Vec<usize>,
    pub unique_keys: Vec<Vec<usize>>,
    pub origin: StreamOrigin,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamColumn {
    pub id: ColumnId,
    pub name: String,
    #[serde(rename = "type", with = "ColumnTypeJson")]
    pub kind: ColumnType,
    /// Its values are instants, written in UTC.
    pub is_instant: bool,
    #[serde(with = "FillJson")]
    pub fill: Fill,
}

/// What a pipeline needs to continue the stream. A consumer uses only `keeps_history`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamOrigin {
    pub pipeline_id: String,
    pub source_address: String,
    pub source_table: TableName,
    pub next_column_id: ColumnId,
    /// In lower case. A consumer may still hold values under these names.
    pub former_column_names: BTreeSet<String>,
    /// The stream leaves out deletes, so a consumer may hold the only copy of some rows.
    pub keeps_history: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ColumnType", rename_all = "lowercase")]
enum ColumnTypeJson {
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal { precision: u16, scale: u16 },
    Date,
    DateTime { precision: u8 },
    Varchar { chars: u32 },
    Text,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Fill", rename_all = "lowercase")]
enum FillJson {
    Null,
    Constant(String),
    Unknown,
}

impl StreamSchema {
    pub fn parse(header: &[u8]) -> Result<Self, ProtocolError> {
        let describe = |cause: String| ProtocolError(format!("its `cdcbench.schema` header is malformed: {cause}"));
        let schema: Self = serde_json::from_slice(header).map_err(|error| describe(error.to_string()))?;
        let mut key_indexes = schema.key.iter().chain(schema.unique_keys.iter().flatten());
        if schema.key.is_empty() || key_indexes.any(|index| *index >= schema.columns.len()) {
            return Err(describe("`key` and `unique_keys` must name columns".into()));
        }
        Ok(schema)
    }

    pub fn format_header(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a schema is plain data")
    }

    pub fn list_cell_types(&self) -> impl Iterator<Item = CellType> {
        self.columns.iter().enumerate().map(|(index, column)| CellType {
            kind: column.kind,
            is_instant: column.is_instant,
            is_key: self.key.contains(&index),
        })
    }

    /// The table as a source whose `local-time-zone` is `zone` declares it.
    pub fn to_table_schema(&self, zone: &TimeZone) -> TableSchema {
        let convert_column = |(column, cell_type): (&StreamColumn, CellType)| Column {
            id: column.id,
            name: column.name.clone(),
            kind: column.kind,
            fill: match &column.fill {
                Fill::Constant(text) => Fill::Constant(cell_type.convert_to_zone(text, zone)),
                other => other.clone(),
            },
            native: String::new(),
        };
        let key_instants = self.key.iter().map(|&index| &self.columns[index]);
        let ambiguity = key_instants
            .filter(|column| column.is_instant)
            .find_map(|column| describe_ambiguous_key(&column.name, zone));
        let columns = self.columns.iter().zip(self.list_cell_types());
        TableSchema {
            name: self.name.clone(),
            lineage: self.lineage,
            columns: columns.map(convert_column).collect(),
            key: self.key.clone(),
            deferrable_key: false,
            unique_keys: self.unique_keys.clone(),
            rejection: ambiguity.map(|cause| Rejection {
                cause,
                remediation: AMBIGUOUS_KEY_REMEDIATION.into(),
            }),
        }
    }
}
