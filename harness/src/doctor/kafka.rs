//! Findings about what a pipeline with Kafka needs of an environment.

use std::time::Duration;

use anyhow::Result;
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};

use super::Finding;
use crate::env::kafka::{ConnectClient, KafkaCluster, KafkaRequest};
use crate::env::{Choice, EnvironmentFile, Request};
use crate::model::ConnectEndpoint;
use crate::stages::find_connector_class;

const TIMEOUT: Duration = Duration::from_secs(10);

/// A note, since a pipeline of one stage needs none of it.
pub fn check_installation(env: &Choice) -> Option<Finding> {
    let kafka = KafkaRequest {
        needs_connect: true,
        ..KafkaRequest::default()
    };
    let request = Request {
        kafka: Some(kafka),
        ..Request::default()
    };
    env.check(&Request::default()).ok()?;
    let error = env.check(&request).err()?;
    Some(Finding::note(format!(
        "`--pipeline debezium+...` cannot run: {error:#}"
    )))
}

/// It creates nothing.
pub async fn check_servers(file: &EnvironmentFile) -> Vec<Finding> {
    let Some(endpoints) = file.get_kafka_endpoints() else {
        return Vec::new();
    };
    let mut findings = report_problem("Kafka", check_topic_creation(file, &endpoints.cluster).await);
    if let Some(endpoint) = &endpoints.connect {
        findings.extend(report_problem("Kafka Connect", check_plugins(file, endpoint).await));
    }
    findings
}

fn report_problem(subject: &str, outcome: Result<()>) -> Vec<Finding> {
    Vec::from_iter(
        outcome
            .err()
            .map(|error| Finding::problem(format!("{subject}: {error:#}"))),
    )
}

async fn check_topic_creation(file: &EnvironmentFile, cluster: &KafkaCluster) -> Result<()> {
    cluster.fetch_metadata(TIMEOUT).await?;
    let replication_factor = file.kafka.as_ref().and_then(|entry| entry.replication_factor);
    let replication = TopicReplication::Fixed(replication_factor.map_or(1, |factor| factor.get() as i32));
    let topic = NewTopic::new("cdcbench_doctor", 1, replication);
    let options = AdminOptions::new().validate_only(true).request_timeout(Some(TIMEOUT));
    let outcomes = cluster.create_admin()?.create_topics([&topic], &options).await?;
    if let Some((_, code)) = outcomes.into_iter().find_map(Result::err) {
        anyhow::bail!(
            "cannot create a topic ({code}); a run needs all operations on topics and groups that start with \
             `cdcbench_`, and a `replication_factor` that the brokers can meet"
        );
    }
    Ok(())
}

async fn check_plugins(file: &EnvironmentFile, endpoint: &ConnectEndpoint) -> Result<()> {
    let plugins = ConnectClient::new(endpoint)?.list_plugins().await?;
    for class in file
        .sources
        .iter()
        .filter_map(|source| find_connector_class(source.engine))
    {
        anyhow::ensure!(
            plugins.iter().any(|plugin| plugin.class == class),
            "its workers lack {class}; install it there, or remove `kafka.connect`"
        );
    }
    Ok(())
}
