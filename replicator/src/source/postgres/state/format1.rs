//! The state as format 1 stored it, and its migration.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;

use super::ServerIdentity;
use crate::model::{Origin, TableName};
use crate::source::postgres::continuity::{Continuity, LeafContinuity};
use crate::source::postgres::pgoutput::Oid;
use crate::source::postgres::table::{self, Column, Leaf};

#[derive(Deserialize)]
pub struct State {
    sender_name: String,
    slot: String,
    server: ServerIdentity,
    publication: Oid,
    generation: Origin,
    tables: BTreeMap<TableName, Followed>,
}

#[derive(Deserialize)]
struct Followed {
    table: Table,
    streamed_from: u64,
    doubt: Option<String>,
}

#[derive(Deserialize)]
struct Table {
    oid: Oid,
    name: TableName,
    partitioned: bool,
    columns: Vec<Column>,
    last_number: u16,
    key: Vec<u16>,
    deferrable_key: bool,
    leaves: Vec<Leaf>,
    membership: u64,
}

impl State {
    pub fn migrate(self) -> super::State {
        let Self {
            sender_name,
            slot,
            server,
            publication,
            generation,
            tables,
        } = self;
        let tables = tables
            .into_iter()
            .map(|(name, followed)| (name, followed.migrate()))
            .collect();
        super::State {
            sender_name,
            slot,
            server,
            publication,
            generation,
            tables,
        }
    }
}

impl Followed {
    /// Of all that [`Continuity`] compares, format 1 has only the files. The rest starts with the next catalog read.
    fn migrate(self) -> super::Followed {
        let Self {
            table,
            streamed_from,
            doubt,
        } = self;
        let table = table.migrate();
        let migrate_leaf = |leaf: &Leaf| {
            let expressions = BTreeMap::new();
            (
                leaf.oid,
                LeafContinuity {
                    file: leaf.file,
                    toast_table: None,
                    is_listed: false,
                    expressions,
                },
            )
        };
        let leaves = table.leaves.iter().map(migrate_leaf).collect();
        let continuity = Continuity {
            key_objects: None,
            unique_key_objects: BTreeMap::new(),
            published_by: BTreeMap::new(),
            leaves,
        };
        super::Followed {
            table: Arc::new(table),
            continuity: Arc::new(continuity),
            streamed_from,
            doubt,
        }
    }
}

impl Table {
    fn migrate(self) -> table::Table {
        let Self {
            oid,
            name,
            partitioned,
            mut columns,
            last_number,
            key,
            deferrable_key,
            leaves,
            membership,
        } = self;
        for column in columns.iter_mut().filter(|column| key.contains(&column.number)) {
            column.form.codec = column.form.codec.adapt_to_key();
        }
        let unique_keys = Vec::new();
        table::Table {
            oid,
            name,
            partitioned,
            columns,
            last_number,
            key,
            deferrable_key,
            unique_keys,
            leaves,
            membership,
        }
    }
}
