//! The source's own part of a checkpoint, and its formats.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::engine::Engine;
use super::history::History;
use super::provenance::Provenance;
use super::table::Name;
use super::writes::Assumptions;
use crate::model::{Error, Result};

/// A `History` alone.
const FORMAT_1: u8 = 1;
/// A `SourceState`, then the engine of each of its tables.
const FORMAT_2: u8 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceState {
    pub history: History,
    /// None for a first start and for format 1, until `open` has collected it.
    pub provenance: Option<Provenance>,
    /// Followed tables whose name a temporary table has also had.
    pub shadowed_names: BTreeSet<Name>,
    pub assumptions: Assumptions,
}

impl SourceState {
    pub fn new(history: History) -> Self {
        Self {
            history,
            provenance: None,
            shadowed_names: BTreeSet::new(),
            assumptions: Assumptions::default(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let engines: Vec<_> = self.history.tables.values().map(|table| &table.engine).collect();
        postcard::to_vec(&(FORMAT_2, self, engines)).expect("the state is plain data")
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let remediation = "run the version that wrote it, or start with --start-over to copy every table again";
        let decoded = match bytes.split_first() {
            Some((&FORMAT_1, body)) => postcard::from_bytes(body).map(Self::new),
            Some((&FORMAT_2, body)) => postcard::from_bytes(body).map(Self::restore_engines),
            _ => {
                let cause = "the saved state holds no MariaDB or MySQL schema history of this version";
                return Err(Error::stop(cause, remediation));
            }
        };
        decoded.map_err(|error| Error::stop(format!("the saved schema history is damaged ({error})"), remediation))
    }

    fn restore_engines((mut state, engines): (Self, Vec<Engine>)) -> Self {
        for (table, engine) in state.history.tables.values_mut().zip(engines) {
            Arc::make_mut(table).engine = engine;
        }
        state
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lineages are hashes of a table's encoding, so that must not change either.
    #[test]
    fn format_1_opens_whole_and_its_tables_encode_as_before() {
        let saved = crate::state::released("mariadb").source;
        let state = SourceState::decode(&saved).unwrap();

        assert_eq!(state.history.tables.len(), 2);
        assert_eq!(postcard::to_vec(&(FORMAT_1, &state.history)).unwrap(), saved.to_vec());
        assert_eq!(SourceState::decode(&state.encode()).unwrap(), state);
    }
}
