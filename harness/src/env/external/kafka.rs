//! The user's own brokers and Connect cluster. A run's topics, groups and connectors there start with its name.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rdkafka::admin::AdminOptions;
use rdkafka::types::RDKafkaErrorCode;
use tokio::time::{Instant, sleep};

use super::commanded::{Commanded, Shell};
use super::kafka_entry::{KafkaEndpoints, KafkaEntry};
use super::marker::{PREFIX, is_run_id};
use crate::env::kafka::{
    ConnectClient, KafkaCluster, KafkaRequest, KafkaServers, choose_replication_factor, obtain_connect,
};
use crate::env::{Cluster, ServerNode};
use crate::input::BadInput;
use crate::model::ConnectCluster;
use crate::process::Supervisor;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
const DELETION_TIMEOUT: Duration = Duration::from_secs(60);
const DELETION_POLL_INTERVAL: Duration = Duration::from_millis(200);

impl KafkaEndpoints {
    pub(super) async fn connect_to_servers(
        &self,
        entry: &KafkaEntry,
        shell: &Shell,
        supervisor: &Supervisor,
        request: KafkaRequest,
        cluster: &Cluster,
    ) -> Result<KafkaServers> {
        let metadata = self.cluster.fetch_metadata(REQUEST_TIMEOUT).await?;
        let live_count = NonZeroU32::new(metadata.brokers().len() as u32).context("Kafka lists no live broker")?;
        if let Some(requested_count) = cluster.brokers.filter(|count| *count > live_count) {
            return Err(BadInput(format!(
                "`cluster.brokers` is {requested_count}, but the environment's Kafka has {live_count}"
            ))
            .into());
        }
        let connect = match &self.connect {
            _ if !request.needs_connect => None,
            Some(endpoint) => {
                ConnectClient::new(endpoint)?.list_connectors().await?;
                Some(ConnectCluster::External(endpoint.clone()))
            }
            None => Some(ConnectCluster::Private(obtain_connect(supervisor).await?)),
        };
        let mut brokers: Vec<Arc<dyn ServerNode>> = Vec::new();
        for (index, address) in self.cluster.brokers.iter().enumerate() {
            brokers.push(Arc::new(Commanded::new(shell, &entry.commands, index, &address.host)));
        }
        let default_factor = choose_replication_factor(live_count);
        Ok(KafkaServers {
            cluster: self.cluster.clone(),
            brokers,
            class_list: None,
            proxied_listeners: Vec::new(),
            replication_factor: entry.replication_factor.map_or(default_factor, NonZeroU32::get),
            connect,
        })
    }

    /// Call it first, since a connector holds its slot and would create its topics again.
    pub(super) async fn remove_connectors(&self, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
        let Some(endpoint) = &self.connect else {
            return Ok(());
        };
        let client = ConnectClient::new(endpoint)?;
        let connectors = client.list_connectors().await?;
        for name in connectors.iter().filter(|name| is_name_of_run(name, run_id)) {
            let deletion = client.delete_connector(name).await;
            deletion.with_context(|| format!("cannot delete connector {name}"))?;
            removed(format!("connector {name}"));
        }
        Ok(())
    }

    pub(super) async fn remove_topics_and_groups(&self, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
        remove_topics(&self.cluster, run_id, removed).await?;
        remove_groups(&self.cluster, run_id, removed).await
    }
}

fn is_name_of_run(name: &str, run_id: &str) -> bool {
    let suffix = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_prefix(run_id));
    is_run_id(run_id) && suffix.is_some_and(|suffix| suffix.is_empty() || suffix.starts_with(['.', '-', '_']))
}

fn build_admin_options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(REQUEST_TIMEOUT))
}

/// Repeats until none is listed, since a producer that is still ending can create a topic again.
async fn remove_topics(cluster: &KafkaCluster, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
    let admin = cluster.create_admin()?;
    let deadline = Instant::now() + DELETION_TIMEOUT;
    loop {
        let metadata = cluster.fetch_metadata(REQUEST_TIMEOUT).await?;
        let mut topics = Vec::from_iter(metadata.topics().iter().map(|topic| topic.name()));
        topics.retain(|name| is_name_of_run(name, run_id));
        if topics.is_empty() {
            return Ok(());
        }
        ensure!(
            Instant::now() < deadline,
            "the topics {} still exist after {DELETION_TIMEOUT:?}",
            topics.join(", ")
        );
        for outcome in admin.delete_topics(&topics, &build_admin_options()).await? {
            match outcome {
                Ok(name) => removed(format!("topic {name}")),
                Err((_, RDKafkaErrorCode::UnknownTopicOrPartition)) => {}
                Err((name, code)) => bail!("cannot delete topic {name}: {code}"),
            }
        }
        sleep(DELETION_POLL_INTERVAL).await;
    }
}

async fn remove_groups(cluster: &KafkaCluster, run_id: &str, removed: &dyn Fn(String)) -> Result<()> {
    let groups = cluster.list_groups(REQUEST_TIMEOUT).await?;
    let own_groups = Vec::from_iter(
        groups
            .iter()
            .map(String::as_str)
            .filter(|name| is_name_of_run(name, run_id)),
    );
    if own_groups.is_empty() {
        return Ok(());
    }
    let admin = cluster.create_admin()?;
    for outcome in admin.delete_groups(&own_groups, &build_admin_options()).await? {
        match outcome {
            Ok(name) => removed(format!("consumer group {name}")),
            // A killed member stays until its session times out. The offsets have gone with the topics, so the broker
            // then removes the group itself.
            Err((_, RDKafkaErrorCode::NonEmptyGroup | RDKafkaErrorCode::GroupIdNotFound)) => {}
            Err((name, code)) => bail!("cannot delete consumer group {name}: {code}"),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_run_id_selects_a_name() {
        for name in ["", ".db.t", "-apply", "_2.db.t"] {
            assert!(is_name_of_run(&format!("cdcbench_00000000aa{name}"), "00000000aa"));
        }
        for name in ["cdcbench_00000000aab", "x-cdcbench_00000000aa", "cdcbench_notes"] {
            assert!(!is_name_of_run(name, "00000000aa"), "{name}");
        }
        assert!(!is_name_of_run("cdcbench_notes", "notes"));
    }
}
