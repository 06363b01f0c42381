//! The lock that keeps a second instance out: being the only instance in the consumer group `GROUP-lock`.
//!
//! The member reads nothing. A commit succeeds only for a member that the coordinator has not evicted, and restarts
//! its session timeout, so a commit renews the lock.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::types::RDKafkaRespErr;
use rdkafka::{ClientContext, Offset, TopicPartitionList};
use xxhash_rust::xxh3::xxh3_64;

use super::Settings;
use super::client::{SharedConsumer, build_list};
use super::location::PartitionId;
use crate::kafka::{ErrorLog, REQUEST_TIMEOUT, build_config, describe_creation_error};
use crate::model::{Error, Result};
use crate::source::{ConnectionId, LockConnection, LockKey};

const CLIENT_ID_PREFIX: &str = "cdcbench-lock-";
const JOIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Allows for the time between the coordinator's last answer and this process's clock reading.
const RENEWAL_MARGIN: Duration = Duration::from_secs(1);
/// What a commit gets while the group rebalances. None of them means that the member was evicted.
const REBALANCE_ERRORS: [RDKafkaErrorCode; 3] = [
    RDKafkaErrorCode::RebalanceInProgress,
    RDKafkaErrorCode::IllegalGeneration,
    RDKafkaErrorCode::AssignmentLost,
];

#[derive(Default)]
struct Context {
    errors: ErrorLog,
    has_joined: AtomicBool,
}

impl ClientContext for Context {
    fn log(&self, level: rdkafka::config::RDKafkaLogLevel, facility: &str, message: &str) {
        self.errors.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.errors.error(error, reason);
    }
}

impl ConsumerContext for Context {
    /// Takes none of the partitions that the group assigns.
    fn rebalance(&self, consumer: &BaseConsumer<Self>, event: RDKafkaRespErr, _: &mut TopicPartitionList) {
        let is_assignment = event == RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        self.has_joined.fetch_or(is_assignment, Ordering::SeqCst);
        _ = if is_assignment {
            consumer.assign(&TopicPartitionList::new())
        } else {
            consumer.unassign()
        };
    }
}

pub struct GroupLock {
    settings: Arc<Settings>,
    session_timeout: Duration,
    /// `None` for a connection that only looks for holders.
    candidacy: Option<Candidacy>,
    consumer: SharedConsumer<Context>,
    renewed_at: Option<Instant>,
    /// The member that made the last attempt fail.
    blocker: Option<ConnectionId>,
}

/// What it takes to join.
pub struct Candidacy {
    /// A member replaces the one with the same id at once, so a restart does not wait for the session timeout.
    pub instance_id: String,
    /// A member must subscribe to a topic that exists.
    pub partition: PartitionId,
}

struct Member {
    id: String,
    client_id: String,
    host: String,
}

impl GroupLock {
    pub fn new(settings: Arc<Settings>, session_timeout: Duration, candidacy: Option<Candidacy>) -> Result<Self> {
        Ok(Self {
            consumer: create_consumer(&settings, &[])?,
            settings,
            session_timeout,
            candidacy,
            renewed_at: None,
            blocker: None,
        })
    }

    fn get_candidacy(&self) -> Result<&Candidacy> {
        let missing = || {
            Error::stop(
                "this connection cannot take the lock",
                "start the replicator with `replicate`",
            )
        };
        self.candidacy.as_ref().ok_or_else(missing)
    }

    /// Leaves out any other consumer that has joined the group, since it writes nothing to Doris.
    async fn list_members(&self) -> Result<Vec<Member>> {
        let group = format_group_name(&self.settings);
        let request = move |consumer: &BaseConsumer<Context>| {
            let groups = consumer.fetch_group_list(Some(&group), REQUEST_TIMEOUT)?;
            let members = groups.groups().iter().flat_map(|group| group.members());
            let instances = members.filter(|member| member.client_id().starts_with(CLIENT_ID_PREFIX));
            Ok(Vec::from_iter(instances.map(|member| Member {
                id: member.id().to_owned(),
                client_id: member.client_id().to_owned(),
                host: member.client_host().to_owned(),
            })))
        };
        let members = self.consumer.run_blocking(request).await;
        members.map_err(|error| self.describe_failure("describe", &error))
    }

    /// Also fails if `must_be_member` and the group does not list this instance.
    async fn find_other_member(&self, must_be_member: bool) -> Result<Option<Member>> {
        let instance_id = &self.get_candidacy()?.instance_id;
        let members = self.list_members().await?.into_iter();
        let (own, others): (Vec<_>, Vec<_>) = members.partition(|member| member.id.starts_with(instance_id));
        if must_be_member && own.is_empty() {
            let group = format_group_name(&self.settings);
            return Err(Error::retry(format_args!(
                "Kafka: the group {group} does not list this member"
            )));
        }
        Ok(others.into_iter().next())
    }

    async fn join(&mut self, key: LockKey) -> Result<()> {
        let candidacy = self.get_candidacy()?;
        let topic = candidacy.partition.topic.clone();
        let properties = [
            ("client.id", &*format_client_id(key)),
            ("group.instance.id", &candidacy.instance_id),
            ("session.timeout.ms", &self.session_timeout.as_millis().to_string()),
            ("heartbeat.interval.ms", "500"),
            ("partition.assignment.strategy", "range"),
        ];
        self.consumer = create_consumer(&self.settings, &properties)?;
        self.consumer
            .subscribe(&[&topic])
            .map_err(|error| self.describe_failure("join", &error))?;
        while !self.consumer.context().has_joined.load(Ordering::SeqCst) {
            self.serve_events()?;
            tokio::time::sleep(JOIN_POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn serve_events(&self) -> Result<()> {
        for _ in 0..8 {
            if let Some(Err(error)) = self.consumer.poll(Duration::ZERO) {
                let failure = self.describe_failure("stay in", &error);
                if !failure.is_retry() || matches!(error, KafkaError::MessageConsumptionFatal(_)) {
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// Retries through a rebalance. The caller has a timeout.
    async fn renew(&mut self, renewed_at: Instant) -> Result<()> {
        let partition = self.get_candidacy()?.partition.clone();
        loop {
            self.serve_events()?;
            let sent_at = Instant::now();
            let list = build_list([(&partition, Offset::Offset(0))].into_iter());
            let commit = move |consumer: &BaseConsumer<Context>| consumer.commit(&list?, CommitMode::Sync);
            let outcome = self.consumer.run_blocking(commit).await;
            // After an eviction librdkafka joins again by itself, and another instance may have run in between.
            if renewed_at.elapsed() + RENEWAL_MARGIN >= self.session_timeout {
                return Err(Error::retry("Kafka: the session of the lock's group has timed out"));
            }
            match outcome {
                Ok(()) => {
                    self.renewed_at = Some(sent_at);
                    return Ok(());
                }
                Err(KafkaError::ConsumerCommit(code)) if REBALANCE_ERRORS.contains(&code) => {
                    tokio::time::sleep(JOIN_POLL_INTERVAL).await;
                }
                Err(error) => return Err(self.describe_failure("commit to", &error)),
            }
        }
    }

    fn describe_failure(&self, verb: &str, error: &KafkaError) -> Error {
        let action = format!("{verb} the group {}", format_group_name(&self.settings));
        self.consumer.context().errors.classify(&action, error)
    }
}

#[async_trait]
impl LockConnection for GroupLock {
    async fn fetch_id(&mut self) -> Result<ConnectionId> {
        if let Some(renewed_at) = self.renewed_at {
            self.renew(renewed_at).await?;
        }
        Ok(ConnectionId(xxh3_64(self.get_candidacy()?.instance_id.as_bytes())))
    }

    /// One membership stands for all keys.
    async fn try_lock(&mut self, key: LockKey) -> Result<bool> {
        if self.renewed_at.is_some() {
            return Ok(true);
        }
        let mut other_member = self.find_other_member(false).await?;
        if other_member.is_none() {
            let joined_at = Instant::now();
            self.join(key).await?;
            other_member = self.find_other_member(true).await?;
            match other_member {
                None => self.renewed_at = Some(joined_at),
                Some(_) => self.consumer.unsubscribe(),
            }
        }
        let blocker = other_member.as_ref().map(Member::get_connection_id);
        if let Some(member) = other_member.filter(|_| blocker != self.blocker) {
            let group = format_group_name(&self.settings);
            tracing::warn!("waiting for the member at {} to leave the group {group}", member.host);
        }
        self.blocker = blocker;
        Ok(blocker.is_none())
    }

    async fn find_holder(&mut self, key: LockKey) -> Result<Option<ConnectionId>> {
        if self.blocker.is_some() {
            return Ok(self.blocker);
        }
        let members = self.list_members().await?;
        let holder = members.iter().find(|member| member.client_id == format_client_id(key));
        Ok(holder.map(Member::get_connection_id))
    }

    /// An earlier connection of this process is the same static member, and never blocks.
    async fn terminate(&mut self, _id: ConnectionId) -> Result<()> {
        Ok(())
    }
}

impl Member {
    fn get_connection_id(&self) -> ConnectionId {
        ConnectionId(xxh3_64(self.id.as_bytes()))
    }
}

/// Equal only for processes that the state directory's own file lock keeps from running together.
pub fn derive_instance_id(state_directory: &Path) -> String {
    static PROCESS_ID: LazyLock<String> = LazyLock::new(|| uuid::Uuid::new_v4().to_string());
    let identify_directory = || {
        use std::os::unix::fs::MetadataExt;
        let boot_id = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let metadata = state_directory.metadata().ok()?;
        Some(format!("{boot_id} {} {}", metadata.dev(), metadata.ino()))
    };
    let identity = identify_directory().unwrap_or_else(|| PROCESS_ID.clone());
    format!("cdcbench-{:016x}", xxh3_64(identity.as_bytes()))
}

fn format_group_name(settings: &Settings) -> String {
    format!("{}-lock", settings.kafka.group_id)
}

fn format_client_id(key: LockKey) -> String {
    format!("{CLIENT_ID_PREFIX}{:016x}", key.0)
}

fn create_consumer(settings: &Settings, properties: &[(&str, &str)]) -> Result<SharedConsumer<Context>> {
    let mut config = build_config(&settings.kafka.client, &[]);
    config.set("group.id", format_group_name(settings));
    config.set("enable.auto.commit", "false");
    for (name, value) in properties {
        config.set(*name, *value);
    }
    let consumer = config
        .create_with_context(Context::default())
        .map_err(describe_creation_error)?;
    Ok(SharedConsumer::new(consumer))
}
