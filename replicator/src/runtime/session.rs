//! One life of the source's stream. A lost connection ends it, and the next begins as if after a crash.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::task::AbortOnDropHandle;

use super::replication_loop::ReplicationLoop;
use super::unmatched::find_unmatched_patterns;
use super::{CancellationToken, Services, SessionClients, Start, recovery};
use crate::config::Startup;
use crate::dispatch::{ChangeDispatcher, TableSet};
use crate::lease::{Lease, LeaseClient};
use crate::model::{Error, Result};
use crate::schema_change::{check_saved_streams, check_saved_tables};
use crate::sink::{Release, SinkTarget};
use crate::source::{Opened, Source, Takeover};
use crate::status::RetryState;
use crate::table::{StreamOnlySource, TableContext};
use crate::txn::ChangeWriter;

/// How long what has been read may take to reach Doris. The rest is read from the log again.
const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(8);
const RECONNECT_FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub async fn run(
    services: &Services,
    source: Arc<dyn Source>,
    leases: &mut LeaseClient,
    start: &mut Start,
    retry_state: &mut RetryState,
    shutdown: &CancellationToken,
) -> Result<()> {
    let Some(opened) = shutdown
        .run_until_cancelled(open(services, &source, leases, start))
        .await
    else {
        return Ok(());
    };
    let (mut replication_loop, _lease) = opened?;
    let run_result = shutdown
        .run_until_cancelled(replication_loop.run(retry_state))
        .await
        .unwrap_or(Ok(()));
    let will_reconnect = run_result.as_ref().is_err_and(Error::is_retry);
    let flush_timeout = if will_reconnect {
        RECONNECT_FLUSH_TIMEOUT
    } else {
        FINAL_FLUSH_TIMEOUT
    };
    let close_result = replication_loop.close(flush_timeout).await;
    match (run_result, close_result) {
        // A stop outweighs a lost connection, and another table may have failed earlier in the log.
        (Err(Error::Retry(_)), Err(error)) | (Err(Error::Table(_)), Err(error @ Error::Table(_))) => return Err(error),
        (run_result, close_result) => run_result.and(close_result)?,
    }
    let is_finished_snapshot = services.pipeline.source.startup == Startup::Snapshot && !shutdown.is_cancelled();
    if is_finished_snapshot {
        let request = services
            .store
            .build_open_request(services.store.state().checkpoint(), Takeover::Forbidden);
        for change in source.tear_down(request).await? {
            tracing::info!("{change}");
        }
    }
    Ok(())
}

async fn open(
    services: &Services,
    source: &Arc<dyn Source>,
    leases: &mut LeaseClient,
    start: &mut Start,
) -> Result<(ReplicationLoop, Lease)> {
    let lease = leases.acquire(&**source).await?;
    let (state, opened) = recovery::open(services, &**source, start).await?;
    *start = Start::Resume;
    tracing::info!(
        "following {} tables from {}",
        opened.tables.len(),
        source.describe(&opened.checkpoint.position)
    );
    let locating_source = source.clone();
    let stream_only = source.describe_resync().map(|resync_remediation| StreamOnlySource {
        resync_remediation,
        is_started_over: services.is_started_over,
        locate: Box::new(move |transaction| locating_source.locate(transaction)),
    });
    if stream_only.is_none() {
        warn_of_unmatched_patterns(services, &**source, &opened).await?;
    }

    let (mut writer, reader) = ChangeWriter::new(opened.checkpoint.position.clone(), services.state_dir.clone());
    let source_tables = Vec::from_iter(
        opened
            .tables
            .into_iter()
            .map(|schema| (writer.table(&schema.name), schema)),
    );
    let running_copies = Vec::from_iter(opened.log.list_running_copies().iter().map(|name| writer.table(name)));
    let stream_task = AbortOnDropHandle::new(tokio::spawn(async move {
        let Err(error) = opened.log.stream(&mut writer).await;
        // What was committed before the error is still delivered.
        let _ = writer.flush().await;
        error
    }));
    let release = match services.sink.get_target() {
        SinkTarget::Tables(catalog) => catalog.fetch_release().await?,
        SinkTarget::Changelog(_) => Release::Unknown,
    };
    let context = TableContext {
        pipeline: services.pipeline.clone(),
        store: services.store.clone(),
        status: services.status.clone(),
        release,
        settled: state.progress.unwrap_or_default().settled,
        stream_only,
    };
    let mut tables = TableSet::new(
        context,
        state.targets,
        opened.checkpoint,
        services.state_dir.as_path().into(),
    );
    let mut dispatcher = ChangeDispatcher::new(reader, stream_task);
    dispatcher.announce(source_tables, &mut tables);
    dispatcher.resume_copies(&running_copies, &mut tables);
    let saved_tables = tables.list_tables_mut();
    match services.sink.get_target() {
        SinkTarget::Tables(catalog) => check_saved_tables(saved_tables, catalog, &opened.end_position).await?,
        SinkTarget::Changelog(changelog) => check_saved_streams(saved_tables, changelog, &opened.end_position).await?,
    }
    let clients = SessionClients {
        source: source.clone(),
        sink: services.sink.clone(),
        lease: lease.get_validity(),
    };
    Ok((ReplicationLoop::new(services, &clients, tables, dispatcher), lease))
}

async fn warn_of_unmatched_patterns(services: &Services, source: &dyn Source, opened: &Opened) -> Result<()> {
    let table_names = Vec::from_iter(opened.tables.iter().map(|schema| &schema.name));
    let unmatched = find_unmatched_patterns(&services.pipeline, source, &table_names).await?;
    for sentence in unmatched.selections.iter().chain(&unmatched.rules) {
        tracing::warn!("{sentence}");
    }
    Ok(())
}
