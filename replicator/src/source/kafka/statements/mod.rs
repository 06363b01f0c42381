//! The DDL that Debezium and Canal pass on from a binlog, and what it means for the tables. No I/O.

mod alteration;
mod cascades;
mod effects;

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

pub use self::cascades::{find_cascaded_tables, find_hidden_parent};
pub use self::effects::{Effect, list_effects};
use super::Settings;
use super::change::{LoggedStatement, Provenance};
use super::state::TableState;
use crate::model::TableName;
use crate::source::mysql::definitions::Definitions;

/// A producer that restarts is assumed to repeat no more statements than this.
const REMEMBERED_STATEMENT_COUNT: usize = 4096;
const MAX_UNSEEN_TABLES: usize = 10_000;

/// What one producer's statements have shown.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Producer {
    /// Debezium's schema change topic, which has the connector's name.
    pub statement_topic: Option<String>,
    pub definitions: Definitions,
    /// Tables that statements have named and rows have not. The producer may not capture them at all.
    unseen_tables: BTreeMap<TableName, TableState>,
    /// Oldest first.
    statement_hashes: VecDeque<u64>,
}

impl Producer {
    pub fn get_unseen_table_mut(&mut self, name: &TableName) -> &mut TableState {
        if self.unseen_tables.len() >= MAX_UNSEEN_TABLES {
            self.unseen_tables.retain(|_, table| table.completeness.has_gaps());
        }
        self.unseen_tables.entry(name.clone()).or_default()
    }

    pub fn take_unseen_table(&mut self, name: &TableName) -> Option<TableState> {
        self.unseen_tables.remove(name)
    }

    /// Returns false for a repeat.
    pub fn record_statement(&mut self, logged: &LoggedStatement) -> bool {
        let position = match logged.provenance {
            Provenance::Log(position) if !position.is_snapshot => position.commit,
            Provenance::Batch(stamp) => stamp.transaction,
            Provenance::Log(_) | Provenance::Reread | Provenance::Unknown => return true,
        };
        let parts = [position, logged.commit_ms.cast_unsigned(), logged.text_hash];
        let hash = xxh3_64(parts.map(u64::to_le_bytes).as_flattened());
        if self.statement_hashes.contains(&hash) {
            return false;
        }
        if self.statement_hashes.len() == REMEMBERED_STATEMENT_COUNT {
            self.statement_hashes.pop_front();
        }
        self.statement_hashes.push_back(hash);
        true
    }

    pub fn define(&mut self, logged: &LoggedStatement, settings: &Settings) {
        self.definitions
            .apply(&logged.statement, &|name| settings.is_selected(&name.into()));
    }
}
