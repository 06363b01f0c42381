//! Preflight findings and conformance cases.

mod access;
pub mod conformance;
pub mod differential;
mod flink;
mod host;
mod kafka;
mod shard_keys;
mod source;
mod target;

use std::fmt;
use std::path::Path;

use anyhow::Result;
use cdcbench_replicator::config::Pipeline;
use secrecy::ExposeSecret;

use crate::database::{Engine, Protocol};
use crate::engine::{Server, list_source_tls_options};
use crate::env::{Choice, EnvironmentFile, Request};
use crate::stages::{Mistake, Severity, list_missing_tools};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Gravity {
    /// Worth knowing, and no obstacle.
    Note,
    /// Something could not be looked at.
    Unchecked,
    /// A run or a pipeline would fail.
    Problem,
}

/// What was found, and then its fix.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub gravity: Gravity,
    pub text: String,
}

impl Finding {
    fn note(text: impl Into<String>) -> Self {
        Self {
            gravity: Gravity::Note,
            text: text.into(),
        }
    }

    fn problem(text: impl Into<String>) -> Self {
        Self {
            gravity: Gravity::Problem,
            text: text.into(),
        }
    }

    /// The findings of a check, or else the one that it could not be made.
    fn or_unchecked(what: &str, outcome: Result<Vec<Self>>) -> Vec<Self> {
        outcome.unwrap_or_else(|error| {
            vec![Self {
                gravity: Gravity::Unchecked,
                text: format!("{what}: {error:#}"),
            }]
        })
    }

    fn about(self, subject: &dyn fmt::Display) -> Self {
        Self {
            text: format!("{subject}: {}", self.text),
            ..self
        }
    }
}

impl From<Mistake> for Finding {
    fn from(mistake: Mistake) -> Self {
        match mistake.severity {
            Severity::Note => Self::note(mistake.text),
            Severity::Problem => Self::problem(mistake.text),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let word = match self.gravity {
            Gravity::Note => "note",
            Gravity::Unchecked => "not checked",
            Gravity::Problem => "problem",
        };
        write!(f, "{word}: {}", self.text)
    }
}

/// What is to run a pipeline file.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Tool {
    Reference,
    FlinkCdc,
}

/// Checks a pipeline file against the servers that it names, changing nothing on them.
pub async fn check_pipeline(pipeline: &Pipeline, tool: Tool, state_directory: &Path) -> Vec<Finding> {
    // The preview reaches the brokers of a Kafka sink.
    let mut findings = match pipeline.sink.get_doris() {
        Some(doris) => target::check(doris, None, &|address| address).await,
        None => Vec::new(),
    };
    if findings.is_empty() {
        findings = source::preview(pipeline, tool, state_directory).await;
    } else {
        findings.extend(source::inspect(pipeline).await);
    }
    findings.extend(Finding::or_unchecked(
        "other replicas' ids",
        source::server_id_clash(pipeline).await,
    ));
    findings.extend(Finding::or_unchecked(
        "the keys of merged tables",
        shard_keys::check(pipeline, tool).await,
    ));
    if tool == Tool::FlinkCdc {
        findings.extend(Finding::or_unchecked(
            "what Flink CDC needs",
            flink::check(pipeline).await,
        ));
    }
    findings
}

pub async fn check_environment(env: &Choice, engines: &[Engine]) -> Vec<Finding> {
    let Choice::External(file) = env else {
        let mut findings = Finding::or_unchecked("this machine", host::check(env).await);
        let missing = engines.iter().filter_map(|&engine| {
            env.check(&Request {
                sources: vec![engine],
                ..Request::default()
            })
            .err()
        });
        findings.extend(missing.map(|error| Finding::problem(format!("{error:#}"))));
        findings.extend(kafka::check_installation(env));
        findings.extend(describe_missing_tools());
        findings.dedup();
        return findings;
    };
    let mut findings = access::check_grants(file).await;
    findings.extend(kafka::check_servers(file).await);
    for (index, server) in file.sources.iter().map(|source| source.server()).enumerate() {
        let checks = async {
            let pipeline = stand_in_pipeline(file, &server)?;
            if let Some(sink) = pipeline.sink.get_doris().filter(|_| index == 0) {
                let reach = |address| file.doris.reach.get(&address).cloned().unwrap_or(address);
                findings.extend(target::check(sink, Some(file.doris().tls.backend_scheme), &reach).await);
            }
            let found = source::check_for_runs(&pipeline, &server, &file.path).await?;
            Ok(found
                .into_iter()
                .map(|finding| finding.about(&server.address))
                .collect())
        };
        let found = Finding::or_unchecked(&server.address.to_string(), checks.await);
        findings.extend(found);
    }
    findings
}

/// Notes, since a run needs only the tools that it names.
fn describe_missing_tools() -> Vec<Finding> {
    let describe_tool = |(name, error)| Finding::note(format!("the stage `{name}` cannot run: {error}"));
    list_missing_tools().into_iter().map(describe_tool).collect()
}

/// A pipeline between the environment's servers that selects no table, for the replicator's own preflight to judge.
fn stand_in_pipeline(file: &EnvironmentFile, server: &Server) -> Result<Pipeline> {
    let doris = file.doris();
    let frontends: Vec<_> = doris.frontends.iter().map(|frontend| frontend.http.clone()).collect();
    let mut document = serde_json::json!({
        "source": {"hostname": server.address.host, "port": server.address.port, "username": server.account.user, "password": "${SOURCE}"},
        "sink": {"type": "doris", "username": doris.account.user, "password": "${SINK}"},
    });
    let by_engine: &[_] = match server.engine.get_dialect().protocol {
        Protocol::Postgres => &[
            ("type", "postgres"),
            ("tables", "postgres.cdcbench.none"),
            ("slot.name", "cdcbench_doctor"),
        ],
        Protocol::Mysql => &[("type", "mysql"), ("tables", "cdcbench.none")],
    };
    by_engine
        .iter()
        .for_each(|&(key, value)| document["source"][key] = value.into());
    for (key, value) in list_source_tls_options(server.engine, &server.tls.clone().unwrap_or_default()) {
        document["source"][key] = value.into();
    }
    for (key, value) in doris
        .tls
        .list_sink_options(&frontends, &[], &[doris.frontends[0].query.clone()])
    {
        document["sink"][key] = value.into();
    }
    let account = |name: &str| {
        if name == "SOURCE" {
            &server.account
        } else {
            &doris.account
        }
    };
    let passwords = |name: &str| Some(account(name).password.expose_secret().to_owned());
    Ok(Pipeline::parse(
        &document.to_string(),
        Path::new(&file.name()),
        &passwords,
    )?)
}
