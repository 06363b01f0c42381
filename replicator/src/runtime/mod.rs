//! Wiring: one session after another, each from the saved state, until a stop or a shutdown.

mod checkpointer;
mod http;
mod load_scheduler;
mod preview;
mod rate_limiter;
mod recovery;
mod repair_pacing;
mod replication_loop;
mod session;
mod settings_check;
mod sink_choice;
mod snapshot_scheduler;
mod status_reporter;
mod task_scheduler;
mod teardown;
#[cfg(test)]
mod tests;
mod unmatched;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use jiff::Timestamp;
pub use tokio_util::sync::CancellationToken;

pub use self::preview::{Preview, preview};
pub use self::teardown::tear_down;
use crate::config::{Engine, Pipeline};
use crate::kafka::DeadLetterTopic;
use crate::lease::{LeaseClient, LeaseValidity};
use crate::model::Result;
use crate::sink::Sink;
use crate::source::{Source, kafka, mysql, postgres};
use crate::state::{DeadLetterFile, Store};
use crate::status::Status;
use crate::transform;

#[derive(Debug, Clone)]
pub struct Options {
    pub state_dir: PathBuf,
    /// Where to serve `/metrics` and `/health`.
    pub metrics_addr: Option<SocketAddr>,
    pub start: Start,
}

/// What an operator asks of this start. It is saved once the source has accepted it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Start {
    #[default]
    Resume,
    /// Resume, and repair these source tables.
    CopyAgain(Vec<String>),
    /// Read the log again from the position recorded at this time.
    Rewind(Timestamp),
    /// Forget the position, and repair every table.
    StartOver,
}

/// What outlives a session.
struct Services {
    pipeline: Arc<Pipeline>,
    state_dir: PathBuf,
    store: Arc<Store>,
    status: Arc<Status>,
    sink: Arc<dyn Sink>,
    is_started_over: bool,
}

/// What the tasks of one session connect to.
#[derive(Clone)]
struct SessionClients {
    source: Arc<dyn Source>,
    sink: Arc<dyn Sink>,
    lease: LeaseValidity,
}

/// Replicates until `shutdown` is cancelled, or a pipeline that only takes a snapshot has taken it.
/// An error is a stop: all before it has been delivered where Doris allowed, and the position is kept.
pub fn run(pipeline: Pipeline, options: Options, shutdown: CancellationToken) -> LocalBoxFuture<'static, Result<()>> {
    // The body of a public `async fn` is compiled in the caller's crate, again after each change here.
    Box::pin(replicate(pipeline, options, shutdown))
}

async fn replicate(pipeline: Pipeline, options: Options, shutdown: CancellationToken) -> Result<()> {
    transform::check(&pipeline)?;
    let store = Store::open(&options.state_dir).await?;
    if let Some(path) = pipeline.sink.dead_letter_file.clone() {
        store.set_dead_letter_writer(Box::new(DeadLetterFile { path }));
    }
    if let (Some(topic), Engine::Kafka(kafka)) = (&pipeline.sink.dead_letter_topic, &pipeline.source.engine) {
        store.set_dead_letter_writer(Box::new(DeadLetterTopic::new(&kafka.client, topic)?));
    }
    let status = Arc::new(Status::default());
    let _server = match options.metrics_addr {
        Some(address) => Some(http::serve(address, status.clone()).await?),
        None => None,
    };
    status.record_activity();
    let pipeline = Arc::new(pipeline);
    let services = Services {
        sink: sink_choice::open_sink(&pipeline, &options.state_dir, &store, &status).await?,
        pipeline,
        state_dir: options.state_dir,
        is_started_over: options.start == Start::StartOver,
        store,
        status,
    };
    let connect_source = || connect(&services.pipeline, Some(&services.state_dir));
    run_sessions(&services, &connect_source, options.start, &shutdown).await
}

async fn run_sessions(
    services: &Services,
    connect_source: &dyn Fn() -> Arc<dyn Source>,
    mut start: Start,
    shutdown: &CancellationToken,
) -> Result<()> {
    let mut retry_state = services.status.track_retries("reading the source".into());
    let mut leases = LeaseClient::new(&services.pipeline, services.store.get_pipeline_id());
    loop {
        let source = connect_source();
        let result = session::run(services, source, &mut leases, &mut start, &mut retry_state, shutdown).await;
        let Err(error) = result else {
            return Ok(());
        };
        let backoff = tokio::time::sleep(retry_state.fail(error)?);
        if shutdown.run_until_cancelled(backoff).await.is_none() {
            return Ok(());
        }
        services.status.reconnects.inc();
    }
}

/// The times and positions that [`Start::Rewind`] can go back to, oldest first.
pub fn recorded_positions(state_dir: &Path) -> Result<Vec<(Timestamp, String)>> {
    let recorded = Store::peek(state_dir)?.recorded.into_iter();
    Ok(recorded
        .filter_map(|entry| Some((Timestamp::from_second(entry.at_second).ok()?, entry.text)))
        .collect())
}

/// `state_dir` is given for an instance that takes the lease.
fn connect(pipeline: &Pipeline, state_dir: Option<&Path>) -> Arc<dyn Source> {
    match &pipeline.source.engine {
        Engine::Kafka(options) => Arc::new(kafka::Kafka::new(pipeline, options, state_dir)),
        Engine::MySql(_) => Arc::new(mysql::MySql::new(pipeline)),
        Engine::Postgres(_) => Arc::new(postgres::Postgres::new(pipeline)),
    }
}
