//! `sink.dead-letter-topic`: one message for each dead letter.

use async_trait::async_trait;
use futures_util::future::try_join_all;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::producer::{FutureProducer, FutureRecord};
use serde_json::Value;

use super::{ErrorLog, REQUEST_TIMEOUT, build_config, describe_creation_error};
use crate::config::KafkaClient;
use crate::model::{Error, Result};
use crate::state::DeadLetterWriter;

pub struct DeadLetterTopic {
    producer: FutureProducer<ErrorLog>,
    topic: String,
}

impl DeadLetterTopic {
    pub fn new(settings: &KafkaClient, topic: &str) -> Result<Self> {
        let defaults = [
            ("enable.idempotence", "true"),
            ("compression.type", "zstd"),
            ("message.max.bytes", "1000000000"),
            ("message.timeout.ms", "10000"),
            ("topic.metadata.propagation.max.ms", "5000"),
        ];
        let producer = build_config(settings, &defaults)
            .create_with_context(ErrorLog::default())
            .map_err(describe_creation_error)?;
        Ok(Self {
            producer,
            topic: topic.to_owned(),
        })
    }

    async fn send(&self, letters: &[Value]) -> KafkaResult<()> {
        let deliveries = letters.iter().map(|letter| async move {
            let payload = letter.to_string();
            let record = FutureRecord::<(), _>::to(&self.topic).payload(&payload);
            self.producer.send(record, REQUEST_TIMEOUT).await
        });
        try_join_all(Vec::from_iter(deliveries))
            .await
            .map(drop)
            .map_err(|(error, _)| error)
    }
}

#[async_trait]
impl DeadLetterWriter for DeadLetterTopic {
    /// Waits for as long as the brokers are out of reach.
    async fn append(&self, letters: &[Value]) -> Result<()> {
        while let Err(error) = self.send(letters).await {
            let cause = format!("cannot write to the dead-letter topic {}: {error}", self.topic);
            if error.rdkafka_error_code() != Some(RDKafkaErrorCode::MessageTimedOut) {
                let remedy = "create the topic, allow the account to write to it and let its `max.message.bytes` hold \
                              the largest row, and start again; nothing is lost";
                return Err(Error::stop(cause, remedy));
            }
            tracing::warn!("{cause}; trying again");
        }
        Ok(())
    }
}
