//! What every Kafka client of the replicator shares: its settings, its errors and its blocking calls.

mod dead_letters;
pub mod protocol;

use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};
use tokio::sync::oneshot;

pub use self::dead_letters::DeadLetterTopic;
use crate::config::KafkaClient;
use crate::model::Error;

pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);

/// The file's properties override `defaults`.
pub fn build_config(settings: &KafkaClient, defaults: &[(&str, &str)]) -> ClientConfig {
    let mut config = ClientConfig::new();
    config.set("client.id", "cdcbench");
    config.set("reconnect.backoff.max.ms", "1000");
    for (name, value) in defaults {
        config.set(*name, *value);
    }
    settings.apply_to(&mut config);
    config
}

/// Keeps the reason of the last connection failure, which librdkafka reports apart from the call that timed out.
#[derive(Default)]
pub struct ErrorLog {
    last_failure: Mutex<Option<(RDKafkaErrorCode, String)>>,
}

impl ErrorLog {
    /// Whether a broker has rejected this client's login or certificate, or the reverse.
    pub fn has_permanent_failure(&self) -> bool {
        let last_failure = self.last_failure.lock();
        last_failure
            .as_ref()
            .is_some_and(|(code, reason)| is_permanent(*code, reason))
    }

    /// A stop for what only a change of settings or grants can correct, and a retry for the rest.
    pub fn classify(&self, action: &str, error: &KafkaError) -> Error {
        let mut cause = format!("Kafka: cannot {action}: {error}");
        if let Some((_, reason)) = &*self.last_failure.lock() {
            cause = format!("{cause} (last failure: {reason})");
        }
        let is_denied = error.rdkafka_error_code().is_some_and(|code| is_permanent(code, ""));
        if is_denied || self.has_permanent_failure() {
            return Error::stop(cause, "correct the `properties.*` options, or the account's ACLs");
        }
        Error::Retry(cause)
    }
}

impl ConsumerContext for ErrorLog {}

impl ClientContext for ErrorLog {
    fn log(&self, _level: RDKafkaLogLevel, facility: &str, message: &str) {
        tracing::debug!("librdkafka: {facility} {message}");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let Some(code) = error.rdkafka_error_code() else {
            return;
        };
        let has_no_cause = matches!(code, RDKafkaErrorCode::PartitionEOF | RDKafkaErrorCode::AllBrokersDown);
        if !has_no_cause && !self.has_permanent_failure() {
            *self.last_failure.lock() = Some((code, reason.to_owned()));
        }
    }
}

fn is_permanent(code: RDKafkaErrorCode, reason: &str) -> bool {
    match code {
        // A broker that shuts down during a login is reported under the same code.
        RDKafkaErrorCode::Authentication => {
            reason.contains("SASL authentication error") || reason.contains("mechanism")
        }
        RDKafkaErrorCode::SSL => reason.contains("certificate"),
        RDKafkaErrorCode::SaslAuthenticationFailed
        | RDKafkaErrorCode::TopicAuthorizationFailed
        | RDKafkaErrorCode::GroupAuthorizationFailed
        | RDKafkaErrorCode::ClusterAuthorizationFailed
        | RDKafkaErrorCode::TransactionalIdAuthorizationFailed
        | RDKafkaErrorCode::InvalidTransactionTimeout
        | RDKafkaErrorCode::InvalidRecord
        | RDKafkaErrorCode::InvalidSessionTimeout => true,
        _ => false,
    }
}

pub fn describe_creation_error(error: KafkaError) -> Error {
    let cause = match error {
        // The error's own text also has the value, which may be a password.
        KafkaError::ClientConfig(_, description, ..) => description,
        other => other.to_string(),
    };
    Error::stop(
        format_args!("Kafka: cannot create a client: {cause}"),
        "correct the `properties.*` options",
    )
}

/// Runs a blocking call on a thread of its own. Unlike `spawn_blocking`, an abandoned call does not delay the exit.
pub async fn run_blocking<T: Send + 'static>(call: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(call()).is_ok());
    receiver.await.expect("a call to the Kafka client does not panic")
}
