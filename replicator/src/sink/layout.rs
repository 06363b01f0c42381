//! The columns of a Doris table.

use std::collections::BTreeSet;
use std::fmt;

use uuid::Uuid;

use super::DorisType;
use crate::model::{CauseKind, Error, Result, TableRef, TableSchema};

/// The key column that says which source table a row of a merged table came from.
pub const SHARD_COLUMN: &str = "_cdc_shard";
const STAGING_PREFIX: &str = "cdcbench_new_";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DorisTable {
    pub database: String,
    pub table: String,
}

impl DorisTable {
    pub fn sibling(&self, table: &str) -> Self {
        Self {
            database: self.database.clone(),
            table: table.to_owned(),
        }
    }

    /// A fresh name in the same database, for a table that will take this one's place.
    pub fn generate_staging_name(&self) -> Self {
        self.sibling(&format!("{STAGING_PREFIX}{}", Uuid::new_v4().simple()))
    }

    pub fn is_staging(&self) -> bool {
        self.table
            .strip_prefix(STAGING_PREFIX)
            .is_some_and(|suffix| Uuid::try_parse(suffix).is_ok())
    }
}

impl From<&DorisTable> for TableRef {
    fn from(table: &DorisTable) -> Self {
        Self::Target(table.to_string())
    }
}

impl fmt::Display for DorisTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DorisColumn {
    pub name: String,
    pub kind: DorisType,
    pub is_key: bool,
    pub nullable: bool,
    pub default: Option<String>,
}

impl DorisColumn {
    pub(super) fn of(schema: &TableSchema, index: usize) -> Self {
        let (column, is_key) = (&schema.columns[index], schema.key.contains(&index));
        let kind = DorisType::of(column.kind, is_key);
        Self {
            name: column.name.clone(),
            kind,
            is_key,
            nullable: !is_key,
            default: None,
        }
    }

    /// Whether the default is a function of the clock. The catalog shows one in the same way as a constant.
    pub fn has_computed_default(&self) -> bool {
        let is_temporal = matches!(
            self.kind,
            DorisType::Date | DorisType::DateTime { .. } | DorisType::Other(_)
        );
        is_temporal && self.default.as_deref().is_some_and(is_clock_function)
    }
}

fn is_clock_function(text: &str) -> bool {
    let upper = text.to_ascii_uppercase();
    match upper.strip_prefix("CURRENT_TIMESTAMP") {
        Some(precision) => matches!(precision.as_bytes(), [] | [b'(', b'0'..=b'6', b')']),
        None => upper == "CURRENT_DATE",
    }
}

/// Doris ignores case in column names.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars()
        .flat_map(char::to_lowercase)
        .eq(b.chars().flat_map(char::to_lowercase))
}

/// Key columns first, in key order.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Layout {
    pub columns: Vec<DorisColumn>,
}

impl Layout {
    /// The table to create for these source tables, which must agree on their key.
    pub fn merging(schemas: &[&TableSchema], with_shard: bool) -> Result<Self> {
        let mut layout = Self::default();
        for schema in schemas {
            schema
                .key
                .iter()
                .for_each(|&index| layout.absorb(DorisColumn::of(schema, index)));
            if !layout.has_key_of(schema) || schema.key.len() != schemas[0].key.len() {
                let cause = format!(
                    "its key differs from that of {}, which goes to the same table",
                    schemas[0].name
                );
                return Err(Error::table(
                    &schema.name,
                    CauseKind::UnsupportedSchema,
                    cause,
                    "route it to a table of its own",
                ));
            }
        }
        if with_shard {
            let (name, kind) = (SHARD_COLUMN.to_owned(), DorisType::Varchar { bytes: 1024 });
            layout.absorb(DorisColumn {
                name,
                kind,
                is_key: true,
                nullable: false,
                default: None,
            });
        }
        for schema in schemas {
            (0..schema.columns.len()).for_each(|index| layout.absorb(DorisColumn::of(schema, index)));
        }
        Ok(layout)
    }

    fn absorb(&mut self, column: DorisColumn) {
        let Some(index) = self.index_of(&column.name) else {
            return self.columns.push(column);
        };
        let known = &mut self.columns[index];
        let merged = known.kind.merged(&column.kind);
        known.kind = if known.is_key { merged.as_key() } else { merged };
    }

    pub(super) fn index_of(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| same_name(&column.name, name))
    }

    pub fn column(&self, name: &str) -> Option<&DorisColumn> {
        self.index_of(name).map(|index| &self.columns[index])
    }

    /// In lower case.
    pub fn collect_names(&self) -> BTreeSet<String> {
        self.columns.iter().map(|column| column.name.to_lowercase()).collect()
    }

    pub fn key(&self) -> impl Iterator<Item = &DorisColumn> {
        self.columns.iter().filter(|column| column.is_key)
    }

    pub fn has_shard(&self) -> bool {
        self.column(SHARD_COLUMN).is_some_and(|column| column.is_key)
    }

    /// Whether the key is that of `schema`, in any order, apart from the shard column.
    pub(super) fn has_key_of(&self, schema: &TableSchema) -> bool {
        let is_key = |&index: &usize| {
            self.column(&schema.columns[index].name)
                .is_some_and(|column| column.is_key)
        };
        schema.key.iter().all(is_key) && self.key().count() == schema.key.len() + usize::from(self.has_shard())
    }
}
