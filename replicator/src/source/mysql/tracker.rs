//! Keeps the schema history in step with the log, and tells the feed what changed.
//!
//! The catalog is the check on the parser and the way out when it fails. After a statement, the tables that it named
//! are looked up. What is seen holds as of the end of the log at that moment, so it is compared with the history when
//! the stream gets there, unless another statement on the table comes first. If they differ, the catalog wins and the
//! table is repaired.

mod evidence;
mod reach;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use self::evidence::SaveSchedule;
use super::binlog::{Layout, TableMap};
use super::catalog::{self, Seen};
use super::ddl::{Mode, Statement, Unreadable};
use super::decoder::Decoder;
use super::history::{Effects, Occasion};
use super::server::Flavor;
use super::state::SourceState;
use super::table::{Name, Table};
use super::writes::WriteAnalyzer;
use super::{Shared, cascade, fill};
use crate::model::{CauseKind, Error, Position, Result};
use crate::source::{ChangeWriter, Repair, TableId};

/// What to do with the row events that follow a table map.
pub enum Plan {
    Decode(Box<Decoder>),
    /// The rows cannot be read, or need not be.
    PassOver {
        is_replicated: bool,
        cascades: Vec<cascade::Cascade>,
        /// The tables that hold the rows, if this is a MERGE table.
        merged_tables: Vec<Name>,
    },
}

pub struct Tracker {
    shared: Arc<Shared>,
    state: SourceState,
    unsaved: bool,
    wanted: BTreeSet<Name>,
    sightings: VecDeque<(Position, BTreeMap<Name, Seen>)>,
    /// Definitions that a table map has contradicted.
    refuted: HashMap<Name, Arc<Table>>,
    /// Tables with no definition that must exist, since the log has rows of them.
    written: BTreeSet<Name>,
    write_analyzer: WriteAnalyzer,
    schedule: SaveSchedule,
}

impl Tracker {
    /// `wanted` are the tables to look up at once.
    pub fn new(shared: Arc<Shared>, state: SourceState, mut wanted: BTreeSet<Name>) -> Self {
        wanted.extend(state.history.doubted.iter().cloned());
        let (sightings, refuted, written, write_analyzer, schedule) = Default::default();
        Self {
            shared,
            state,
            unsaved: false,
            wanted,
            sightings,
            refuted,
            written,
            write_analyzer,
            schedule,
        }
    }

    /// The id of a table that the feed has been told of.
    pub fn declared(&self, name: &Name, feed: &mut ChangeWriter) -> Option<TableId> {
        (self.state.history.tables.contains_key(name) && self.shared.scope.includes(name))
            .then(|| feed.table(&name.into()))
    }

    pub fn names(&self) -> impl Iterator<Item = Name> {
        self.state.history.tables.keys().cloned()
    }

    /// Call before each commit, so that the history is saved with the position.
    #[inline]
    pub fn save(&mut self, feed: &mut ChangeWriter) {
        if std::mem::take(&mut self.unsaved) {
            let encoded = self.state.encode();
            self.schedule.restart(encoded.len());
            feed.set_state(encoded);
        }
    }

    pub async fn plan(&mut self, map: TableMap<'_>, flavor: Flavor, feed: &mut ChangeWriter) -> Result<Plan> {
        let (name, scope) = (&map.name, &self.shared.scope);
        if let Some(table) = self
            .state
            .history
            .trusted(name)
            .filter(|table| table.engine.is_supported())
            .cloned()
        {
            let formats = scope.formats(&self.shared.server, &scope.schema(name, &table)).await?;
            let is_possible = |layout: &Layout| flavor == Flavor::MariaDb || layout.hash_column_count == 0;
            if let Some(layout) = Layout::new(&map, &table, formats).ok().filter(is_possible) {
                // If a hash is really a column, the catalog shows it, and the table is repaired.
                if layout.hash_column_count > 0 {
                    self.wanted.insert(name.clone());
                }
                let id = self.declared(name, feed);
                let cascades = cascade::from(&self.state.history, name).into_iter().map(|cascade| {
                    let child = self.declared(&cascade.child, feed);
                    (cascade, child)
                });
                let decoder = Decoder::new(name.clone(), &table, id, layout, cascades.collect());
                return Ok(Plan::Decode(Box::new(decoder)));
            }
            tracing::warn!("the log's rows of {name} do not fit its known columns; it will be read from the source");
            self.state.history.doubted.insert(name.clone());
            self.refuted.insert(name.clone(), table);
            self.unsaved = true;
            self.sightings.iter_mut().for_each(|(_, seen)| drop(seen.remove(name)));
        }
        let is_replicated = scope.includes(name);
        self.written.extend(is_replicated.then(|| name.clone()));
        let is_sighted = self.sightings.iter().any(|(_, seen)| seen.contains_key(name));
        if !is_sighted && (is_replicated || self.state.history.doubted.contains(name)) {
            self.wanted.insert(name.clone());
        }
        let merged_tables = self.find_merged_tables(name).await?;
        Ok(Plan::PassOver {
            is_replicated,
            cascades: cascade::from(&self.state.history, name),
            merged_tables,
        })
    }

    /// Makes a statement that may be about a temporary table into one whose tables are looked up in the catalog.
    /// The servers flag such a statement as `is_session_specific`, except for a rename.
    pub fn rule_out_temporary_tables(&mut self, statement: Statement, is_session_specific: bool) -> Statement {
        let shadowed_names = &mut self.state.shadowed_names;
        if let Statement::CreateTemporaryTable(name) = &statement
            && self
                .state
                .history
                .follows(name, &|name| self.shared.scope.includes(name))
        {
            self.unsaved |= shadowed_names.insert(name.clone());
        }
        let tables = statement.list_resolved_names();
        let renames_shadowed = statement.is_rename() && tables.iter().any(|name| shadowed_names.contains(name));
        if tables.is_empty() || !(is_session_specific || renames_shadowed) {
            return statement;
        }
        Statement::Unclear {
            tables,
            why: Unreadable::new("it may be about a temporary table"),
        }
    }

    /// `zone` is the time zone of the session that ran the statement.
    pub async fn apply(
        &mut self,
        ddl: &Statement,
        lineage: u64,
        mode: Mode,
        zone: Option<&str>,
        feed: &mut ChangeWriter,
    ) -> Result<()> {
        let before = self.state.history.clone();
        let shared = Arc::clone(&self.shared);
        let effects = self.state.history.apply(
            ddl,
            &Occasion {
                is_replicated: &|name| shared.scope.includes(name),
                lineage,
                mode,
            },
        );
        self.resolve_fills(&effects, zone).await?;
        for name in &effects.touched {
            self.sightings.iter_mut().for_each(|(_, seen)| drop(seen.remove(name)));
            self.refuted.remove(name);
            self.written.remove(name);
            self.wanted.insert(name.clone());
            self.announce(name, before.tables.get(name), feed);
            let versions = before.tables.get(name).zip(self.state.history.tables.get(name));
            let reads_differently = effects.rewritten.contains(name)
                || versions.is_some_and(|(old, new)| shared.scope.changes_booleans(name, old, new));
            if let Some(id) = self.declared(name, feed).filter(|_| reads_differently) {
                feed.repair(id, Repair::Table);
            }
        }
        self.wanted.extend(
            self.state
                .history
                .missing_parents()
                .difference(&before.missing_parents())
                .cloned(),
        );
        self.unsaved |= self.state.history != before;
        Ok(())
    }

    async fn resolve_fills(&mut self, effects: &Effects, zone: Option<&str>) -> Result<()> {
        let (scope, server) = (&self.shared.scope, &self.shared.server);
        for (name, id, initial) in effects.added.iter().filter(|(name, ..)| scope.includes(name)) {
            let Some(table) = self.state.history.tables.get_mut(name).map(Arc::make_mut) else {
                continue;
            };
            let Some(index) = table.columns.iter().position(|column| column.id == *id) else {
                continue;
            };
            let formats = scope.formats(server, &scope.schema(name, table)).await?;
            table.columns[index].fill = fill::of(server, &table.columns[index], &formats[index], initial, zone).await?;
        }
        Ok(())
    }

    fn announce(&self, name: &Name, before: Option<&Arc<Table>>, feed: &mut ChangeWriter) {
        let scope = &self.shared.scope;
        let schema = |table: Option<&Arc<Table>>| table.filter(|_| scope.includes(name)).map(|t| scope.schema(name, t));
        match (schema(before), schema(self.state.history.tables.get(name))) {
            (before, Some(now)) if before.as_ref() != Some(&now) => _ = feed.declare(Arc::new(now)),
            (Some(_), None) => {
                let id = feed.table(&name.into());
                feed.drop_table(id);
            }
            _ => {}
        }
    }

    /// Moves the position over a stretch of log that is gone. Anything may have happened in it, to any table.
    pub fn leap(&mut self, to: &Position, feed: &mut ChangeWriter) -> Result<()> {
        self.state.history.doubt_all();
        self.wanted.extend(self.state.history.tables.keys().cloned());
        feed.set_state(self.state.encode());
        feed.publish()?;
        let missing: Vec<_> = to
            .spans()
            .iter()
            .filter(|span| !feed.position().contains(**span))
            .collect();
        missing.into_iter().try_for_each(|span| feed.commit(*span, 0))
    }

    /// Takes up the tables that reads have found changed.
    pub fn heed_suspects(&mut self) {
        let suspects = std::mem::take(&mut *self.shared.suspects.lock());
        let is_new = |name: &Name| !self.sightings.iter().any(|(_, seen)| seen.contains_key(name));
        self.wanted.extend(suspects.into_iter().filter(is_new));
    }

    #[inline]
    pub fn has_work(&self, position: &Position) -> bool {
        !self.wanted.is_empty()
            || self.sightings.front().is_some_and(|(at, _)| position.covers(at))
            || self
                .state
                .history
                .borrowed_from
                .as_ref()
                .is_some_and(|at| position.covers(at))
    }

    /// Between transactions only. Says whether the history changed.
    pub async fn consult_catalog(&mut self, feed: &mut ChangeWriter) -> Result<bool> {
        if !self.wanted.is_empty() {
            let mut session = self.shared.server.session().await?;
            let mut seen = BTreeMap::new();
            while let Some(name) = self.wanted.pop_first() {
                seen.insert(name.clone(), catalog::look(&mut session, &name).await?);
            }
            self.sightings.push_back((session.position().await?, seen));
        }
        let before = self.state.history.clone();
        self.state
            .history
            .borrowed_from
            .take_if(|at| feed.position().covers(at));
        while let Some((_, seen)) = self.sightings.pop_front_if(|(at, _)| feed.position().covers(at)) {
            seen.into_iter()
                .try_for_each(|(name, seen)| self.resolve_label(&name, seen, feed))?;
        }
        if self.state.history == before {
            return Ok(false);
        }
        self.wanted.extend(
            self.state
                .history
                .missing_parents()
                .difference(&before.missing_parents())
                .cloned(),
        );
        feed.set_state(self.state.encode());
        feed.publish()?;
        Ok(true)
    }

    fn resolve_label(&mut self, name: &Name, seen: Seen, feed: &mut ChangeWriter) -> Result<()> {
        let before = self.state.history.tables.get(name).cloned();
        let was_doubted = self.state.history.doubted.remove(name);
        // An account is also denied names that no table has.
        let exists = self.written.remove(name) || before.is_some() || seen != Seen::Denied;
        if let Some(obstacle) = seen
            .obstacle(name)
            .filter(|_| exists && self.shared.scope.includes(name))
        {
            return Err(obstacle);
        }
        let Seen::Table(seen) = seen else {
            self.state.history.tables.remove(name);
            self.announce(name, before.as_ref(), feed);
            return Ok(());
        };
        if self
            .refuted
            .remove(name)
            .is_some_and(|refuted| refuted.agrees_with(&seen))
        {
            let cause = "the rows in the log do not have the columns that the catalog shows";
            return Err(Error::table(
                name,
                CauseKind::UnreadableSource,
                cause,
                "start with --start-over, or leave the table out",
            ));
        }
        let confirmed = before.as_ref().filter(|known| !was_doubted && known.agrees_with(&seen));
        let table = match confirmed {
            Some(known) => Arc::new(known.refined_by(seen)),
            None => {
                self.repair_missed_cascades(name, &seen, feed);
                catalog::with_new_lineage(seen, name, feed.position())
            }
        };
        // A new lineage implies a repair, but it comes out the same if the stream has not moved since the last one.
        let needs_repair = confirmed.is_none() && before.as_ref().is_some_and(|known| known.lineage == table.lineage);
        self.state.history.tables.insert(name.clone(), table);
        self.announce(name, before.as_ref(), feed);
        if let Some(id) = self.declared(name, feed).filter(|_| needs_repair) {
            feed.repair(id, Repair::Table);
        }
        Ok(())
    }

    /// While a table's own foreign keys were not known, changes could cascade through it unseen.
    fn repair_missed_cascades(&self, name: &Name, table: &Table, feed: &mut ChangeWriter) {
        let cascades = if table.foreign_keys.is_empty() {
            Vec::new()
        } else {
            cascade::from(&self.state.history, name)
        };
        let reached: BTreeSet<_> = cascades
            .into_iter()
            .flat_map(|c| c.beyond.into_iter().chain([c.child]))
            .collect();
        for child in reached {
            if let Some(id) = self.declared(&child, feed) {
                feed.repair(id, Repair::Table);
            }
        }
    }
}
