//! Findings about a source server. Most come from the replicator's preflight, which any log reader must pass.

use std::path::Path;

use anyhow::Result;
use cdcbench_replicator::config::{self, Pipeline};
use cdcbench_replicator::runtime;
use cdcbench_replicator::source::kafka::Kafka;
use cdcbench_replicator::source::mysql::MySql;
use cdcbench_replicator::source::postgres::Postgres;
use cdcbench_replicator::source::{self as preflight, Source, Takeover};

use super::{Finding, Gravity, Tool};
use crate::engine::{Engine, Server, Session};
use crate::env::abandoned_runs;

/// What a start would change is for `replicate --plan`.
fn keep(finding: preflight::Finding) -> Option<Finding> {
    match finding {
        preflight::Finding::Problem(text) => Some(Finding::problem(text)),
        preflight::Finding::Note(text) => Some(Finding::note(text)),
        preflight::Finding::Change(_) => None,
    }
}

/// What a start would stop on, at the source and in the target's tables.
pub async fn preview(pipeline: &Pipeline, tool: Tool, state_directory: &Path) -> Vec<Finding> {
    // Flink CDC uses whichever slot and tables the file names.
    let takeover = if tool == Tool::FlinkCdc {
        Takeover::Requested
    } else {
        Takeover::Forbidden
    };
    let preview = match runtime::preview(pipeline, state_directory, takeover).await {
        Ok(preview) => preview,
        Err(error) => return vec![Finding::problem(error.to_string())],
    };
    let unmatched = preview.unmatched_selections.into_iter().map(|text| Finding {
        gravity: Gravity::Unchecked,
        text,
    });
    preview.findings.into_iter().filter_map(keep).chain(unmatched).collect()
}

/// The findings that need no target.
pub async fn inspect(pipeline: &Pipeline) -> Vec<Finding> {
    match read_inspection(pipeline).await {
        Ok(inspection) => inspection.findings.into_iter().filter_map(keep).collect(),
        Err(error) => vec![Finding::problem(error.to_string())],
    }
}

pub async fn read_inspection(pipeline: &Pipeline) -> cdcbench_replicator::model::Result<preflight::Inspection> {
    match &pipeline.source.engine {
        config::Engine::Kafka(options) => Kafka::new(pipeline, options, None).inspect().await,
        config::Engine::MySql(_) => MySql::new(pipeline).inspect().await,
        config::Engine::Postgres(_) => Postgres::new(pipeline).inspect().await,
    }
}

pub async fn connect(pipeline: &Pipeline) -> Result<Session> {
    let (engine, server, database) = match &pipeline.source.engine {
        config::Engine::MySql(mysql) => (Engine::Mariadb, &mysql.server, None),
        config::Engine::Postgres(postgres) => (Engine::Postgres, &postgres.server, Some(postgres.database.as_str())),
        config::Engine::Kafka(_) => anyhow::bail!("the source is Kafka, which has no database to query"),
    };
    let endpoint = server.to_endpoint(engine.get_protocol());
    Ok(Session::open(engine, &endpoint.or_database(database)).await?)
}

/// Two readers with one id disconnect each other, over and over.
pub async fn server_id_clash(pipeline: &Pipeline) -> Result<Vec<Finding>> {
    let config::Engine::MySql(config::MySql {
        server_id: Some(first), ..
    }) = pipeline.source.engine
    else {
        return Ok(Vec::new());
    };
    let mut session = connect(pipeline).await?;
    let sql = if session.version().await?.contains("MariaDB") {
        "SHOW SLAVE HOSTS"
    } else {
        "SHOW REPLICAS"
    };
    let Ok(replicas) = session.query(sql).await else {
        return Ok(vec![Finding::note(format!(
            "this account may not run {sql}; see that no other replica has id {first}"
        ))]);
    };
    let ours = u64::from(first)..u64::from(first) + pipeline.parallelism.unwrap_or(1) as u64;
    let taken = replicas
        .iter()
        .filter_map(|replica| replica.text(0).parse().ok())
        .filter(|id| ours.contains(id));
    let clash =
        |id| format!("a connected replica has id {id}; unless that is this very pipeline, choose another `server-id`");
    Ok(taken.map(clash).map(Finding::problem).collect())
}

/// What runs need of a source in an environment file. `pipeline` reads from it, and selects no table.
pub async fn check_for_runs(pipeline: &Pipeline, server: &Server, file: &Path) -> Result<Vec<Finding>> {
    let mut session = match server.connect(None).await {
        Ok(session) => session,
        Err(error) => {
            return Ok(vec![Finding::problem(format!(
                "{error}; check its `address`, `user` and `password`"
            ))]);
        }
    };
    let actual = session.detect_engine().await?;
    // A pooler in session mode may have no second server connection to give.
    drop(session);
    let mut findings = inspect(pipeline).await;
    // A run makes a database of its own, so this says nothing about it.
    findings.retain(|finding| !finding.text.contains("create a publication"));
    if actual != server.engine {
        findings.push(Finding::problem(format!(
            "it is not {}; write `engine: {actual}`",
            server.engine
        )));
    }
    let left = abandoned_runs(server).await?;
    if !left.is_empty() {
        let text = format!(
            "earlier runs left {}; run `cdcbench clean --env {}`",
            left.join(", "),
            file.display()
        );
        findings.push(Finding::problem(text));
    }
    Ok(findings)
}
