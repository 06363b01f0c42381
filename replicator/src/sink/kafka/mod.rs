//! Apache Kafka as a [`Sink`], with the messages of Flink CDC's Kafka sink.
//!
//! A load is one Kafka transaction, and its label is in its messages. So whether a load in doubt has committed can be
//! read from the topic, once its producer has been fenced.

mod catch_up;
mod format;
mod index;
mod label;
mod lookup;
mod oversized;
mod producer;
mod settings;
mod stream;
mod stream_writer;
#[cfg(test)]
mod tests;
mod topics;
mod transaction;
mod worker;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

pub use self::index::INDEX_DIRECTORY;
use self::index::Index;
use self::label::Label;
use self::oversized::{OversizedRow, describe_oversized_message};
use self::producer::OversizedMessage;
use self::settings::Settings;
use self::stream::{Continuity, StreamState};
use self::topics::TopicClient;
use self::transaction::Write;
use self::worker::{ConnectionNumber, WorkerHandle, WriteFailure};
use super::changelog::{Changelog, CheckPermission, Control, StreamDescription, StreamName, TableId, list_entries};
use super::{Delivery, DorisTable, KeyLookup, Load, Outcome, RecordLabel, Sink, SinkTarget};
use crate::blocking::run_blocking;
use crate::config::{self, Pipeline};
use crate::kafka::protocol::StreamId;
use crate::model::{Error, Result, Rows, TableName};
use crate::state::Store;
use crate::status::{RetryState, Status};

/// A longer wait for the brokers shows in the health.
const SLOW_REQUEST_AGE: Duration = Duration::from_secs(3);

pub struct KafkaSink {
    settings: Arc<Settings>,
    index: Index,
    worker: WorkerHandle,
    /// The streams that have been described, which are all that a load can name.
    stream_names: Mutex<HashMap<StreamId, Arc<StreamName>>>,
    store: Arc<Store>,
    status: Arc<Status>,
}

impl KafkaSink {
    /// `pipeline` must have a Kafka sink.
    pub async fn open(
        pipeline: Arc<Pipeline>,
        state_directory: &Path,
        store: Arc<Store>,
        status: Arc<Status>,
    ) -> Result<Self> {
        let settings = Arc::new(Settings::new(pipeline, store.get_pipeline_id()));
        let state_directory = state_directory.to_owned();
        let index = run_blocking(move || Index::open(&state_directory)).await?;
        Ok(Self {
            worker: WorkerHandle::spawn(settings.clone(), index.clone()),
            settings,
            index,
            stream_names: Mutex::default(),
            store,
            status,
        })
    }

    fn choose_topic(&self, table: &DorisTable) -> String {
        TableId::new(&self.settings.pipeline, table).choose_topic(self.settings.get_sink())
    }

    fn track_retries(&self, table: impl std::fmt::Display) -> RetryState {
        self.status.track_retries(format!("writing {table} to Kafka"))
    }

    /// Returns once no write is in doubt, and the index holds all that `topic` does.
    async fn open_topic(&self, topic: &str, retry_state: &mut RetryState) -> Result<ConnectionNumber> {
        loop {
            match report_if_slow(self.worker.open_topic(topic), retry_state).await {
                Ok(connection) => return Ok(connection),
                Err(error) => retry_state.wait(error).await?,
            }
        }
    }

    /// Like [`open_topic`](Self::open_topic), but a topic that is open does not wait for other tables' writes.
    async fn ensure_open_topic(&self, topic: &str, retry_state: &mut RetryState) -> Result<ConnectionNumber> {
        match self.worker.find_connection(topic) {
            Some(connection) => Ok(connection),
            None => self.open_topic(topic, retry_state).await,
        }
    }

    async fn read_index<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Index) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let index = self.index.clone();
        run_blocking(move || read(&index)).await
    }

    async fn fetch_stream(&self, id: StreamId) -> Result<Option<StreamState>> {
        self.read_index(move |index| index.get_stream(id)).await
    }

    async fn list_streams(&self, topic: &str) -> Result<Vec<StreamState>> {
        let topic = topic.to_owned();
        self.read_index(move |index| index.list_streams(&topic)).await
    }

    /// `topic` must have been opened since the attempt with `label` ended.
    async fn is_committed(&self, topic: &str, label: Label) -> Result<bool> {
        let streams = self.list_streams(topic).await?;
        Ok(streams.iter().any(|stream| stream.last_label == Some(label)))
    }

    fn list_stream_names(&self, body: &[u8]) -> Vec<Arc<StreamName>> {
        let mut ids = BTreeSet::new();
        ids.extend(list_entries(body).map(|entry| entry.stream));
        let names = self.stream_names.lock();
        ids.iter().map(|id| names[id].clone()).collect()
    }

    /// Returns `body` without the entry of `message`, which becomes a dead letter. Without a file for those it is a stop.
    async fn set_aside(&self, topic: &str, body: &[u8], message: OversizedMessage) -> Result<Bytes> {
        let entry = list_entries(body).nth(message.entry_index);
        let entry = entry.expect("each message of a load stands for an entry");
        let stream = self.fetch_stream(entry.stream).await?;
        let row = OversizedRow {
            topic,
            stream: &stream.ok_or_else(|| describe_lost_stream(topic))?,
            entry,
            message,
        };
        if !self.settings.pipeline.sink.keeps_dead_letters() || !row.can_be_set_aside() {
            return Err(row.build_error());
        }
        tracing::warn!("a row that is too large for topic {topic} was set aside in the dead-letter file");
        self.store.stage_dead_letter(row.build_dead_letter());
        self.status.dead_letters.inc();
        let mut other_entries = Vec::with_capacity(body.len());
        for (_, entry) in list_entries(body)
            .enumerate()
            .filter(|(index, _)| *index != message.entry_index)
        {
            other_entries.extend_from_slice(entry.bytes);
        }
        Ok(other_entries.into())
    }

    /// One attempt at a write that is no load. The stream's state says afterwards whether it has committed.
    async fn attempt_write(
        &self,
        topic: &str,
        write: Write,
        check_permission: &CheckPermission<'_>,
        retry_state: &mut RetryState,
    ) -> Result<()> {
        let connection = self.ensure_open_topic(topic, retry_state).await?;
        check_permission()?;
        match report_if_slow(self.worker.write(connection, write), retry_state).await {
            Ok(()) => Ok(()),
            Err(WriteFailure::StreamLost) => Err(describe_lost_stream(topic)),
            Err(WriteFailure::Oversized(message)) => Err(describe_oversized_message(topic, message)),
            Err(WriteFailure::Other(error)) => {
                retry_state.wait(error).await?;
                self.open_topic(topic, retry_state).await.map(drop)
            }
        }
    }
}

#[async_trait]
impl Sink for KafkaSink {
    async fn deliver(&self, load: &Load, record_label: &RecordLabel<'_>) -> Result<Delivery> {
        let topic = self.choose_topic(&load.table);
        let streams = self.list_stream_names(&load.body);
        let mut retry_state = self.track_retries(&load.table);
        let mut body = load.body.clone();
        loop {
            let connection = self.ensure_open_topic(&topic, &mut retry_state).await?;
            let attempt_number = self.store.count_load_attempts(&load.table) + 1;
            let label = Label::generate(self.settings.pipeline_id, attempt_number);
            record_label(label.to_string()).await?;
            let write = Write::Load {
                body: body.clone(),
                label,
                streams: streams.clone(),
            };
            match report_if_slow(self.worker.write(connection, write), &mut retry_state).await {
                Ok(()) => return Ok(Delivery::default()),
                Err(WriteFailure::StreamLost) => return Err(describe_lost_stream(&topic)),
                Err(WriteFailure::Oversized(message)) => body = self.set_aside(&topic, &body, message).await?,
                Err(WriteFailure::Other(error)) => {
                    retry_state.wait(error).await?;
                    self.open_topic(&topic, &mut retry_state).await?;
                    if self.is_committed(&topic, label).await? {
                        return Ok(Delivery::default());
                    }
                }
            }
            self.status.load_retries.inc();
        }
    }

    async fn resolve_label(&self, table: &DorisTable, label: &str) -> Result<Outcome> {
        let topic = self.choose_topic(table);
        self.open_topic(&topic, &mut self.track_retries(table)).await?;
        match Label::parse(label) {
            Some(label) if self.is_committed(&topic, label).await? => Ok(Outcome::Visible),
            _ => Ok(Outcome::NotVisible),
        }
    }

    async fn fetch_keys(&self, lookup: KeyLookup) -> Result<Rows> {
        let KeyLookup::Stream(lookup) = lookup else {
            unreachable!("a changelog is asked only about its streams");
        };
        self.read_index(move |index| lookup::find_rows(index, &lookup)).await
    }

    fn get_target(&self) -> SinkTarget<'_> {
        SinkTarget::Changelog(self)
    }
}

#[async_trait(?Send)]
impl Changelog for KafkaSink {
    async fn describe_stream(&self, name: &StreamName) -> Result<Option<StreamDescription>> {
        self.stream_names.lock().insert(name.id, Arc::new(name.clone()));
        self.open_topic(&name.topic, &mut self.track_retries(&name.table))
            .await?;
        Ok(self.fetch_stream(name.id).await?.and_then(StreamState::describe))
    }

    async fn list_source_tables(&self, topic: &str) -> Result<Vec<TableName>> {
        let streams = self.list_streams(topic).await?.into_iter();
        Ok(streams.map(|stream| stream.schema.origin.source_table).collect())
    }

    async fn publish(
        &self,
        name: &StreamName,
        record: Control,
        check_permission: &CheckPermission<'_>,
    ) -> Result<StreamDescription> {
        let get_position = |stream: &StreamState| (stream.epoch, stream.sequence, stream.continuity);
        let position_before = self.fetch_stream(name.id).await?.as_ref().map(get_position);
        let write = Write::Control(Arc::new(name.clone()), record);
        let mut retry_state = self.track_retries(&name.table);
        loop {
            self.attempt_write(&name.topic, write.clone(), check_permission, &mut retry_state)
                .await?;
            let stream = self.fetch_stream(name.id).await?;
            if stream.as_ref().map(get_position) != position_before {
                return describe_intact_stream(name, stream);
            }
        }
    }

    async fn finish_purge(&self, name: &StreamName, check_permission: &CheckPermission<'_>) -> Result<()> {
        let is_purging = |stream: StreamState| stream.is_purging && stream.continuity == Continuity::Intact;
        let write = Write::Page(Arc::new(name.clone()));
        let mut retry_state = self.track_retries(&name.table);
        while self.fetch_stream(name.id).await?.is_some_and(is_purging) {
            self.attempt_write(&name.topic, write.clone(), check_permission, &mut retry_state)
                .await?;
        }
        Ok(())
    }

    async fn resend_page(
        &self,
        name: &StreamName,
        check_permission: &CheckPermission<'_>,
    ) -> Result<StreamDescription> {
        let write = Write::Page(Arc::new(name.clone()));
        let mut retry_state = self.track_retries(&name.table);
        self.attempt_write(&name.topic, write, check_permission, &mut retry_state)
            .await?;
        describe_intact_stream(name, self.fetch_stream(name.id).await?)
    }
}

/// The names of the topics that the brokers have. It makes one attempt.
pub async fn list_topics(sink: &config::KafkaSink) -> Result<BTreeSet<String>> {
    let sink = sink.clone();
    let group_id = sink.transactional_id.clone().unwrap_or_else(|| "cdcbench".into());
    let topics = crate::kafka::run_blocking(move || TopicClient::new(&sink, &group_id)?.list_topics()).await?;
    Ok(topics.into_keys().collect())
}

async fn report_if_slow<T>(request: impl Future<Output = T>, retry_state: &mut RetryState) -> T {
    let mut request = std::pin::pin!(request);
    if let Ok(reply) = tokio::time::timeout(SLOW_REQUEST_AGE, &mut request).await {
        return reply;
    }
    if retry_state.failures() == 0 {
        retry_state.note("waiting for the brokers");
    }
    request.await
}

fn describe_intact_stream(name: &StreamName, stream: Option<StreamState>) -> Result<StreamDescription> {
    let description = stream.and_then(StreamState::describe);
    description
        .filter(|stream| stream.is_intact)
        .ok_or_else(|| describe_lost_stream(&name.topic))
}

/// Ends the session. The next one compares each table with its stream.
fn describe_lost_stream(topic: &str) -> Error {
    Error::retry(format_args!(
        "topic {topic} no longer has the messages that it was sent"
    ))
}
