//! Which tables are replicated, and how their definitions are declared to the rest of the replicator.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::history::History;
use super::rejection;
use super::server::Server;
use super::table::{Name, Storage, Table, Type};
use super::value::Format;
use crate::config::Selection;
use crate::model::{Column, ColumnType, Error, Result, TableSchema};

const SERVER_DATABASES: [&str; 4] = ["mysql", "sys", "information_schema", "performance_schema"];

pub struct Scope {
    pub selection: Selection,
    pub tinyint1_as_boolean: bool,
    pub zone: TimeZone,
}

impl Scope {
    pub fn includes(&self, name: &Name) -> bool {
        !SERVER_DATABASES.contains(&name.database.as_str()) && self.selection.matches(&name.database, &name.table)
    }

    pub fn schemas(&self, history: &History) -> Vec<Arc<TableSchema>> {
        let replicated = history.tables.iter().filter(|(name, _)| self.includes(name));
        replicated
            .map(|(name, table)| Arc::new(self.schema(name, table)))
            .collect()
    }

    pub fn schema(&self, name: &Name, table: &Table) -> TableSchema {
        let key = table.identity();
        let columns = table.columns.iter().enumerate().map(|(index, column)| Column {
            id: column.id,
            name: column.name.clone(),
            // In a key, reading 2 as true would merge rows.
            kind: kind(&column.storage, self.tinyint1_as_boolean && !key.contains(&index)),
            fill: column.fill.clone(),
            native: serde_json::to_string(&column.storage).expect("plain data"),
        });
        TableSchema {
            name: name.into(),
            lineage: table.lineage,
            columns: columns.collect(),
            rejection: rejection::find_rejection(table, &self.zone),
            key,
            deferrable_key: false,
            unique_keys: rejection::find_injective_keys(table),
        }
    }

    /// Whether a column starts or stops being read as a boolean, which changes its values though the source's stay.
    pub fn changes_booleans(&self, name: &Name, old: &Table, new: &Table) -> bool {
        let is_boolean = |column: &Column| column.kind == ColumnType::Boolean;
        let (old, new) = (self.schema(name, old).columns, self.schema(name, new).columns);
        old.iter().any(|was| {
            new.iter()
                .any(|now| now.id == was.id && is_boolean(now) != is_boolean(was))
        })
    }

    pub async fn formats(&self, server: &Server, schema: &TableSchema) -> Result<Vec<Format>> {
        let json_style = server.get_release().get_json_style();
        let mut formats = Vec::with_capacity(schema.columns.len());
        for (index, column) in schema.columns.iter().enumerate() {
            let storage = storage(column)?;
            let encoding = match &storage.charset {
                Some(charset) => server.encoding(charset).await?,
                None => None,
            };
            let format = Format::new(&storage.data_type, encoding, column.kind, &self.zone, json_style);
            formats.push(if schema.key.contains(&index) {
                format.restrict_to_keys()
            } else {
                format
            });
        }
        Ok(formats)
    }
}

pub fn storage(column: &Column) -> Result<Storage> {
    let foreign = |_| {
        Error::stop(
            "the saved state is of another kind of source",
            "give a new state directory",
        )
    };
    serde_json::from_str(&column.native).map_err(foreign)
}

pub fn is_timestamp(column: &Column) -> bool {
    storage(column).is_ok_and(|storage| matches!(storage.data_type, Type::Timestamp(_)))
}

pub fn kind(storage: &Storage, tinyint1_as_boolean: bool) -> ColumnType {
    match storage.data_type {
        Type::Bit(1) => ColumnType::Boolean,
        Type::Flag if tinyint1_as_boolean => ColumnType::Boolean,
        Type::Flag => ColumnType::TinyInt,
        Type::Integer { bytes, unsigned } => match bytes + u8::from(unsigned) {
            1 => ColumnType::TinyInt,
            2 => ColumnType::SmallInt,
            3 | 4 => ColumnType::Int,
            5..=8 => ColumnType::BigInt,
            _ => ColumnType::Decimal {
                precision: 20,
                scale: 0,
            },
        },
        Type::Year => ColumnType::Int,
        Type::Float { .. } => ColumnType::Float,
        Type::Double { .. } => ColumnType::Double,
        Type::Decimal { precision, scale } => ColumnType::Decimal {
            precision: precision.into(),
            scale: scale.into(),
        },
        Type::Date => ColumnType::Date,
        Type::DateTime(precision) | Type::Timestamp(precision) => ColumnType::DateTime { precision },
        Type::Char(chars) | Type::VarChar(chars) if !storage.is_binary() => ColumnType::Varchar { chars: chars.max(1) },
        _ => ColumnType::Text,
    }
}
