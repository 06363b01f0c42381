//! The followed tables that a change reaches without row events under their own names.

use std::collections::BTreeSet;

use super::Tracker;
use crate::model::{Position, Result, Span};
use crate::source::mysql::cascade;
use crate::source::mysql::catalog::{self, Seen};
use crate::source::mysql::ddl::{Statement, WriteNames};
use crate::source::mysql::engine::Engine;
use crate::source::mysql::table::Name;

impl Tracker {
    /// The tables that a write logged as a statement can have changed, or None if that can be any. `databases` is the
    /// server's own list of the databases that it used.
    pub async fn find_written_tables(
        &mut self,
        names: Option<WriteNames>,
        databases: Option<Vec<String>>,
        position: &Position,
    ) -> Result<Option<BTreeSet<Name>>> {
        let in_databases = databases.map(|databases| {
            let followed = self.names().chain(self.state.history.missing_parents());
            followed
                .filter(|name| databases.contains(&name.database))
                .collect::<BTreeSet<_>>()
        });
        let targets = match names {
            _ if in_databases.as_ref().is_some_and(BTreeSet::is_empty) => None,
            Some(names) => self.confirm_targets(&names, position).await?.then_some(names.targets),
            None => None,
        };
        Ok(targets.or(in_databases).map(|targets| self.add_cascades(targets)))
    }

    async fn confirm_targets(&mut self, names: &WriteNames, position: &Position) -> Result<bool> {
        let assumptions = &mut self.state.assumptions;
        let before = assumptions.clone();
        let is_confirmed = self
            .write_analyzer
            .confirm_targets(&self.shared.server, names, position, assumptions)
            .await?;
        self.unsaved |= *assumptions != before;
        Ok(is_confirmed)
    }

    fn add_cascades(&self, mut tables: BTreeSet<Name>) -> BTreeSet<Name> {
        let cascades: Vec<_> = tables
            .iter()
            .flat_map(|parent| cascade::from(&self.state.history, parent))
            .collect();
        for cascade in cascades {
            tables.insert(cascade.child);
            tables.extend(cascade.beyond);
        }
        tables
    }

    /// Call for each statement that can change the catalog. Returns whether earlier writes may have reached further
    /// than `find_written_tables` said.
    pub fn review_assumptions(&mut self, statement: &Statement, txn: Span) -> bool {
        self.write_analyzer.clear_cache();
        let are_refuted = self.state.assumptions.are_refuted_by(statement, txn);
        if are_refuted {
            self.state.assumptions = Default::default();
            self.unsaved = true;
        }
        are_refuted
    }

    /// The tables that hold the rows of `name`, if that is a MERGE table. The server logs their changes under `name`.
    pub async fn find_merged_tables(&self, name: &Name) -> Result<Vec<Name>> {
        let history = &self.state.history;
        let myisam_tables = history
            .tables
            .iter()
            .filter(|(_, table)| table.engine == Engine::MyIsam);
        let myisam_names: Vec<_> = myisam_tables.map(|(name, _)| name.clone()).collect();
        let is_known_to_be_plain = history.trusted(name).is_some_and(|table| table.engine.is_supported());
        if myisam_names.is_empty() || is_known_to_be_plain {
            return Ok(Vec::new());
        }
        let mut session = self.shared.server.session().await?;
        Ok(match catalog::look(&mut session, name).await? {
            Seen::Table(table) => match table.engine {
                Engine::Merge(members) => members,
                _ => Vec::new(),
            },
            Seen::Absent if catalog::is_sequence(&mut session, name).await => Vec::new(),
            // It has been dropped or renamed since, so its engine cannot be told.
            Seen::Absent => myisam_names,
            Seen::Denied | Seen::Unreadable(_) => Vec::new(),
        })
    }
}
