//! Follows the log: groups events into transactions and writes them to the feed.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hashbrown::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::binlog::{Event, Group, Query, RowsEvent, Session, TableMap, Xid};
use super::ddl::{self, Dialect, Statement};
use super::dump::Dump;
use super::fingerprint::Fingerprint;
use super::provenance::Anchor;
use super::receive::Receiver;
use super::statement_text::StatementDecoder;
use super::table::Name;
use super::tracker::{Plan, Tracker};
use super::watchdog::Watchdog;
use super::{Shared, gtid};
use crate::model::{Error, Position, Result};
use crate::source::{ChangeWriter, Log, Repair};

/// A table gets a new id each time that the server opens it, so old plans must go at some point.
const MAX_PLANS: usize = 10_000;
const MISSED_HEARTBEATS: u32 = 3;

pub struct Binlog {
    pub dump: Dump,
    pub follower: Follower,
    /// Where `dump` starts, if the log from the checkpoint up to there has been purged.
    pub after_gap: Option<Position>,
}

#[async_trait]
impl Log for Binlog {
    async fn stream(self: Box<Self>, feed: &mut ChangeWriter) -> Result<!> {
        let Self {
            dump,
            mut follower,
            after_gap,
        } = *self;
        if let Some(start) = after_gap {
            follower.tracker.leap(&start, feed)?;
        }
        let mut receiver = Receiver::spawn(dump);
        let mut watchdog = Watchdog::start(follower.shared.clone(), feed.position());
        loop {
            if follower.must_consult_catalog(feed) {
                follower.consult_catalog(feed).await?;
            }
            if !receiver.has_batch() {
                feed.flush().await?;
                follower.tracker.heed_suspects();
            }
            let batch = receiver.next(follower.patience()).await?;
            follower.tracker.update_save_schedule();
            for (envelope, bytes) in batch.events() {
                if follower.must_consult_catalog(feed) {
                    follower.consult_catalog(feed).await?;
                }
                follower
                    .take(envelope.read(bytes)?, envelope.logged_at_ms(), feed)
                    .await?;
                feed.pump().await?;
            }
            let heartbeat_offset = batch.get_heartbeat_offset().filter(|_| !receiver.has_batch());
            watchdog.check(feed.position(), heartbeat_offset)?;
        }
    }
}

pub struct Follower {
    shared: Arc<Shared>,
    tracker: Tracker,
    dialect: Dialect,
    /// By table id, each with the table map that it was made for.
    plans: HashMap<u64, (Vec<u8>, Plan)>,
    open: Option<Group>,
    /// Of the open group, once one of its events has yielded it.
    fingerprint: Option<Fingerprint>,
    /// The open group was delivered before.
    is_repeat: bool,
    /// Tables to repair when the open transaction ends, whichever way it ends.
    stale: BTreeSet<Name>,
    /// The open transaction has rows of a replicated table that could not be read.
    has_gaps: bool,
    prepared_with_gaps: HashSet<Vec<u8>>,
    has_started: bool,
    statement_decoder: StatementDecoder,
}

impl Follower {
    pub fn new(shared: Arc<Shared>, tracker: Tracker, dialect: Dialect) -> Self {
        Self {
            shared,
            tracker,
            dialect,
            plans: HashMap::new(),
            open: None,
            fingerprint: None,
            is_repeat: false,
            stale: BTreeSet::new(),
            has_gaps: false,
            prepared_with_gaps: HashSet::new(),
            has_started: false,
            statement_decoder: StatementDecoder::default(),
        }
    }

    /// No heartbeat comes while the server looks for the starting place, or sends one very large event.
    fn patience(&self) -> Duration {
        let config = &self.shared.server.config;
        let usual = config.heartbeat * MISSED_HEARTBEATS;
        if self.has_started && self.open.is_none() {
            usual
        } else {
            usual.max(config.connect_timeout)
        }
    }

    #[inline]
    fn must_consult_catalog(&self, feed: &ChangeWriter) -> bool {
        self.open.is_none() && self.tracker.has_work(feed.position())
    }

    async fn consult_catalog(&mut self, feed: &mut ChangeWriter) -> Result<()> {
        feed.flush().await?;
        if self.tracker.consult_catalog(feed).await? {
            self.plans.clear();
        }
        Ok(())
    }

    async fn take(&mut self, event: Event<'_>, at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        if let (Some(group), None) = (&self.open, &self.fingerprint) {
            self.fingerprint = Fingerprint::compute(group, &event, at_ms);
        }
        match event {
            Event::Begin(group) => self.begin(group, feed)?,
            Event::Heartbeat => {
                self.has_started = true;
                if self.open.is_none() {
                    self.tracker.publish_anchor(feed)?;
                }
                feed.heartbeat();
            }
            Event::FileStart => {
                self.open = None;
                feed.rollback();
                self.tracker.record_file_start(at_ms, feed)?;
            }
            _ if self.is_repeat => {}
            Event::TableMap { table_id, map } => {
                if self.plans.get(&table_id).is_none_or(|(known, _)| known != map) {
                    Box::pin(self.plan(table_id, map, feed)).await?;
                }
            }
            Event::Rows(rows) => self.rows(&rows, feed)?,
            Event::Query(query) if *query.sql == *b"BEGIN" => self.group()?.is_transaction = true,
            Event::Query(query) => Box::pin(self.query(&query, at_ms, feed)).await?,
            Event::Commit => self.commit(at_ms, feed)?,
            Event::XaPrepare(xid) => self.prepare(xid, at_ms, feed)?,
            Event::Incident => self.incident(feed)?,
            Event::GtidList(_) | Event::AnonymousBegin | Event::Irrelevant => {}
        }
        Ok(())
    }

    fn group(&mut self) -> Result<&mut Group> {
        self.open
            .as_mut()
            .ok_or_else(|| broken("the binlog has a change outside any transaction"))
    }

    fn begin(&mut self, group: Group, feed: &mut ChangeWriter) -> Result<()> {
        if self.open.is_some() {
            return Err(broken("a transaction in the binlog has no end"));
        }
        self.has_started = true;
        self.is_repeat = feed.position().contains(group.txn);
        self.open = (!self.is_repeat).then_some(group);
        self.fingerprint = None;
        // When several servers write one MariaDB domain, the highest number need not be the last that was read.
        let writers = feed
            .position()
            .spans()
            .iter()
            .filter(|span| gtid::domain(span) == gtid::domain(&group.txn));
        if self.is_repeat && writers.count() < 2 {
            return Err(broken(format!(
                "GTID {} comes twice",
                self.shared.server.describe(&group.txn.into())
            )));
        }
        if self.plans.len() > MAX_PLANS {
            self.plans.clear();
        }
        Ok(())
    }

    async fn plan(&mut self, table_id: u64, bytes: &[u8], feed: &mut ChangeWriter) -> Result<()> {
        let mut map = TableMap::parse(bytes).map_err(|why| broken(format!("a table map cannot be read: {why}")))?;
        map.name = Name {
            database: self.dialect.fold(&map.name.database),
            table: self.dialect.fold(&map.name.table),
        };
        self.plans.insert(
            table_id,
            (bytes.to_vec(), self.tracker.plan(map, self.dialect.flavor, feed).await?),
        );
        Ok(())
    }

    fn rows(&mut self, rows: &RowsEvent, feed: &mut ChangeWriter) -> Result<()> {
        self.group()?;
        match self.plans.get(&rows.table_id) {
            // An event with no rows only marks the end of a statement.
            _ if rows.is_empty() && !rows.is_blank() => {}
            Some((_, Plan::Decode(decoder))) => decoder.decode(rows, feed, &mut self.stale)?,
            Some((
                _,
                Plan::PassOver {
                    is_replicated,
                    cascades,
                    merged_tables,
                },
            )) => {
                self.has_gaps |= is_replicated;
                self.stale.extend(merged_tables.iter().cloned());
                for cascade in cascades.iter().filter(|cascade| cascade.verb == rows.verb) {
                    self.stale
                        .extend(cascade.beyond.iter().chain([&cascade.child]).cloned());
                }
            }
            None => return Err(broken("a row event has no table map")),
        }
        Ok(())
    }

    async fn query(&mut self, query: &Query<'_>, at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        let group = *self.group()?;
        let server = &self.shared.server;
        let mut session = query.session(self.dialect);
        let sql = self.statement_decoder.decode(server, &query.sql, &session).await?;
        let has_plain_literals = self
            .statement_decoder
            .check_literals(server, &query.sql, &session)
            .await?;
        session.dialect.mode.has_plain_strings &= has_plain_literals;
        session.dialect.mode.uses_time_zone = session.time_zone.is_some();
        let database = String::from_utf8_lossy(query.database);
        let statement = ddl::parse(&sql, &database, session.dialect);
        let can_change_catalog = !group.is_transaction || matches!(statement, Statement::CreateTable { .. });
        if can_change_catalog && self.tracker.review_assumptions(&statement, group.txn) {
            tracing::warn!(
                "a trigger or view that an earlier statement may have used is gone, so every table will be read again"
            );
            self.stale.extend(self.tracker.names());
        }
        if let Statement::Truncate(name) = &statement {
            self.stale.extend(self.tracker.find_merged_tables(name).await?);
        }
        match statement {
            Statement::Harmless => {}
            _ if group.is_void => {}
            Statement::Begin => self.group()?.is_transaction = true,
            Statement::Commit => return self.commit(at_ms, feed),
            Statement::Rollback => {
                feed.rollback();
                return self.commit(at_ms, feed);
            }
            Statement::Savepoint(name) => feed.savepoint(name.as_bytes()),
            Statement::RollbackTo(name) => feed.rollback_to(name.as_bytes())?,
            Statement::XaCommit(Xid(xid)) => {
                feed.commit_prepared(&xid);
                if self.prepared_with_gaps.remove(&xid) {
                    self.stale.extend(self.tracker.names());
                }
            }
            Statement::XaRollback(Xid(xid)) => {
                feed.rollback_prepared(&xid);
                self.prepared_with_gaps.remove(&xid);
            }
            Statement::ReplaceObject => {}
            Statement::Write => self.repair_written_tables(&sql, &database, &session, feed).await?,
            Statement::Truncate(name) => match self.tracker.declared(&name, feed) {
                Some(id) if !query.is_session_specific && !query.failed => feed.truncate(id),
                _ => _ = self.stale.insert(name),
            },
            ddl => {
                if ddl::creates_table_from_query(&sql, session.dialect) {
                    self.repair_written_tables(&sql, &database, &session, feed).await?;
                }
                let ddl = self.tracker.rule_out_temporary_tables(ddl, query.is_session_specific);
                let lineage = xxh3_64(&postcard::to_vec(&group.txn).expect("plain data"));
                self.tracker
                    .apply(&ddl, lineage, session.dialect.mode, session.time_zone.as_deref(), feed)
                    .await?;
                self.plans.clear();
            }
        }
        if self.group()?.is_transaction {
            Ok(())
        } else {
            self.commit(at_ms, feed)
        }
    }

    async fn repair_written_tables(
        &mut self,
        sql: &str,
        database: &str,
        session: &Session,
        feed: &ChangeWriter,
    ) -> Result<()> {
        let names = ddl::find_write_names(sql, database, session.dialect);
        let fold_all = |names: &Vec<String>| names.iter().map(|name| self.dialect.fold(name)).collect();
        let databases = session.databases.as_ref().map(fold_all);
        let written_tables = self
            .tracker
            .find_written_tables(names, databases, feed.position())
            .await?;
        let txn = self.group()?.txn;
        let gtid = self.shared.server.describe(&txn.into());
        let written_tables: Vec<_> = match written_tables {
            Some(tables) => self.tracker.names().filter(|name| tables.contains(name)).collect(),
            None => self.tracker.names().collect(),
        };
        if !written_tables.is_empty() {
            let table_count = written_tables.len();
            tracing::warn!(
                "transaction {gtid} was logged as a statement, so the tables that it can have changed \
                 ({table_count}) will be read again; set binlog_format=ROW in that session"
            );
            self.has_gaps = true;
        }
        self.stale.extend(written_tables);
        Ok(())
    }

    fn prepare(&mut self, Xid(xid): Xid, at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        self.repair_stale(feed);
        feed.prepare(&xid)?;
        // The repair that makes up for the gaps may be over by the time this commits.
        if self.has_gaps {
            self.prepared_with_gaps.insert(xid);
        }
        self.commit(at_ms, feed)
    }

    fn incident(&mut self, feed: &mut ChangeWriter) -> Result<()> {
        tracing::warn!("the source reports changes that it could not log, so every table will be read again");
        self.stale.extend(self.tracker.names());
        match self.open {
            Some(group) if group.is_transaction => Ok(()),
            Some(_) => self.commit(0, feed),
            None => {
                self.repair_stale(feed);
                feed.publish()
            }
        }
    }

    fn repair_stale(&mut self, feed: &mut ChangeWriter) {
        while let Some(name) = self.stale.pop_first() {
            if let Some(id) = self.tracker.declared(&name, feed) {
                feed.repair(id, Repair::Table);
            }
        }
    }

    fn commit(&mut self, at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        let group = *self.group()?;
        (self.open, self.has_gaps) = (None, false);
        self.repair_stale(feed);
        if let Some(fingerprint) = self.fingerprint.take() {
            self.tracker.record_anchor(Anchor {
                txn: group.txn,
                fingerprint,
            });
        }
        self.tracker.save(feed);
        feed.commit(
            group.txn,
            if group.committed_at_ms > 0 {
                group.committed_at_ms
            } else {
                at_ms
            },
        )
    }
}

fn broken(cause: impl std::fmt::Display) -> Error {
    Error::stop(
        cause,
        "the log cannot be trusted past this place; start with --start-over to copy every table again",
    )
}
