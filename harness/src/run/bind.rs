//! Decides which addresses, accounts and names the pipeline is given.

use std::sync::Arc;

use anyhow::Result;
use cdcbench_connection::TlsMode;

use super::source::Source;
use super::{Prepared, RunSpec};
use crate::engine::{Account, Address};
use crate::env::Environment;
use crate::env::kafka::KafkaServers;
use crate::fault::{Links, Upstreams};
use crate::input::BadInput;
use crate::introspect::{list_run_tables, read_source_tables};
use crate::model::{Binding, DorisLink, KafkaClient, KafkaLink, SourceLink};

/// The proxies, if a fault or a test needs them. They carry the first source's link, and every link to the target.
pub fn links(spec: &RunSpec, prepared: &Prepared, env: &Arc<Environment>) -> Result<Option<Links>> {
    if !prepared.needs.links && spec.tamper.is_none() {
        return Ok(None);
    }
    check_proxy_support(env)?;
    let upstreams = Upstreams::new(spec.engine, env.source().address, env.doris().frontends);
    let broker_listeners = env.get_kafka().map(|kafka| kafka.proxied_listeners.clone());
    let env = env.clone();
    let reach = Box::new(move |address| env.reach(&address));
    Ok(Some(Links::start(Upstreams {
        tamper: spec.tamper.clone(),
        broker_listeners: broker_listeners.unwrap_or_default(),
        reach,
        ..upstreams
    })?))
}

/// The proxies read and rewrite Doris's HTTP, and listen at an address that no certificate names.
fn check_proxy_support(env: &Environment) -> Result<(), BadInput> {
    let remediation = if env.doris().tls.uses_https() {
        "plain HTTP to Doris; list its http:// addresses in the environment file"
    } else if env.doris().tls.query.mode == TlsMode::VerifyIdentity {
        "a Doris whose host name is not verified; write `sslmode: verify-ca` in the environment file's `query_tls`"
    } else if env.source().tls.is_some_and(|tls| tls.mode == TlsMode::VerifyIdentity) {
        "a source whose host name is not verified; write `sslmode: verify-ca` in the environment file"
    } else {
        return Ok(());
    };
    Err(BadInput(format!(
        "the scenario's faults go through a proxy, which needs {remediation}"
    )))
}

/// One for each source server. `name` is the run's own.
pub async fn bindings(
    prepared: &Prepared,
    env: &Environment,
    source: &Source,
    links: Option<&Links>,
    name: &str,
) -> Result<Vec<Binding>> {
    if prepared.needs_catalog {
        source.target.grant_catalog().await?;
    }
    let doris = doris_link(prepared, env, &source.target.pipeline_account, links);
    let mut bindings = Vec::new();
    for (index, (server, accounts)) in env.sources().into_iter().zip(&source.accounts).enumerate() {
        let address = links
            .filter(|_| index == 0)
            .map_or(&server.address, Links::source)
            .clone();
        let time_zone = server.connect(None).await?.time_zone().await?;
        let tables = list_run_tables(&server, &source.namespace).await?;
        let definitions = if prepared.needs_definitions {
            Some(read_source_tables(&server, &source.namespace, &tables).await?)
        } else {
            None
        };
        let name = if index == 0 {
            name.to_owned()
        } else {
            format!("{name}_{}", index + 1)
        };
        bindings.push(Binding {
            source: SourceLink {
                engine: server.engine,
                address,
                account: accounts.pipeline.clone(),
                tls: server.tls.unwrap_or_default(),
                time_zone,
                tables,
                definitions,
            },
            doris: doris.clone(),
            kafka: env
                .get_kafka()
                .map(|servers| build_kafka_link(prepared, servers, &name)),
            s3: env.get_s3_bucket().map(|bucket| bucket.select_directory(&name)),
            namespace: source.namespace.clone(),
            server_id: rand::random_range(1_000_000..2_000_000_000),
            slot: name.clone(),
            label_prefix: name,
            server_index: (source.accounts.len() > 1).then_some(index),
        });
    }
    Ok(bindings)
}

fn build_kafka_link(prepared: &Prepared, servers: &KafkaServers, prefix: &str) -> KafkaLink {
    KafkaLink {
        capture_brokers: servers.list_brokers(KafkaClient::Capture),
        apply_brokers: servers.list_brokers(KafkaClient::Apply),
        security: servers.cluster.security.clone(),
        prefix: prefix.to_owned(),
        format: prepared.config.get_message_format(),
        features: prepared.config.list_message_features(),
        routed_databases: prepared.config.list_routed_databases(),
        partition_count: prepared.config.get_partition_count(),
        replication_factor: servers.replication_factor,
        connect: servers.connect.clone(),
    }
}

fn doris_link(prepared: &Prepared, env: &Environment, account: &Account, links: Option<&Links>) -> DorisLink {
    let doris = env.doris();
    let nodes = links.map_or(&doris.frontends[..], Links::frontends);
    let mut frontends: Vec<Address> = nodes.iter().map(|frontend| frontend.http.clone()).collect();
    let mut query_addresses: Vec<Address> = nodes.iter().map(|frontend| frontend.query.clone()).collect();
    // Several FEs may be behind one load balancer.
    frontends.dedup();
    query_addresses.dedup();
    // The user's own cluster keeps the file's replicas, or else as many of Doris's usual three as it has room for.
    let usual = match env.is_users() {
        true if prepared
            .list_settings()
            .keys()
            .any(|key| key.starts_with("table.create.properties.replication_")) =>
        {
            None
        }
        true => Some(doris.backends.len().min(3) as u32),
        false => Some(1),
    };
    DorisLink {
        frontends,
        // The proxies rewrite a redirect into an address that can be reached.
        backends: if env.redirects_are_reachable() || links.is_some() {
            Vec::new()
        } else {
            doris.backends
        },
        query_addresses,
        account: account.clone(),
        tls: doris.tls,
        replicas: prepared.scenario.cluster.replicas.map(Into::into).or(usual),
        jdbc_driver: prepared.jdbc_driver.clone(),
    }
}
