//! The harness's own connections to a Kafka cluster.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rdkafka::admin::AdminClient;
use rdkafka::client::Client;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, ClientContext};

use crate::engine::Address;
use crate::model::{KafkaSecurity, format_bootstrap_servers};

pub type KafkaAdmin = AdminClient<QuietContext>;

#[derive(Clone, Debug)]
pub struct KafkaCluster {
    pub brokers: Vec<Address>,
    pub security: KafkaSecurity,
}

/// Logs at debug level, since a broker that is down is part of many runs.
pub struct QuietContext;

impl ClientContext for QuietContext {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("Kafka client: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        tracing::debug!("Kafka client: {error}: {reason}");
    }
}

impl ConsumerContext for QuietContext {}

/// Keeps why a connection last failed.
#[derive(Default)]
struct ErrorContext {
    last_reason: Mutex<Option<String>>,
}

impl ClientContext for ErrorContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        QuietContext.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.last_reason.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for ErrorContext {}

impl KafkaCluster {
    /// For a consumer, producer or admin client. Create the client with [`QuietContext`].
    pub fn create_client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", format_bootstrap_servers(&self.brokers));
        config.set("client.id", "cdcbench-harness");
        config.set("allow.auto.create.topics", "false");
        config.set("reconnect.backoff.max.ms", "500");
        for (key, value) in self.security.list_client_properties() {
            config.set(key, value);
        }
        if let Some(password) = self.security.get_password() {
            config.set("sasl.password", password);
        }
        config
    }

    pub fn create_admin(&self) -> Result<KafkaAdmin> {
        let admin = self.create_client_config().create_with_context(QuietContext);
        admin.context("cannot create a Kafka admin client")
    }

    /// The live brokers and every topic.
    pub async fn fetch_metadata(&self, timeout: Duration) -> Result<Metadata> {
        self.query(move |client| client.fetch_metadata(None, timeout)).await
    }

    pub async fn list_groups(&self, timeout: Duration) -> Result<Vec<String>> {
        self.query(move |client| {
            let list = client.fetch_group_list(None, timeout)?;
            Ok(list.groups().iter().map(|group| group.name().to_owned()).collect())
        })
        .await
    }

    async fn query<T: Send + 'static>(
        &self,
        send_request: impl FnOnce(&Client<ErrorContext>) -> KafkaResult<T> + Send + 'static,
    ) -> Result<T> {
        let consumer: BaseConsumer<ErrorContext> = self
            .create_client_config()
            .create_with_context(ErrorContext::default())?;
        let outcome = tokio::task::spawn_blocking(move || {
            send_request(consumer.client()).map_err(|error| {
                // A failed handshake shows only in an event, while the request itself times out.
                while consumer.poll(Duration::from_millis(10)).is_some() {}
                anyhow!(
                    consumer
                        .context()
                        .last_reason
                        .lock()
                        .take()
                        .unwrap_or(error.to_string())
                )
            })
        });
        let outcome = outcome.await?;
        outcome.with_context(|| format!("cannot reach Kafka at {}", format_bootstrap_servers(&self.brokers)))
    }
}
