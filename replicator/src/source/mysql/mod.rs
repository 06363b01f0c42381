//! MariaDB and MySQL as a source: the binary log, the catalog and chunk reads.

mod alter;
mod binlog;
mod cascade;
mod catalog;
mod chunk;
mod connect;
mod ddl;
mod decoder;
pub(super) mod definitions;
mod dump;
mod engine;
mod envelope;
mod fill;
mod fingerprint;
mod gtid;
mod history;
mod instance;
mod literal;
mod lock;
#[cfg(test)]
mod mutation;
pub mod offline;
mod preflight;
mod provenance;
mod receive;
mod rejection;
mod release;
mod rewrite;
mod schema;
mod server;
mod startup;
mod state;
mod statement_text;
mod stream;
mod table;
mod tracker;
mod value;
mod watchdog;
mod writes;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use self::dump::{Dump, Request};
use self::provenance::{Provenance, Verdict};
use self::schema::Scope;
pub(super) use self::schema::is_timestamp;
use self::server::{Server, Session};
use self::state::SourceState;
use self::stream::{Binlog, Follower};
use self::table::Name;
use self::tracker::Tracker;
use super::{
    Bound, Chunk, Finding, Inspection, Limit, LockConnection, OpenRequest, Opened, Selection, Source, stop_on_problems,
};
use crate::config::{Engine, Pipeline, Startup};
use crate::model::{Checkpoint, Error, Position, Result, TableName, TableSchema};

const UNPROVEN_NOTE: &str = "the source has purged the binlog that was last read, so every table will be read again";

pub struct MySql {
    shared: Arc<Shared>,
    startup: Startup,
}

/// What the stream and the reads have in common.
struct Shared {
    server: Server,
    scope: Scope,
    server_id: u32,
    /// Tables that a read found to differ from their declared schema.
    suspects: Mutex<BTreeSet<Name>>,
    /// The mean size of a row in each table's last read.
    row_sizes: Mutex<HashMap<Name, usize>>,
}

impl MySql {
    /// # Panics
    /// If the pipeline's source is of another engine.
    pub fn new(pipeline: &Pipeline) -> Self {
        let source = &pipeline.source;
        let Engine::MySql(options) = &source.engine else {
            panic!("the source is not MySQL")
        };
        let shared = Shared {
            server: Server::new(options.server.clone()),
            scope: Scope {
                selection: source.tables.clone(),
                tinyint1_as_boolean: options.tinyint1_as_boolean,
                zone: pipeline.time_zone.clone(),
            },
            server_id: options.server_id.unwrap_or_else(unused_server_id),
            suspects: Mutex::default(),
            row_sizes: Mutex::default(),
        };
        Self {
            shared: Arc::new(shared),
            startup: source.startup.clone(),
        }
    }

    async fn first_start(&self, session: &mut Session<'_>) -> Result<(Position, SourceState)> {
        let earlier = startup::place(&self.shared.server, unused_server_id(), &self.startup).await?;
        let (end, mut history) = catalog::first_history(session, &self.shared.scope).await?;
        for note in preflight::costly_cascades(&history, &self.shared.scope) {
            log(&note);
        }
        let Some(earlier) = earlier else {
            return Ok((end, SourceState::new(history)));
        };
        history.borrowed_from = Some(end);
        Ok((earlier, SourceState::new(history)))
    }

    /// Stops unless this server can be the one that `position` and `state` were made from. A state with no provenance
    /// is new or of format 1, and only its GTIDs can be checked.
    async fn verify_server(
        &self,
        session: &mut Session<'_>,
        position: &Position,
        state: &SourceState,
    ) -> Result<Verdict> {
        self.refuse_if_behind(session, position).await?;
        match &state.provenance {
            Some(provenance) => provenance.verify(session, position).await,
            None => Ok(Verdict::Proven),
        }
    }

    /// The servers let some replicas that are ahead of them connect, and then send nothing or the wrong thing.
    async fn refuse_if_behind(&self, session: &mut Session<'_>, position: &Position) -> Result<()> {
        if self.holds(position).await? {
            return Ok(());
        }
        let (ours, theirs) = (self.describe(position), self.describe(&session.position().await?));
        Err(Error::stop(
            format!(
                "the source lacks transactions that were replicated: it is at `{theirs}`, and the pipeline at `{ours}`"
            ),
            "connect to a server that has them, or start with --start-over to copy every table again",
        ))
    }

    /// Where to go on from, if the log after `position` has been purged.
    async fn end_of_gap(&self, session: &mut Session<'_>, position: &Position) -> Result<Option<Position>> {
        if !session.has_purged_past(position).await? {
            return Ok(None);
        }
        let place = self.describe(position);
        tracing::warn!("the binlog after `{place}` has been purged, so every table will be read again");
        session.whole_log().await.map(Some)
    }

    /// Reads the first event of the newest file, under an id that disturbs no running pipeline.
    async fn may_replicate(&self, session: &mut Session<'_>) -> Result<bool> {
        let server = &self.shared.server;
        let file = session.log_status().await?.into_iter().next().unwrap_or_default();
        let first = async {
            let mut dump = Dump::open(server, unused_server_id(), Request::ScanFile(&file)).await?;
            dump.read_with_timeout(&mut Vec::new(), server.config.connect_timeout)
                .await
        };
        match first.await {
            Err(error) if error.is_retry() || error == instance::build_splitting_error() => Err(error),
            read => Ok(read.is_ok()),
        }
    }
}

/// People number their servers from one, so a random id in the upper half is free.
fn unused_server_id() -> u32 {
    uuid::Uuid::new_v4().as_fields().0 | 1 << 31
}

fn log(finding: &Finding) {
    let (Finding::Change(text) | Finding::Note(text) | Finding::Problem(text)) = finding;
    tracing::warn!("{text}");
}

#[async_trait]
impl Source for MySql {
    async fn inspect(&self) -> Result<Inspection> {
        let mut session = self.shared.server.session().await?;
        let mut inspection = Inspection {
            findings: preflight::server(&self.shared, &mut session).await?,
            tables: Vec::new(),
        };
        if stop_on_problems(&inspection.findings).is_ok() && !self.may_replicate(&mut session).await? {
            inspection
                .findings
                .push(Finding::Problem(preflight::describe_missing_privilege(
                    "REPLICATION SLAVE",
                )));
        }
        match catalog::first_history(&mut session, &self.shared.scope).await {
            Ok((_, history)) => {
                inspection.tables = self.shared.scope.schemas(&history);
                inspection
                    .findings
                    .extend(preflight::costly_cascades(&history, &self.shared.scope));
            }
            Err(stop) if !stop.is_retry() => inspection.findings.push(Finding::Problem(stop.to_string())),
            Err(error) => return Err(error),
        }
        Ok(inspection)
    }

    async fn list_tables(&self) -> Result<Vec<TableName>> {
        let mut session = self.shared.server.session().await?;
        Ok(catalog::list_tables(&mut session)
            .await?
            .iter()
            .map(TableName::from)
            .collect())
    }

    async fn inspect_start(&self, request: OpenRequest) -> Result<Inspection> {
        let mut inspection = self.inspect().await?;
        let Some(checkpoint) = request
            .resume
            .filter(|_| stop_on_problems(&inspection.findings).is_ok())
        else {
            return Ok(inspection);
        };
        let mut session = self.shared.server.session().await?;
        let checking = async {
            let state = SourceState::decode(&checkpoint.state)?;
            self.verify_server(&mut session, &checkpoint.position, &state).await
        };
        match checking.await {
            Ok(Verdict::Proven) => {}
            Ok(Verdict::Unproven) => inspection.findings.push(Finding::Note(UNPROVEN_NOTE.to_owned())),
            Err(stop) if !stop.is_retry() => inspection.findings.push(Finding::Problem(stop.to_string())),
            Err(error) => return Err(error),
        }
        Ok(inspection)
    }

    async fn connect_for_locks(&self, idle_timeout: Duration) -> Result<Box<dyn LockConnection>> {
        Ok(Box::new(
            lock::MySqlLockConnection::connect(&self.shared, idle_timeout).await?,
        ))
    }

    async fn open(&self, request: OpenRequest) -> Result<Opened> {
        let resume = request.resume;
        let shared = &self.shared;
        let mut session = shared.server.session().await?;
        let findings = preflight::server(shared, &mut session).await?;
        stop_on_problems(&findings)?;
        findings.iter().for_each(log);
        let (is_resuming, mut to_check) = (resume.is_some(), BTreeSet::new());
        let (position, mut state) = match resume {
            Some(checkpoint) => {
                let state = SourceState::decode(&checkpoint.state)?;
                let history = &state.history;
                to_check = catalog::replicated_tables(&mut session, &shared.scope).await?;
                to_check.extend(history.tables.keys().cloned().chain(history.missing_parents()));
                (checkpoint.position, state)
            }
            None => self.first_start(&mut session).await?,
        };
        if self.verify_server(&mut session, &position, &state).await? == Verdict::Unproven {
            tracing::warn!("{UNPROVEN_NOTE}");
            state.history.doubt_all();
        }
        state.provenance = Some(Provenance::collect(&mut session, &position, state.provenance.take()).await?);
        let after_gap = if is_resuming {
            self.end_of_gap(&mut session, &position).await?
        } else {
            None
        };
        let start = Request::Follow(after_gap.as_ref().unwrap_or(&position));
        let dump = Dump::open(&shared.server, shared.server_id, start).await?;
        let tables = shared.scope.schemas(&state.history);
        let checkpoint = Checkpoint {
            position,
            state: state.encode(),
        };
        let follower = Follower::new(
            shared.clone(),
            Tracker::new(shared.clone(), state, to_check),
            session.dialect,
        );
        Ok(Opened {
            checkpoint,
            end_position: session.position().await?,
            tables,
            log: Box::new(Binlog {
                dump,
                follower,
                after_gap,
            }),
        })
    }

    async fn read(&self, table: &TableSchema, selection: &Selection, limit: Limit, after: &Position) -> Result<Chunk> {
        chunk::read(&self.shared, table, selection, limit, after).await
    }

    async fn split(&self, table: &TableSchema, parts: usize) -> Result<Vec<Bound>> {
        chunk::split(&self.shared, table, parts).await
    }

    async fn estimate_size(&self, table: &TableSchema) -> Result<Option<u64>> {
        catalog::estimate_size(&mut self.shared.server.session().await?, &Name::from(&table.name)).await
    }

    async fn holds(&self, position: &Position) -> Result<bool> {
        let mut session = self.shared.server.session().await?;
        // MySQL sends a transaction a moment before it counts it as run.
        for _ in 0..20 {
            if session.has_run(position).await? {
                return Ok(true);
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
        Ok(false)
    }

    fn describe(&self, position: &Position) -> String {
        self.shared.server.describe(position)
    }
}
