//! What is saved beside the position.

mod format1;

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalog::{Catalog, Entry};
use super::continuity::Continuity;
use super::pgoutput::Oid;
use super::point::Lsn;
use super::table::Table;
use crate::model::{Error, Origin, Result, Span, TableName};

const FORMAT: u8 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The `application_name` of this replicator's senders.
    pub sender_name: String,
    pub slot: String,
    pub server: ServerIdentity,
    pub publication: Oid,
    /// Rises with each slot that serves the pipeline. Positions of two of them cannot be compared.
    pub generation: Origin,
    pub tables: BTreeMap<TableName, Followed>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ServerIdentity {
    pub system: String,
    pub timeline: String,
}

/// A table as it was last declared.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    pub table: Arc<Table>,
    /// As of the last catalog that the stream has passed.
    pub continuity: Arc<Continuity>,
    /// Transactions before this one may have written to it unseen by the stream, so reads wait for them to end.
    pub streamed_from: u64,
    /// Why its rows are being passed over. It is repaired once the stream has caught up with the catalog.
    pub doubt: Option<String>,
}

impl Followed {
    pub fn new(entry: &Entry, streamed_from: u64) -> Self {
        Self {
            table: entry.table.clone(),
            continuity: entry.continuity.clone(),
            streamed_from,
            doubt: None,
        }
    }

    /// Why rows may have changed with no row events on the way to `later`, if they may.
    pub fn find_unlogged_change(&self, later: &Entry) -> Option<&'static str> {
        self.table
            .unlogged_change(&later.table)
            .or_else(|| self.continuity.find_unlogged_change(&later.continuity))
    }
}

impl State {
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_vec(&(FORMAT, self)).expect("the state has only plain data")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let state = match bytes {
            [FORMAT, body @ ..] => postcard::from_bytes(body).ok(),
            [1, body @ ..] => postcard::from_bytes(body).ok().map(format1::State::migrate),
            _ => None,
        };
        let cause = "the saved state is not that of a PostgreSQL source of this version";
        state.ok_or_else(|| {
            Error::stop(
                cause,
                "use the version and source that wrote it, or start with --start-over",
            )
        })
    }

    /// Format 1 has no unique keys, so a migrated table takes today's.
    pub fn complete_migration(&mut self, catalog: &Catalog) {
        for (name, followed) in &mut self.tables {
            let is_migrated = followed.continuity.key_objects.is_none();
            let entry = catalog
                .entries
                .get(name)
                .filter(|entry| entry.table.oid == followed.table.oid);
            if let Some(entry) = entry.filter(|_| is_migrated) {
                Arc::make_mut(&mut followed.table)
                    .unique_keys
                    .clone_from(&entry.table.unique_keys);
            }
        }
    }

    pub fn belongs_to(&self, system: &str, database: &str) -> bool {
        self.server.system == system && self.tables.keys().all(|name| name.database == database)
    }

    pub fn through(&self, lsn: Lsn) -> Span {
        Span::through(self.generation, lsn.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_opens_whole() {
        let saved = crate::state::released("postgres").source;
        let state = State::decode(&saved).unwrap();

        assert_eq!((state.slot.as_str(), state.tables.len()), ("shop", 2));
        assert_eq!(State::decode(&state.encode()).unwrap(), state);
    }
}
