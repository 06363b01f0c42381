//! The catalog as its queries return it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::source::postgres::pgoutput::{DeclaredType, Oid};
use crate::source::postgres::point::Xid;
use crate::source::postgres::table::qualified;

#[derive(Debug, Deserialize)]
pub struct Relation {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub namespace: Oid,
    pub kind: Kind,
    pub logged: bool,
    pub identity: Identity,
    pub file: Oid,
    pub toast_table: Option<Oid>,
    pub last_number: u16,
    /// The transaction that put it in its schema.
    pub moved_by: Option<Xid>,
    /// For a partition.
    pub parent: Option<Oid>,
    pub attached_by: Option<Xid>,
    pub owned: bool,
    pub readable: bool,
    /// Row-level security applies to our account.
    pub filtered: bool,
}

impl Relation {
    pub fn sql_name(&self) -> String {
        qualified(&self.schema, &self.name)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Kind {
    #[serde(rename = "r")]
    Plain,
    #[serde(rename = "p")]
    Partitioned,
    #[serde(rename = "f")]
    Foreign,
}

/// Claims store the order of the variants.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Identity {
    #[serde(rename = "d")]
    Default,
    #[serde(rename = "n")]
    Nothing,
    #[serde(rename = "f")]
    Full,
    #[serde(rename = "i")]
    Index,
}

#[derive(Debug, Deserialize)]
pub struct Details {
    pub money_scale: u8,
    columns: HashMap<Oid, Vec<Attribute>>,
    keys: HashMap<Oid, Vec<UniqueIndex>>,
    pub types: HashMap<Oid, Type>,
}

impl Details {
    pub fn columns(&self, relation: Oid) -> &[Attribute] {
        self.columns.get(&relation).map_or(&[], Vec::as_slice)
    }

    /// The primary key first, then the replica identity, then the oldest.
    pub fn unique_indexes(&self, relation: Oid) -> &[UniqueIndex] {
        self.keys.get(&relation).map_or(&[], Vec::as_slice)
    }

    /// The unique indexes that have no nullable column, best first.
    pub fn list_candidate_keys(&self, relation: Oid) -> impl Iterator<Item = &UniqueIndex> {
        let not_null = move |number: &u16| self.columns(relation).iter().any(|c| c.number == *number && c.not_null);
        self.unique_indexes(relation)
            .iter()
            .filter(move |index| index.columns.iter().all(not_null))
    }

    pub fn key(&self, relation: Oid) -> Option<&UniqueIndex> {
        self.list_candidate_keys(relation).next()
    }
}

#[derive(Debug, Deserialize)]
pub struct Attribute {
    pub number: u16,
    pub name: String,
    pub declared: DeclaredType,
    pub stamp: Xid,
    pub not_null: bool,
    pub generated: Generated,
    pub expression: Option<Oid>,
    /// What rows older than the column read as, until the table is rewritten.
    pub missing: Option<String>,
    pub original: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
pub enum Generated {
    #[serde(rename = "")]
    No,
    #[serde(rename = "s")]
    Stored,
    #[serde(rename = "v")]
    Virtual,
}

#[derive(Debug, Deserialize)]
pub struct UniqueIndex {
    pub columns: Vec<u16>,
    pub primary: bool,
    pub identity: bool,
    pub deferrable: bool,
    /// The OIDs of the index, its file and its constraint.
    pub objects: Vec<Oid>,
}

impl UniqueIndex {
    /// Whether rows that satisfy this index also satisfy `key`.
    pub fn implies(&self, key: &Self) -> bool {
        self.columns.iter().all(|number| key.columns.contains(number)) && (key.deferrable || !self.deferrable)
    }

    /// Whether `REPLICA IDENTITY DEFAULT` uses it.
    pub fn is_default_identity(&self) -> bool {
        self.primary && !self.deferrable
    }
}

#[derive(Debug, Deserialize)]
pub struct Type {
    pub schema: String,
    pub name: String,
    pub is_base: bool,
    pub domain_of: Option<DeclaredType>,
    pub spellings: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Publication {
    pub oid: Oid,
    pub stamp: Xid,
    pub all_tables: bool,
    pub via_root: bool,
    pub all_operations: bool,
    pub stored_columns: bool,
    pub owned: bool,
    pub comment: Option<String>,
    pub tables: HashMap<Oid, Member>,
    /// The tables in the `EXCEPT` list of a publication of all tables.
    pub excluded: HashSet<Oid>,
    /// From schema to catalog row.
    pub schemas: HashMap<Oid, Oid>,
}

#[derive(Debug, Deserialize)]
pub struct Member {
    pub oid: Oid,
    /// It has a row filter or a column list.
    pub partial: bool,
}
