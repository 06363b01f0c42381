//! The open partitions, and which of them goes next.
//!
//! Row topics are independent of each other. But a connector's statements must come between its rows as they did in
//! the log, so rows wait for an earlier statement, and a statement waits for earlier rows.

use std::sync::Arc;
use std::time::Instant;

use super::Settings;
use super::change::{LogPosition, ProducerId};
use super::format::Decoder;
use super::location::PartitionId;
use super::merge::{Choice, Head, ReplayBarriers, choose_partition};
use super::partition::{BufferedMessage, Content, PartitionBuffer};
use super::state::SavedState;
use super::streams::Turn;
use crate::model::{Result, TableName};

pub struct Topics {
    settings: Arc<Settings>,
    topics: Vec<Topic>,
    /// The connectors whose statement topic has been looked for, with its index if it is open.
    connectors: Vec<Connector>,
    pub barriers: ReplayBarriers,
}

struct Topic {
    name: Arc<str>,
    decoder: Decoder,
    partitions: Vec<PartitionBuffer>,
}

struct Connector {
    id: ProducerId,
    name: String,
    topic_index: Option<usize>,
}

impl Topics {
    pub fn new(settings: Arc<Settings>, barriers: ReplayBarriers) -> Self {
        Self {
            settings,
            topics: Vec::new(),
            connectors: Vec::new(),
            barriers,
        }
    }

    pub fn count_topics(&self) -> usize {
        self.topics.len()
    }

    pub fn list_buffers(&self) -> impl Iterator<Item = &PartitionBuffer> {
        self.topics.iter().flat_map(|topic| &topic.partitions)
    }

    pub fn list_buffers_mut(&mut self) -> impl Iterator<Item = &mut PartitionBuffer> {
        self.topics.iter_mut().flat_map(|topic| &mut topic.partitions)
    }

    pub fn add_partition(&mut self, buffer: PartitionBuffer) {
        let index = self.find_topic(&buffer.id.topic).unwrap_or_else(|| {
            self.topics.push(Topic {
                name: buffer.id.topic.clone(),
                decoder: Decoder::new(self.settings.clone()),
                partitions: Vec::new(),
            });
            self.topics.len() - 1
        });
        let connectors = self
            .connectors
            .iter_mut()
            .filter(|connector| *connector.name == *buffer.id.topic);
        connectors.for_each(|connector| connector.topic_index = Some(index));
        self.topics[index].partitions.push(buffer);
    }

    /// A connector that the topic's messages name, and that has not been added.
    pub fn find_new_connector(&self, topic_index: usize) -> Option<(ProducerId, String)> {
        let mut named = self.topics[topic_index].decoder.list_connectors().iter();
        named
            .find(|(id, _)| self.connectors.iter().all(|known| known.id != *id))
            .cloned()
    }

    pub fn add_connector(&mut self, id: ProducerId, name: String) {
        let topic_index = self.find_topic(&name);
        self.connectors.push(Connector { id, name, topic_index });
    }

    pub fn take_skipped_tables(&mut self) -> impl Iterator<Item = TableName> {
        self.topics
            .iter_mut()
            .flat_map(|topic| topic.decoder.take_skipped_tables())
    }

    pub fn has_reached_barrier(&self) -> bool {
        self.list_buffers()
            .all(|buffer| buffer.has_reached(self.barriers.get_limit(&buffer.id)))
    }

    pub fn choose_partition(&mut self, topic_index: usize, state: &SavedState, now: Instant) -> Result<Choice> {
        let topic = &mut self.topics[topic_index];
        topic.fill(now)?;
        let choice = choose_partition(
            topic
                .partitions
                .iter()
                .map(|buffer| get_head(buffer, &self.barriers, state)),
            now,
        );
        let Choice::Take(index) = choice else {
            return Ok(choice);
        };
        let buffer = &topic.partitions[index];
        let content = &buffer.peek_message().expect("the head is a message").content;
        if let Content::Stamped(message) = content {
            return Ok(match get_head(buffer, &self.barriers, state) {
                // Even if every partition has a later message, the missing one may be in a partition that is new.
                Head::Message { due_at, .. } if now < due_at && state.find_turn(message) == Turn::AfterGap => {
                    Choice::WaitUntil(due_at)
                }
                _ => choice,
            });
        }
        let position = content
            .get_provenance()
            .and_then(|provenance| provenance.get_position());
        let (Some(&position), Head::Message { due_at, .. }) = (position, get_head(buffer, &self.barriers, state))
        else {
            return Ok(choice);
        };
        let precedence = if content.is_statement() {
            self.compare_with_rows(topic_index, &position, state, now)?
        } else {
            self.compare_with_statements(topic_index, &position, state, now)?
        };
        Ok(match precedence {
            Precedence::Blocked => Choice::WaitForOtherTopic,
            Precedence::Presumed if now < due_at => Choice::WaitUntil(due_at),
            Precedence::Presumed | Precedence::Certain => choice,
        })
    }

    /// The partitions of a topic that have no buffered message.
    pub fn list_drained_partitions(&self, topic_index: usize) -> Vec<PartitionId> {
        let drained = self.topics[topic_index]
            .partitions
            .iter()
            .filter(|buffer| buffer.is_drained());
        drained.map(|buffer| buffer.id.clone()).collect()
    }

    pub fn peek_message(&self, topic_index: usize, index: usize) -> &BufferedMessage {
        let buffer = &self.topics[topic_index].partitions[index];
        buffer.peek_message().expect("the head is a message")
    }

    pub fn take_message(&mut self, topic_index: usize, index: usize) -> (&PartitionId, BufferedMessage) {
        let buffer = &mut self.topics[topic_index].partitions[index];
        let message = buffer.take_message();
        (&buffer.id, message)
    }

    fn find_topic(&self, name: &str) -> Option<usize> {
        self.topics.iter().position(|topic| *topic.name == *name)
    }

    fn compare_with_rows(
        &mut self,
        topic_index: usize,
        statement: &LogPosition,
        state: &SavedState,
        now: Instant,
    ) -> Result<Precedence> {
        if statement.is_snapshot {
            return Ok(Precedence::Certain);
        }
        for (_, topic) in self
            .topics
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| *index != topic_index)
        {
            topic.fill(now)?;
            let precedes = |other: &LogPosition| other.get_rank() < statement.get_rank();
            if topic.may_have_earlier_message(statement.producer, precedes, &self.barriers, state) {
                return Ok(Precedence::Blocked);
            }
        }
        Ok(Precedence::Presumed)
    }

    fn compare_with_statements(
        &mut self,
        topic_index: usize,
        row: &LogPosition,
        state: &SavedState,
        now: Instant,
    ) -> Result<Precedence> {
        let connector = self.connectors.iter().find(|connector| connector.id == row.producer);
        let Some(index) = connector
            .and_then(|connector| connector.topic_index)
            .filter(|index| *index != topic_index)
        else {
            return Ok(Precedence::Certain);
        };
        let topic = &mut self.topics[index];
        topic.fill(now)?;
        let precedes = |other: &LogPosition| other.get_rank() <= row.get_rank();
        Ok(
            if topic.may_have_earlier_message(row.producer, precedes, &self.barriers, state) {
                Precedence::Blocked
            } else {
                Precedence::Presumed
            },
        )
    }
}

/// Whether a message comes before those of the other topics that it is ordered with.
enum Precedence {
    Certain,
    /// Unless an earlier message is still on its way to a partition that is at its end.
    Presumed,
    Blocked,
}

impl Topic {
    fn fill(&mut self, now: Instant) -> Result<()> {
        self.partitions
            .iter_mut()
            .try_for_each(|buffer| buffer.fill(&mut self.decoder, now))
    }

    fn may_have_earlier_message(
        &self,
        producer: ProducerId,
        precedes: impl Fn(&LogPosition) -> bool,
        barriers: &ReplayBarriers,
        state: &SavedState,
    ) -> bool {
        self.partitions
            .iter()
            .any(|buffer| match get_head(buffer, barriers, state) {
                Head::AtEnd => false,
                // A message with no rank is taken at once, and hides the one behind it until then.
                Head::Fetching | Head::Message { rank: None, .. } => true,
                Head::Message { .. } => {
                    let provenance = buffer
                        .peek_message()
                        .and_then(|message| message.content.get_provenance());
                    let position = provenance.and_then(|provenance| provenance.get_position());
                    position.is_some_and(|position| position.producer == producer && precedes(position))
                }
            })
    }
}

fn get_head(buffer: &PartitionBuffer, barriers: &ReplayBarriers, state: &SavedState) -> Head {
    buffer.get_head(barriers.get_limit(&buffer.id), state)
}
