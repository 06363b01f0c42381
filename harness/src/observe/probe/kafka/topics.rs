//! The topics to which a run's stages write.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rdkafka::consumer::{BaseConsumer, Consumer as _};
use rdkafka::{Offset, TopicPartitionList};

use crate::env::Environment;
use crate::env::kafka::{KafkaCluster, QuietContext};
use crate::model::{Binding, KafkaLink};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) type TopicConsumer = BaseConsumer<QuietContext>;
/// Whether the topic of this name is selected among those of a source server.
pub(super) type TopicFilter = fn(&KafkaLink, &str) -> bool;

#[derive(Clone)]
pub struct KafkaTopics {
    cluster: KafkaCluster,
    group_id: String,
    /// One for each source server.
    links: Vec<KafkaLink>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Partition {
    pub topic: String,
    pub id: i32,
}

impl KafkaTopics {
    /// `None` if the pipeline has no Kafka in its path.
    pub fn find(env: &Environment, bindings: &[Binding]) -> Option<Self> {
        let links = Vec::from_iter(bindings.iter().filter_map(|binding| binding.kafka.clone()));
        Some(Self {
            cluster: env.get_kafka()?.cluster.clone(),
            group_id: links.first()?.build_name("probe"),
            links,
        })
    }

    /// The consumer joins no group and commits no offset, so the pipeline cannot notice it.
    pub(super) fn create_consumer(&self) -> Result<TopicConsumer> {
        let mut config = self.cluster.create_client_config();
        config.set("group.id", &self.group_id);
        config.set("enable.auto.commit", "false");
        config.set("auto.offset.reset", "earliest");
        config.set("isolation.level", "read_committed");
        // A partition that is assigned during a fetch waits for its end.
        config.set("fetch.wait.max.ms", "50");
        config.set("fetch.error.backoff.ms", "50");
        config.set("fetch.queue.backoff.ms", "10");
        config.set("queued.max.messages.kbytes", "8192");
        config
            .create_with_context(QuietContext)
            .context("cannot create the probe's Kafka consumer")
    }

    pub(super) fn list_partitions(&self, client: &TopicConsumer, filter: TopicFilter) -> Result<Vec<Partition>> {
        let metadata = client.fetch_metadata(None, REQUEST_TIMEOUT)?;
        let mut partitions = Vec::new();
        for topic in metadata.topics() {
            if !self.links.iter().any(|link| filter(link, topic.name())) {
                continue;
            }
            if let Some(error) = topic.error() {
                bail!("the metadata of topic {} has the error {error:?}", topic.name());
            }
            partitions.extend(topic.partitions().iter().map(|partition| Partition {
                topic: topic.name().to_owned(),
                id: partition.id(),
            }));
        }
        Ok(partitions)
    }
}

impl Partition {
    /// The offsets that the partition holds now.
    pub fn fetch_offsets(&self, client: &TopicConsumer) -> Result<Range<i64>> {
        let (start, end) = client.fetch_watermarks(&self.topic, self.id, REQUEST_TIMEOUT)?;
        Ok(start..end)
    }
}

/// Each partition is read from its beginning.
pub(super) fn build_assignment<'a>(partitions: impl IntoIterator<Item = &'a Partition>) -> Result<TopicPartitionList> {
    let mut assignment = TopicPartitionList::new();
    for partition in partitions {
        assignment.add_partition_offset(&partition.topic, partition.id, Offset::Beginning)?;
    }
    Ok(assignment)
}
