//! Finds and removes what runs have made on the user's servers.
//!
//! The servers are the record, since a killed run's machine may be gone. A run's markers on its sources are made
//! first and removed last, and its lock there tells whether it is alive.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::EnvironmentFile;
use super::marker::{DatabaseNames, PREFIX, format_marker_name};
use super::run_lock::is_run_alive;
use crate::engine::{AccountPurpose, Engine, Server, Session, SqlError};
use crate::env::s3::S3Client;
use crate::model::S3Bucket;

const CREATE_TIMEOUT: Duration = Duration::from_secs(60);

/// The databases, markers included, of runs that are no longer alive.
pub async fn abandoned_runs(server: &Server) -> Result<Vec<String>> {
    let mut session = server.connect(None).await?;
    let names = DatabaseNames::fetch(&mut session).await?;
    let mut abandoned = Vec::new();
    for run_id in select_ended_runs(&mut session, names.list_marked_runs()).await? {
        abandoned.extend(names.list_databases_of(&run_id));
        abandoned.push(format_marker_name(&run_id));
    }
    Ok(abandoned)
}

pub(super) async fn select_ended_runs(session: &mut Session, run_ids: BTreeSet<&str>) -> Result<Vec<String>> {
    let mut ended = Vec::new();
    for run_id in run_ids {
        if !is_run_alive(session, run_id).await? {
            ended.push(run_id.to_owned());
        }
    }
    Ok(ended)
}

async fn list_ended_runs(server: &Server) -> Result<Vec<String>> {
    let mut session = server.connect(None).await?;
    let names = DatabaseNames::fetch(&mut session).await?;
    select_ended_runs(&mut session, names.list_marked_runs()).await
}

/// Removes what the run `run_id` made, or else what every ended run did, and tells `removed` each object's name.
pub async fn remove(file: &EnvironmentFile, run_id: Option<&str>, removed: &dyn Fn(String)) -> Result<()> {
    let servers = Vec::from_iter(file.sources.iter().map(|source| source.server()));
    let mut run_ids = BTreeSet::from_iter(run_id.map(str::to_owned));
    let mut outcomes = Vec::new();
    for server in servers.iter().filter(|_| run_id.is_none()) {
        match list_ended_runs(server).await {
            Ok(ended) => run_ids.extend(ended),
            Err(error) => outcomes.push(Err(error.context(server.address.to_string()))),
        }
    }
    for run_id in &run_ids {
        let downstream = remove_downstream(file, run_id, removed).await;
        for server in &servers {
            // A slot fills the source's disk, so slots go even when the target or Kafka cannot be reached.
            let removal = if downstream.is_ok() {
                Removal::Everything
            } else {
                Removal::SlotsOnly
            };
            let source = remove_from_source(server, run_id, removal, removed).await;
            outcomes.push(source.with_context(|| server.address.to_string()));
        }
        outcomes.push(downstream);
    }
    outcomes.into_iter().collect()
}

/// Removes what the run made in Kafka Connect, the target, Kafka and S3. One failure does not hold up the rest.
async fn remove_downstream(file: &EnvironmentFile, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
    let kafka = file.get_kafka_endpoints();
    let mut outcomes = Vec::new();
    if let Some(kafka) = kafka {
        outcomes.push(kafka.remove_connectors(run_id, removed).await);
    }
    outcomes.push(remove_from_target(file, run_id, removed).await.context("the target"));
    if let Some(kafka) = kafka {
        outcomes.push(kafka.remove_topics_and_groups(run_id, removed).await);
    }
    if let Some(bucket) = file.get_s3_bucket() {
        outcomes.push(remove_from_bucket(bucket, run_id, removed).await);
    }
    outcomes.into_iter().collect()
}

async fn remove_from_bucket(bucket: &S3Bucket, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
    let directory = bucket.select_directory(&format!("{PREFIX}{run_id}"));
    let uri = directory.format_uri("");
    if S3Client::new(directory)?.delete_objects().await? > 0 {
        removed(format!("the objects under {uri}"));
    }
    Ok(())
}

pub(super) fn format_target_drop(database: &str) -> String {
    // Without FORCE its rows would stay on disk, in the recycle bin.
    format!("DROP DATABASE IF EXISTS {} FORCE", Engine::Mysql.quote(database))
}

/// A target that rejects the listing has no streaming job, unless a run could have created one there.
async fn drop_jobs(file: &EnvironmentFile, session: &mut Session, name_prefix: &str) -> Result<Vec<String>> {
    let drivers = &file.doris.jdbc_drivers;
    let has_driver = drivers.mysql.is_some() || drivers.postgres.is_some();
    let lacks_jobs = |error: &SqlError| !has_driver || error.is_denial() || error.to_string().contains("doris-sim");
    match session.drop_doris_jobs(name_prefix).await {
        Err(error @ SqlError::Refused { .. }) if lacks_jobs(&error) => Ok(Vec::new()),
        result => result.context("cannot drop the run's jobs"),
    }
}

async fn remove_from_target(file: &EnvironmentFile, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
    let doris = file.doris();
    let mut session = doris.connect().await?;
    if !DatabaseNames::fetch(&mut session).await?.has_marker(run_id) {
        return Ok(());
    }
    // The accounts go first, so that a pipeline which outlived its run cannot create a database again.
    for purpose in [AccountPurpose::Pipeline, AccountPurpose::Query] {
        let user = purpose.format_user(&format!("{PREFIX}{run_id}"));
        if doris
            .drop_account(&user)
            .await
            .with_context(|| format!("cannot drop account {user}"))?
        {
            removed(format!("account {user} in the target"));
        }
    }
    let name_prefix = format!("{PREFIX}{run_id}_");
    for name in drop_jobs(file, &mut session, &name_prefix).await? {
        removed(format!("job {name} in the target"));
    }
    let catalog_names = session.drop_doris_catalogs(&name_prefix).await;
    for name in catalog_names.context("cannot drop the run's catalog")? {
        removed(format!("catalog {name} in the target"));
    }
    let mut databases = DatabaseNames::fetch(&mut session).await?.list_databases_of(run_id);
    databases.push(format_marker_name(run_id));
    for name in databases {
        session
            .execute(&format_target_drop(&name))
            .await
            .with_context(|| format!("cannot drop database {name}"))?;
        removed(format!("database {name} in the target"));
    }
    Ok(())
}

#[derive(PartialEq)]
enum Removal {
    SlotsOnly,
    Everything,
}

async fn remove_from_source(server: &Server, run_id: &str, removal: Removal, removed: &dyn Fn(String)) -> Result<()> {
    let address = &server.address;
    let mut session = server.connect(None).await?;
    wait_for_create_statements(&mut session, run_id).await?;
    let names = DatabaseNames::fetch(&mut session).await?;
    if !names.has_marker(run_id) {
        return Ok(());
    }
    let databases = names.list_databases_of(run_id);
    for name in &databases {
        if session.drop_slots(name).await? > 0 {
            removed(format!("the replication slots of {name} on {address}"));
        }
    }
    if removal == Removal::SlotsOnly {
        return Ok(());
    }
    for name in databases {
        session
            .drop_database(&name)
            .await
            .with_context(|| format!("cannot drop database {name}"))?;
        removed(format!("database {name} on {address}"));
    }
    for purpose in [AccountPurpose::Pipeline, AccountPurpose::Script] {
        let user = purpose.format_user(&format!("{PREFIX}{run_id}"));
        if session
            .drop_account(&user)
            .await
            .with_context(|| format!("cannot drop account {user}"))?
        {
            removed(format!("account {user} on {address}"));
        }
    }
    let marker = format_marker_name(run_id);
    session
        .drop_database(&marker)
        .await
        .with_context(|| format!("cannot drop database {marker}"))?;
    removed(format!("database {marker} on {address}"));
    Ok(())
}

/// A server finishes a statement whose client was killed. Its object must not appear after the marker has gone.
async fn wait_for_create_statements(session: &mut Session, run_id: &str) -> Result<()> {
    let pattern = format!("^CREATE (DATABASE|USER|ROLE) .{PREFIX}[a-z_]*{run_id}");
    let sql = session.get_database().format_statement_search(&pattern);
    let deadline = Instant::now() + CREATE_TIMEOUT;
    while !session.query(&sql).await?.is_empty() {
        ensure!(
            Instant::now() < deadline,
            "a CREATE statement of run {run_id} is still running after {CREATE_TIMEOUT:?}"
        );
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}
