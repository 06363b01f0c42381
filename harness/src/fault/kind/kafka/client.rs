//! The harness's access to the topics and groups of one run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use rdkafka::ClientConfig;
use rdkafka::admin::AdminOptions;
use rdkafka::consumer::{BaseConsumer, Consumer};
use tokio::time::{Instant, sleep};

use crate::env::kafka::{KafkaAdmin, KafkaCluster, QuietContext};
use crate::fault::context::FaultContext;
use crate::model::KafkaLink;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a call is retried. Another fault may have a broker down.
pub const RETRY_TIMEOUT: Duration = Duration::from_secs(90);
const RETRY_INTERVAL: Duration = Duration::from_millis(200);
/// Each call opens connections of its own.
pub const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A topic and the index of one of its partitions.
pub type PartitionId = (String, i32);

#[derive(Clone, Copy)]
pub struct Watermarks {
    pub low: i64,
    pub high: i64,
}

/// Its `fetch_` methods block, so they run inside [`Self::call`].
#[derive(Clone)]
pub struct RunClient {
    pub cluster: KafkaCluster,
    pub link: KafkaLink,
}

impl RunClient {
    pub fn new(context: &FaultContext) -> Result<Self> {
        let servers = context.env.get_kafka().context("the environment has no Kafka")?;
        Ok(Self {
            cluster: servers.cluster.clone(),
            link: context.kafka.context("the pipeline has no Kafka")?.clone(),
        })
    }

    /// Runs `request` on a blocking thread, and repeats it after an error. `request` must be idempotent.
    pub async fn call<T: Send + 'static>(
        &self,
        request: impl Fn(&Self) -> Result<T> + Send + Sync + 'static,
    ) -> Result<T> {
        let deadline = Instant::now() + RETRY_TIMEOUT;
        let request = Arc::new(request);
        loop {
            let client = self.clone();
            let request = request.clone();
            let result = tokio::task::spawn_blocking(move || request(&client)).await?;
            if result.is_ok() || Instant::now() >= deadline {
                return result;
            }
            sleep(RETRY_INTERVAL).await;
        }
    }

    /// The consumer commits nothing by itself.
    pub fn create_consumer_config(&self, group_id: &str) -> ClientConfig {
        let mut config = self.cluster.create_client_config();
        config.set("group.id", group_id);
        config.set("enable.auto.commit", "false");
        config
    }

    /// For requests about the apply stage's group. It does not join the group.
    pub fn create_consumer(&self) -> Result<BaseConsumer<QuietContext>> {
        let config = self.create_consumer_config(&self.link.get_group_id());
        Ok(config.create_with_context(QuietContext)?)
    }

    /// Blocks on an admin request.
    pub fn run_admin_request<T>(&self, request: impl AsyncFnOnce(&KafkaAdmin, &AdminOptions) -> T) -> Result<T> {
        let admin = self.cluster.create_admin()?;
        let options = AdminOptions::new()
            .request_timeout(Some(REQUEST_TIMEOUT * 2))
            .operation_timeout(Some(REQUEST_TIMEOUT));
        Ok(tokio::runtime::Handle::current().block_on(request(&admin, &options)))
    }

    /// The partition count of each of the run's topics of rows.
    pub fn fetch_partition_counts(&self) -> Result<BTreeMap<String, usize>> {
        let metadata = self.create_consumer()?.fetch_metadata(None, REQUEST_TIMEOUT)?;
        let topics = metadata.topics().iter();
        Ok(topics
            .filter(|topic| self.link.is_row_topic(topic.name()))
            .map(|topic| (topic.name().to_owned(), topic.partitions().len()))
            .collect())
    }

    /// For each partition of the run's topics of rows.
    pub fn fetch_watermarks(&self) -> Result<BTreeMap<PartitionId, Watermarks>> {
        let consumer = self.create_consumer()?;
        let mut watermarks = BTreeMap::new();
        for (topic, partition_count) in self.fetch_partition_counts()? {
            for partition in 0..partition_count as i32 {
                let (low, high) = consumer
                    .fetch_watermarks(&topic, partition, REQUEST_TIMEOUT)
                    .with_context(|| format!("cannot read the offsets of topic {topic}, partition {partition}"))?;
                watermarks.insert((topic.clone(), partition), Watermarks { low, high });
            }
        }
        Ok(watermarks)
    }
}
