//! A table as the catalog showed it at one moment, with enough detail to tell later what became of its rows.

use std::sync::Arc;

use postgres_protocol::escape::escape_identifier;
use serde::{Deserialize, Serialize};

use super::pgoutput::{DeclaredType, Oid};
use super::point::Xid;
use super::value::Codec;
use crate::model::{self, ColumnType, Fill, TableName, TableSchema};

const TEXT_AND_VARCHAR: [Oid; 2] = [25, 1043];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub oid: Oid,
    pub name: TableName,
    pub partitioned: bool,
    /// The live columns, by number.
    pub columns: Vec<Column>,
    /// Dropped columns keep their numbers, so this only grows.
    pub last_number: u16,
    /// Column numbers.
    pub key: Vec<u16>,
    pub deferrable_key: bool,
    /// The column numbers of each other unique index that is on NOT NULL columns and not deferrable.
    pub unique_keys: Vec<Vec<u16>>,
    /// What holds the rows: the table itself, or its partitions.
    pub leaves: Vec<Leaf>,
    /// Stands for the catalog rows that publish the table. If it changes, the stream may have had a gap.
    pub membership: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub number: u16,
    pub name: String,
    pub declared: DeclaredType,
    pub form: Form,
    pub fill: Fill,
    /// The transaction that last wrote the column's catalog row.
    pub stamp: Xid,
    /// The catalog row of the expression, for a generated column.
    pub generated_by: Option<Oid>,
    /// False for a generated column that the stream leaves out.
    pub streamed: bool,
}

/// How a column's values are written.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Form {
    pub kind: ColumnType,
    pub codec: Codec,
    pub base: BaseType,
    /// Hashes of the enum labels and composite layouts in the type. Values may print differently after any change:
    /// even a new label may have been used under another name before it was first seen.
    pub spellings: Vec<u64>,
}

/// The type beneath any domains. Its names are quoted.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BaseType {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Leaf {
    pub oid: Oid,
    pub file: Oid,
    /// The transactions that attached it and its ancestors.
    pub attached_by: Vec<Xid>,
    /// Made by `CREATE TABLE ... PARTITION OF`, so it never held a row outside the table.
    pub born_attached: bool,
    /// Its columns are in the same order as the table's.
    pub aligned: bool,
}

impl Table {
    pub fn schema(&self) -> Arc<TableSchema> {
        let column = |column: &Column| model::Column {
            id: column.number.into(),
            name: column.name.clone(),
            kind: column.form.kind,
            fill: column.fill.clone(),
            native: column.form.base.name.clone(),
        };
        Arc::new(TableSchema {
            name: self.name.clone(),
            lineage: self.oid.into(),
            columns: self.columns.iter().map(column).collect(),
            key: self.key_indexes(),
            deferrable_key: self.deferrable_key,
            unique_keys: self
                .unique_keys
                .iter()
                .filter_map(|numbers| self.find_indexes(numbers))
                .collect(),
            rejection: None,
        })
    }

    pub fn has_layout_of(&self, schema: &TableSchema) -> bool {
        let own = self
            .columns
            .iter()
            .map(|column| (u32::from(column.number), column.form.kind));
        schema.lineage == u64::from(self.oid)
            && schema.key == self.key_indexes()
            && own.eq(schema.columns.iter().map(|column| (column.id, column.kind)))
    }

    pub fn key_indexes(&self) -> Vec<usize> {
        self.key
            .iter()
            .filter_map(|number| self.columns.iter().position(|column| column.number == *number))
            .collect()
    }

    /// `None` if the table lacks one of the columns.
    fn find_indexes(&self, numbers: &[u16]) -> Option<Vec<usize>> {
        numbers
            .iter()
            .map(|number| self.columns.iter().position(|column| column.number == *number))
            .collect()
    }

    pub fn column(&self, number: u16) -> Option<&Column> {
        self.columns
            .binary_search_by_key(&number, |column| column.number)
            .ok()
            .map(|index| &self.columns[index])
    }

    pub fn leaf(&self, oid: Oid) -> Option<&Leaf> {
        self.leaves
            .binary_search_by_key(&oid, |leaf| leaf.oid)
            .ok()
            .map(|index| &self.leaves[index])
    }

    /// The name for a query. Tables that merely inherit from this one are replicated by themselves.
    pub fn sql_name(&self) -> String {
        let name = qualified(self.name.schema.as_deref().unwrap_or_default(), &self.name.table);
        if self.partitioned { name } else { format!("ONLY {name}") }
    }

    /// Why rows may have changed with no row events on the way to `later`, if they may.
    pub fn unlogged_change(&self, later: &Self) -> Option<&'static str> {
        let kept = || {
            self.columns
                .iter()
                .filter_map(|old| Some((old, later.column(old.number)?)))
        };
        let added = || later.columns.iter().filter(|new| new.number > self.last_number);
        let new_file = |leaf: &Leaf| leaf.file != self.leaf(leaf.oid).map_or(leaf.oid, |old| old.file);
        // TRUNCATE, CLUSTER and VACUUM FULL also make a new file, but they leave the columns alone. A rewrite
        // erases the stored value of an added column, so one that still has it was added afterwards.
        let rewritten = later.leaves.iter().any(new_file)
            && (kept().any(|(old, new)| old.stamp != new.stamp)
                || added().any(|new| later.partitioned || !matches!(new.fill, Fill::Constant(_))));
        let reasons = [
            (self.oid != later.oid, "another table took its name"),
            (self.membership != later.membership, "its publication changed"),
            (
                self.key != later.key || self.deferrable_key != later.deferrable_key,
                "its key changed",
            ),
            (
                self.partitions_moved(later),
                "partitions were attached, detached or dropped",
            ),
            (rewritten, "it was rewritten"),
            (
                kept().any(|(old, new)| !old.keeps_values_as(new)),
                "a column's values changed form",
            ),
            (
                added().any(|new| new.fill == Fill::Unknown),
                "a new column has a value for each row",
            ),
        ];
        reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason)
    }

    fn partitions_moved(&self, later: &Self) -> bool {
        let left = |old: &Leaf| later.leaf(old.oid).is_none_or(|new| new.attached_by != old.attached_by);
        let brought_rows = |new: &Leaf| !new.born_attached && self.leaf(new.oid).is_none();
        self.leaves.iter().any(left) || later.leaves.iter().any(brought_rows)
    }
}

impl Column {
    fn keeps_values_as(&self, later: &Self) -> bool {
        let (old, new) = (&self.form, &later.form);
        let is_plain_text = |form: &Form| TEXT_AND_VARCHAR.contains(&form.base.oid);
        (old.base.oid == new.base.oid || is_plain_text(old) && is_plain_text(new))
            && old.codec == new.codec
            && old.spellings == new.spellings
            && (self.generated_by, self.streamed) == (later.generated_by, later.streamed)
    }
}

pub fn qualified(schema: &str, name: &str) -> String {
    format!("{}.{}", escape_identifier(schema), escape_identifier(name))
}
