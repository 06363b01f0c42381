//! The store process: all the state of the cluster, and every decision that an FE or BE reports.

mod accounts;
mod active_faults;
mod alter;
mod api;
mod buckets;
mod catalog;
mod cluster;
mod control_requests;
mod create_statement;
mod defaults;
mod define;
mod error_code;
mod expression;
mod http_query;
mod input;
mod jobs;
mod load;
mod loadable_defaults;
mod metrics;
mod mysql;
mod name_history;
mod names;
mod predicate;
mod properties;
mod query;
mod reclaim;
mod record;
mod recycle_bin;
mod routine_load;
mod schema;
mod table;
mod temporary_file;
mod transactions;

use std::collections::{BTreeMap, VecDeque};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::error::{Outcome, doris_error};
use crate::rpc::{self, Link, Process, Protocol, Request};
use crate::tls::Stream;
use crate::{Limits, StoreArgs, lock};
use catalog::Catalog;
use cluster::{Cluster, Leadership};

const TICK: Duration = Duration::from_millis(100);
const RECLAIM_INTERVAL: Duration = Duration::from_secs(1);
const DEFAULT_PRECOMMIT_TIMEOUT: Duration = Duration::from_secs(3600);
const MASTER_RPC_TIMEOUT: Duration = Duration::from_secs(20);

pub struct Store {
    limits: Limits,
    bodies: PathBuf,
    storage: table::Storage,
    next_id: AtomicU64,
    /// Never held while rows are parsed, written or read.
    state: Mutex<State>,
}

struct State {
    cluster: Cluster,
    catalog: Catalog,
    accounts: accounts::Accounts,
    /// The values that SET GLOBAL has given, with which new sessions start.
    global_variables: BTreeMap<&'static str, String>,
    /// The FE setting `enable_all_http_auth`.
    restricts_http_sql: bool,
    /// The FE setting `stream_load_default_precommit_timeout_second`.
    precommit_timeout: Duration,
    statement_pools: http_query::StatementPools,
    faults: active_faults::ActiveFaults,
    jdbc_catalogs: BTreeMap<String, Arc<jobs::JdbcCatalog>>,
    load_jobs: jobs::LoadJobs,
    counters: metrics::Counters,
    routine_loads: routine_load::Jobs,
    spooling: bool,
    /// The newest loads' filtered rows, by transaction.
    error_logs: VecDeque<(u64, String)>,
}

pub fn serve(args: StoreArgs) -> io::Result<()> {
    let listener = rpc::listen(args.listen)?;
    let store = Arc::new(
        Store::open(&args)
            .map_err(|error| io::Error::other(format!("cannot keep the store in {}: {error}", args.dir.display())))?,
    );
    let serving = Arc::clone(&store);
    rpc::accept(listener, move |stream| serving.converse(stream));
    let reclaiming = Arc::clone(&store);
    thread::spawn(move || {
        loop {
            thread::sleep(RECLAIM_INTERVAL);
            if let Err(error) = reclaiming.reclaim_space() {
                tracing::error!("cannot remove tombstones or dropped tables: {error}");
            }
        }
    });
    let mut last_tick = Instant::now();
    loop {
        thread::sleep(TICK);
        store.tick(std::mem::replace(&mut last_tick, Instant::now()).elapsed());
    }
}

impl Store {
    fn open(args: &StoreArgs) -> Outcome<Self> {
        // The catalog lives in memory, so an earlier store's files mean nothing.
        let dir = std::path::absolute(&args.dir)?.join("doris-sim-scratch");
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        let bodies = dir.join("bodies");
        fs::create_dir_all(&bodies)?;
        Ok(Self {
            limits: args.limits.clone(),
            bodies,
            storage: table::Storage::open(&dir)?,
            next_id: AtomicU64::new(10_001),
            state: Mutex::new(State {
                cluster: Cluster::new(Duration::from_millis(args.limits.dead_after_ms)),
                catalog: Catalog::new(),
                accounts: accounts::Accounts::new(std::env::var("DORIS_SIM_PASSWORD").unwrap_or_default()),
                global_variables: BTreeMap::new(),
                restricts_http_sql: false,
                precommit_timeout: DEFAULT_PRECOMMIT_TIMEOUT,
                statement_pools: Default::default(),
                faults: Default::default(),
                jdbc_catalogs: BTreeMap::new(),
                load_jobs: Default::default(),
                counters: Default::default(),
                routine_loads: Default::default(),
                spooling: false,
                error_logs: VecDeque::new(),
            }),
        })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// The state, for what only the master FE can do. A paused master keeps its caller waiting.
    fn at_master(&self) -> Outcome<MutexGuard<'_, State>> {
        let deadline = Instant::now() + MASTER_RPC_TIMEOUT;
        loop {
            let state = self.state();
            match state.cluster.leadership() {
                Leadership::Answering => return Ok(state),
                Leadership::Silent if Instant::now() < deadline => drop(state),
                _ => {
                    return Err(doris_error!(
                        "[THRIFT_RPC_ERROR]failed to call frontend service: FE is not master"
                    ));
                }
            }
            thread::sleep(Duration::from_millis(10));
        }
    }

    fn next_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    fn converse(self: &Arc<Self>, stream: TcpStream) -> io::Result<()> {
        let mut link = Link(stream);
        let mut attempt = None;
        loop {
            match link.receive()? {
                Request::Control(request) => self.handle_control_request(request, &mut link)?,
                Request::Join(process) => return self.hear(process, link),
                Request::Relay {
                    frontend,
                    protocol: Protocol::Http,
                    tls,
                } => {
                    return self.serve_frontend_http(frontend, Stream::accept(link.0, tls.as_ref())?);
                }
                Request::Relay {
                    frontend,
                    protocol: Protocol::MySql,
                    tls,
                } => {
                    return mysql::serve(self, frontend, link.0, tls.as_ref());
                }
                Request::Http { backend, head } => link.send(&self.answer_for_backend(backend, &head))?,
                Request::Begin { backend, head } => link.send(&self.begin_load(backend, &head, &mut attempt))?,
                Request::Finish(received) => {
                    link.send(&attempt.take().and_then(|attempt| self.finish_load(attempt, received)))?;
                }
            }
        }
    }

    /// Follows one FE or BE process from its start to its end.
    fn hear(&self, process: Process, mut link: Link) -> io::Result<()> {
        let life = self.next_id();
        let mut state = self.state();
        state.catalog.abort_coordinated_by(process.name);
        if state.cluster.join(process, life) {
            state.catalog.forget_prepared();
        }
        drop(state);
        let mut heard = link.send(&());
        while heard.is_ok() {
            heard = link.receive();
            self.state().cluster.heard(&process, life, heard.is_ok());
        }
        heard
    }

    /// Doris's background work: elections, repair, the transaction and label cleaners, compaction.
    fn tick(&self, elapsed: Duration) {
        let State {
            cluster,
            catalog,
            faults,
            ..
        } = &mut *self.state();
        if cluster.elect() {
            catalog.forget_prepared();
        }
        catalog.move_replicas(cluster);
        for database in catalog.databases.values_mut() {
            database.transactions.abort_overdue();
            database
                .transactions
                .expire(self.limits.max_labels, Duration::from_secs(self.limits.label_keep_s));
        }
        if !faults.holds_compaction() {
            let rate = self
                .limits
                .compaction_rate
                .map_or(f64::from(self.limits.max_versions) / 10.0, f64::from);
            catalog.compact(rate * elapsed.as_secs_f64());
        }
    }
}
