//! The loop that reads every matching partition.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use jiff::Timestamp;
use rdkafka::Offset;

use super::change::{Decoded, ProducerId};
use super::client::{Client, Topology};
use super::discovery::Discovery;
use super::history::History;
use super::location::{Location, PartitionId};
use super::merge::{Choice, ReplayBarriers};
use super::partition::{Content, PartitionBuffer};
use super::processor::{MessageContext, Processor};
use super::rescan::BrokerHistory;
use super::start::{Watermarks, choose_first_offsets};
use super::state::{SavedPartition, SavedState};
use super::streams::{self, Outcome, Turn};
use super::topics::Topics;
use super::{KnownPartitions, Settings};
use crate::config::Startup;
use crate::model::{Error, Position, Result, TableName};
use crate::source::{ChangeWriter, Log};
use crate::status::Status;

const TICK_INTERVAL: Duration = Duration::from_millis(200);
/// A large state is saved less often than at each tick.
const STATE_BYTES_PER_SECOND: f64 = 256.0 * 1024.0;
const OFFSET_COMMIT_INTERVAL: Duration = Duration::from_secs(1);
/// How many messages of one topic are applied before the next topic has its turn.
const MESSAGES_PER_TURN: usize = 256;
/// The fetch queues are sized for the partitions at the start of a session, and for at least this many.
pub const MIN_PLANNED_PARTITIONS: usize = 32;
const MAX_GROWTH_FACTOR: usize = 4;

pub struct Stream {
    settings: Arc<Settings>,
    client: Arc<Client>,
    state: SavedState,
    known_partitions: KnownPartitions,
    initial_partitions: Vec<PartitionId>,
    max_partition_count: usize,
    topics: Topics,
    discovery: Discovery,
    history: BrokerHistory,
    /// What Doris may have beyond the saved state.
    loaded: Position,
    processor: Processor,
    status: Arc<Status>,
    is_any_leaderless: bool,
    saving: Saving,
    offsets_committed_at: Instant,
    committed: Position,
}

struct Saving {
    /// Counts the saves, and names the hold on the last one.
    count: u64,
    position: Position,
    due_at: Instant,
}

/// What `open` has found.
pub struct StreamStart {
    pub client: Client,
    pub state: SavedState,
    pub partitions: Vec<PartitionId>,
    pub loaded_positions: Vec<Position>,
    pub loaded: Position,
    pub status: Arc<Status>,
}

#[async_trait]
impl Log for Stream {
    async fn stream(mut self: Box<Self>, writer: &mut ChangeWriter) -> Result<!> {
        self.save_state(writer)?;
        for partition in std::mem::take(&mut self.initial_partitions) {
            self.open_partition(partition)?;
        }
        let mut tick_at = Instant::now();
        loop {
            self.client.check_events()?;
            if let Some(topology) = self.discovery.try_receive() {
                self.follow_topology(topology?)?;
            }
            let resume_at = self.read_topics(writer).await?;
            let now = Instant::now();
            if now >= tick_at {
                tick_at = now + TICK_INTERVAL;
                self.run_periodic_work(writer, now)?;
            }
            writer.flush().await?;
            let wake_at = resume_at.map_or(tick_at, |resume_at| resume_at.min(tick_at));
            if wake_at <= now {
                tokio::task::yield_now().await;
                continue;
            }
            tokio::select! {
                () = self.client.wait_for_activity() => {}
                () = tokio::time::sleep_until(wake_at.into()) => {}
                Some(topology) = self.discovery.receive() => self.follow_topology(topology?)?,
            }
        }
    }

    fn list_running_copies(&self) -> Vec<TableName> {
        self.state.streams.list_running_copies()
    }
}

impl Stream {
    pub fn new(settings: Arc<Settings>, known_partitions: KnownPartitions, start: StreamStart) -> Self {
        let client = Arc::new(start.client);
        Self {
            discovery: Discovery::new(client.clone(), settings.kafka.discovery_interval),
            client,
            max_partition_count: start.partitions.len().max(MIN_PLANNED_PARTITIONS) * MAX_GROWTH_FACTOR,
            history: BrokerHistory(settings.clone()),
            state: start.state,
            known_partitions,
            initial_partitions: start.partitions,
            topics: Topics::new(settings.clone(), ReplayBarriers::new(start.loaded_positions)),
            loaded: start.loaded,
            processor: Processor::new(settings.clone(), start.status.clone()),
            status: start.status,
            is_any_leaderless: false,
            saving: Saving {
                count: 0,
                position: Position::default(),
                due_at: Instant::now(),
            },
            offsets_committed_at: Instant::now(),
            committed: Position::default(),
            settings,
        }
    }

    /// The runtime waits for the stream to pass all that it has loaded, also in topics that are no longer read. A
    /// statement topic is opened only when the replay meets its connector, so this follows the replay.
    fn skip_unread_partitions(&mut self, writer: &mut ChangeWriter) -> Result<()> {
        for span in self.loaded.spans() {
            let is_read = self
                .topics
                .list_buffers()
                .any(|buffer| buffer.id.get_origin() == span.origin);
            if !is_read && !writer.position().contains(*span) {
                writer.commit(*span, 0)?;
            }
        }
        Ok(())
    }

    fn follow_topology(&mut self, topology: Topology) -> Result<()> {
        self.is_any_leaderless = topology.is_any_leaderless;
        let is_gone = |buffer: &&PartitionBuffer| topology.partitions.binary_search(&buffer.id).is_err();
        if let Some(buffer) = self.topics.list_buffers().find(is_gone) {
            return Err(Error::retry(format_args!("Kafka no longer lists {}", buffer.id)));
        }
        if topology.partitions.len() > self.max_partition_count {
            return Err(Error::retry(
                "reconnecting to divide the fetch buffers among more partitions",
            ));
        }
        if topology.partitions.len() == self.count_partitions() {
            return Ok(());
        }
        for partition in topology.partitions {
            if self.topics.list_buffers().any(|buffer| buffer.id == partition) {
                continue;
            }
            if self
                .state
                .partitions
                .get(&partition)
                .is_some_and(|saved| saved.next_offset > 0)
            {
                return Err(Error::retry(format_args!("Kafka lists {partition} again")));
            }
            tracing::info!("reading {partition}, which is new");
            self.open_partition(partition)?;
        }
        Ok(())
    }

    fn open_partition(&mut self, partition: PartitionId) -> Result<()> {
        self.known_partitions.insert(&partition);
        let progress = *self
            .state
            .partitions
            .entry(partition.clone())
            .or_insert(SavedPartition::new(0));
        self.topics
            .add_partition(PartitionBuffer::open(&self.client, partition, progress)?);
        Ok(())
    }

    fn count_partitions(&self) -> usize {
        self.topics.list_buffers().count()
    }

    /// Gives each topic a turn. Returns when to call this again if no message arrives.
    async fn read_topics(&mut self, writer: &mut ChangeWriter) -> Result<Option<Instant>> {
        let mut resume_at: Option<Instant> = None;
        let mut is_any_blocked = false;
        let mut has_progressed = false;
        for topic_index in 0..self.topics.count_topics() {
            let now = Instant::now();
            let mut choice = self.choose_partition(topic_index, now).await?;
            for _ in 0..MESSAGES_PER_TURN {
                let Choice::Take(index) = choice else { break };
                self.apply_message(topic_index, index, writer).await?;
                has_progressed = true;
                writer.pump().await?;
                choice = self.choose_partition(topic_index, now).await?;
            }
            is_any_blocked |= choice == Choice::WaitForOtherTopic;
            let topic_resume_at = match choice {
                Choice::Take(_) => Some(now),
                Choice::WaitUntil(due_at) => Some(due_at),
                Choice::WaitForMessages | Choice::WaitForOtherTopic => None,
            };
            resume_at = resume_at.into_iter().chain(topic_resume_at).min();
        }
        if !self.topics.barriers.is_empty() && self.topics.has_reached_barrier() {
            self.topics.barriers.pass();
            if self.topics.barriers.is_empty() {
                self.skip_unread_partitions(writer)?;
            }
            return Ok(Some(Instant::now()));
        }
        Ok(if is_any_blocked && has_progressed {
            Some(Instant::now())
        } else {
            resume_at
        })
    }

    /// Opens the topics that the chosen message must be ordered with.
    async fn choose_partition(&mut self, topic_index: usize, now: Instant) -> Result<Choice> {
        loop {
            let choice = self.topics.choose_partition(topic_index, &self.state, now)?;
            if let Some((id, name)) = self.topics.find_new_connector(topic_index) {
                Box::pin(self.add_connector(id, name)).await?;
                continue;
            }
            let Choice::Take(index) = choice else {
                return Ok(choice);
            };
            let message = self.topics.peek_message(topic_index, index);
            if matches!(&message.content, Content::Stamped(stamped) if self.state.find_turn(stamped) == Turn::AfterGap)
            {
                self.check_topic_is_drained(topic_index).await?;
                return Ok(choice);
            }
            // The earlier rows of a table that is new may be in a topic that has not been discovered yet.
            if !message.content.is_statement() || message.received_at <= self.discovery.get_refresh_time() {
                return Ok(choice);
            }
            let topology = self.discovery.refresh().await?;
            self.follow_topology(topology)?;
        }
    }

    /// A partition whose broker has stopped answering also seems to be at its end.
    async fn check_topic_is_drained(&mut self, topic_index: usize) -> Result<()> {
        let partitions = self.topics.list_drained_partitions(topic_index);
        let end_offsets = self.client.list_offsets(&partitions, Offset::End).await?;
        let polled_offsets = self.client.list_polled_offsets();
        for buffer in self.topics.list_buffers() {
            let read_offset = buffer
                .progress
                .next_offset
                .max(polled_offsets.get(&buffer.id).copied().unwrap_or(0));
            if end_offsets
                .get(&buffer.id)
                .is_some_and(|end_offset| *end_offset > read_offset)
            {
                return Err(Error::retry(format_args!(
                    "Kafka: {} has messages that have not been fetched",
                    buffer.id
                )));
            }
        }
        Ok(())
    }

    /// Starts to read a connector's statements. Those from before the pipeline's start only give definitions.
    async fn add_connector(&mut self, id: ProducerId, name: String) -> Result<()> {
        self.topics.add_connector(id, name.clone());
        if self
            .state
            .producers
            .get(&id)
            .is_some_and(|producer| producer.statement_topic.is_some())
        {
            return Ok(());
        }
        self.client.add_topic(&name);
        let topology = self.discovery.refresh().await?;
        let partitions = Vec::from_iter(
            topology
                .partitions
                .iter()
                .filter(|partition| *partition.topic == *name)
                .cloned(),
        );
        if partitions.is_empty() {
            tracing::warn!(
                "connector {name} has no schema change topic that this account can see, so renames, drops, partition \
                 changes and foreign keys go unnoticed"
            );
        }
        let startup = match &self.settings.pipeline.source.startup {
            Startup::Latest => {
                Startup::Timestamp(Timestamp::from_millisecond(self.state.started_at_ms).unwrap_or_default())
            }
            startup => startup.clone(),
        };
        let watermarks = Watermarks::fetch(&self.client, &partitions).await?;
        let first_offsets = choose_first_offsets(&self.client, &partitions, &watermarks, &startup).await?;
        self.state.producers.entry(id).or_default().statement_topic = Some(name);
        for (partition, first_offset) in first_offsets {
            let is_subscribed = self.topics.list_buffers().any(|buffer| buffer.id == partition);
            let saved = *self.state.partitions.entry(partition.clone()).or_insert(first_offset);
            let producer = self.state.producers.entry(id).or_default();
            let mut define = |message| {
                if let Decoded::Statement(statement) = message
                    && producer.record_statement(&statement)
                {
                    producer.define(&statement, &self.settings);
                }
                ControlFlow::Continue(())
            };
            self.history.scan(&partition, 0..saved.next_offset, &mut define).await?;
            if !is_subscribed {
                self.open_partition(partition)?;
            }
        }
        self.follow_topology(topology)
    }

    async fn apply_message(&mut self, topic_index: usize, index: usize, writer: &mut ChangeWriter) -> Result<()> {
        let (partition, message) = self.topics.take_message(topic_index, index);
        let location = Location {
            partition,
            offset: message.stamp.offset,
        };
        let mut commit_ms = 0;
        let rejected = match message.content {
            Content::Decoded(decoded) => {
                let context = MessageContext {
                    state: &mut self.state,
                    location,
                    history: &mut self.history,
                    writer,
                };
                return self.processor.process(decoded, context).await;
            }
            Content::Stamped(stamped) => {
                commit_ms = stamped.stamp.commit_ms;
                match streams::apply_message(&stamped, location, &mut self.state, &self.settings, writer)? {
                    Outcome::Applied => None,
                    Outcome::Repeated => {
                        self.status.repeated_changes.inc();
                        None
                    }
                    Outcome::Rejected(rejected) => Some(rejected),
                }
            }
            Content::Rejected(rejected) => Some(rejected),
            Content::Irrelevant => None,
        };
        if let Some(rejected) = rejected {
            if !self.settings.pipeline.sink.keeps_dead_letters() {
                return Err(rejected.into_error(location));
            }
            // A letter is durable before any position that holds it.
            if !self.loaded.contains(location.build_row_span()) {
                writer.write_dead_letter(&rejected.into_dead_letter(location));
            }
        }
        writer.commit(location.build_row_span(), commit_ms)
    }

    fn run_periodic_work(&mut self, writer: &mut ChangeWriter, now: Instant) -> Result<()> {
        if self.topics.barriers.is_empty() {
            self.pass_transaction_markers(writer)?;
        }
        if now >= self.saving.due_at && *writer.position() != self.saving.position {
            self.client.check_events()?;
            self.save_state(writer)?;
        }
        if !self.is_any_leaderless && self.topics.list_buffers().all(PartitionBuffer::is_drained) {
            writer.heartbeat();
        }
        if now >= self.offsets_committed_at + OFFSET_COMMIT_INTERVAL {
            self.commit_offsets(writer, now);
        }
        Ok(())
    }

    /// A transactional producer's markers take offsets. Left unread, their expiry would look like lost messages.
    fn pass_transaction_markers(&mut self, writer: &mut ChangeWriter) -> Result<()> {
        let polled_offsets = self.client.list_polled_offsets();
        for buffer in self.topics.list_buffers_mut().filter(|buffer| buffer.is_drained()) {
            if let Some(&offset) = polled_offsets
                .get(&buffer.id)
                .filter(|offset| **offset > buffer.progress.next_offset)
            {
                buffer.progress.next_offset = offset;
                writer.commit(buffer.id.build_span_before(offset), 0)?;
            }
        }
        Ok(())
    }

    /// The state changes with each message and is too large to save that often. So each save also holds the position
    /// from which the source is resumed, until the next save.
    fn save_state(&mut self, writer: &mut ChangeWriter) -> Result<()> {
        self.state.skipped_tables.extend(self.topics.take_skipped_tables());
        for buffer in self.topics.list_buffers() {
            self.state.partitions.insert(buffer.id.clone(), buffer.progress);
        }
        let bytes = self.state.encode();
        let pause = Duration::from_secs_f64(bytes.len() as f64 / STATE_BYTES_PER_SECOND);
        writer.set_state(bytes);
        writer.publish()?;
        let previous_count = self.saving.count;
        self.saving = Saving {
            count: previous_count + 1,
            position: writer.position().clone(),
            due_at: Instant::now() + pause,
        };
        writer.prepare(&self.saving.count.to_le_bytes())?;
        writer.rollback_prepared(&previous_count.to_le_bytes());
        writer.publish()
    }

    fn commit_offsets(&mut self, writer: &ChangeWriter, now: Instant) {
        let acknowledged = writer.acknowledged().borrow().clone();
        // A failed commit is not reported, so an unchanged position is sent again from time to time.
        let is_recent = now < self.offsets_committed_at + 10 * OFFSET_COMMIT_INTERVAL;
        if acknowledged == self.committed && is_recent {
            return;
        }
        let offsets = self
            .topics
            .list_buffers()
            .map(|buffer| (&buffer.id, buffer.id.get_next_offset(&acknowledged)));
        self.client.publish_offsets(offsets);
        self.committed = acknowledged;
        self.offsets_committed_at = now;
    }
}
