//! Kafka as a source: change events that Debezium or Canal has written to topics.
//!
//! [`client`] fetches messages, [`format`] decodes them, [`merge`] interleaves a topic's partitions, [`order`] drops
//! what would take a row back, [`evolution`] and [`statements`] follow schema changes, and [`completeness`] finds the
//! changes that have no messages. [`streams`] takes the place of all these for the replicator's own messages.
//! Only [`client`] and [`lock`] call the brokers.

mod change;
mod client;
mod completeness;
mod conflict;
mod discovery;
mod evolution;
mod fill_check;
mod format;
mod history;
mod location;
mod lock;
mod merge;
mod order;
mod partition;
mod processor;
mod rejected;
mod rescan;
mod resync;
mod start;
mod state;
mod statements;
mod stream;
mod streams;
#[cfg(test)]
mod tests;
mod topics;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;

use self::client::Client;
use self::conflict::{Conflict, RESYNC_REMEDY, UnloggedChange};
use self::location::{Location, PartitionId, convert_to_next_offset};
use self::lock::{Candidacy, GroupLock, derive_instance_id};
use self::start::Watermarks;
use self::state::SavedState;
use self::stream::{MIN_PLANNED_PARTITIONS, Stream, StreamStart};
use super::{
    Bound, Chunk, Finding, Inspection, Limit, LockConnection, OpenRequest, Opened, Selection, Source, Takeover,
};
use crate::config::{KafkaSource, Pipeline, Startup};
use crate::model::{Checkpoint, Error, MessageLocation, Origin, Position, Result, Span, TableName, TableSchema};

/// The most partitions that a position's description lists.
const MAX_DESCRIBED_PARTITIONS: usize = 12;
/// A broker that has just started can list fewer topics than the cluster has.
const METADATA_PROPAGATION_DELAY: Duration = Duration::from_secs(2);

pub struct Kafka {
    settings: Arc<Settings>,
    /// Set for an instance that replicates, and so takes the lock.
    state_directory: Option<PathBuf>,
    known_partitions: KnownPartitions,
}

struct Settings {
    pipeline: Pipeline,
    /// The options of `pipeline`'s source.
    kafka: KafkaSource,
}

impl Settings {
    fn is_selected(&self, table: &TableName) -> bool {
        self.pipeline.source.tables.matches(table.get_namespace(), &table.table)
    }

    /// A stop, or a warning if `scan.accept` lists the risk.
    fn report(&self, change: UnloggedChange, table: &TableName, location: Location) -> Result<()> {
        if !self.kafka.accepts(change.get_risk()) {
            return Err(Conflict::from(change).into_error(table, location));
        }
        tracing::warn!("table {table}, at {location}: {}", change.describe().0);
        Ok(())
    }

    /// Like [`Self::report`], for messages that will never be read.
    fn report_loss(&self, loss: &str) -> Result<()> {
        let change = UnloggedChange::Rows(loss.to_owned());
        let (cause, remedy) = change.describe();
        if !self.kafka.accepts(change.get_risk()) {
            return Err(Error::stop(cause, remedy));
        }
        tracing::warn!("{cause}");
        Ok(())
    }
}

/// The partition behind each origin of a position.
#[derive(Clone, Default)]
struct KnownPartitions(Arc<Mutex<HashMap<Origin, PartitionId>>>);

impl KnownPartitions {
    fn insert(&self, partition: &PartitionId) {
        self.0.lock().insert(partition.get_origin(), partition.clone());
    }

    fn get(&self, origin: Origin) -> Option<PartitionId> {
        self.0.lock().get(&origin).cloned()
    }
}

impl Kafka {
    /// `options` are those of `pipeline`'s source. Without a `state_directory`, the source cannot take the lock.
    pub fn new(pipeline: &Pipeline, options: &KafkaSource, state_directory: Option<&Path>) -> Self {
        let settings = Settings {
            pipeline: pipeline.clone(),
            kafka: options.clone(),
        };
        Self {
            settings: Arc::new(settings),
            state_directory: state_directory.map(Path::to_owned),
            known_partitions: KnownPartitions::default(),
        }
    }

    async fn wait_for_partition(&self) -> Result<PartitionId> {
        let client = Client::new(&self.settings, 1)?;
        let mut has_logged = false;
        loop {
            if let Some(partition) = client.fetch_topology().await?.partitions.into_iter().next() {
                return Ok(partition);
            }
            if !std::mem::replace(&mut has_logged, true) {
                tracing::info!(
                    "waiting for a topic that matches {}",
                    self.settings.kafka.topics.describe()
                );
            }
            client.check_events()?;
            tokio::time::sleep(self.settings.kafka.discovery_interval).await;
        }
    }

    /// Changes nothing on the brokers.
    async fn find_start(&self, request: OpenRequest) -> Result<(StreamStart, Watermarks)> {
        let saved_state = request
            .resume
            .as_ref()
            .map(|saved| SavedState::decode(&saved.state))
            .transpose()?;
        let create_client = |partition_count| {
            let client = Client::new(&self.settings, partition_count)?;
            let producers = saved_state.iter().flat_map(|state| state.producers.values());
            producers
                .flat_map(|producer| &producer.statement_topic)
                .for_each(|topic| client.add_topic(topic));
            Ok::<_, Error>(client)
        };
        let mut client = create_client(MIN_PLANNED_PARTITIONS)?;
        let partitions = client.fetch_topology().await?.partitions;
        if partitions.len() > MIN_PLANNED_PARTITIONS {
            client = create_client(partitions.len())?;
        }
        let watermarks = Watermarks::fetch(&client, &partitions).await?;
        let mut state = match saved_state {
            Some(state) => state,
            None => {
                self.build_first_state(&client, &partitions, &watermarks, request.takeover)
                    .await?
            }
        };
        let loaded = request
            .loaded_positions
            .iter()
            .flat_map(Position::spans)
            .copied()
            .collect();
        start::check_offsets(&mut state, &self.settings, &partitions, &watermarks, &loaded)?;
        start::apply_selection(&mut state, &self.settings)?;
        self.check_no_topic_is_deleted(&state, &client, &partitions).await?;
        state
            .partitions
            .keys()
            .for_each(|partition| self.known_partitions.insert(partition));
        let start = StreamStart {
            client,
            state,
            partitions,
            loaded_positions: request.loaded_positions,
            loaded,
            status: request.status,
        };
        Ok((start, watermarks))
    }

    async fn build_first_state(
        &self,
        client: &Client,
        partitions: &[PartitionId],
        watermarks: &Watermarks,
        takeover: Takeover,
    ) -> Result<SavedState> {
        let startup = &self.settings.pipeline.source.startup;
        // `--start-over` reads what is left over the rows that Doris has.
        if *startup == Startup::Earliest && takeover == Takeover::Forbidden {
            for partition in partitions {
                start::check_first_message_is_retained(partition, watermarks.get_low(partition), &self.settings)?;
            }
        }
        let started_at_ms = Timestamp::now().as_millisecond();
        let first_offsets = start::choose_first_offsets(client, partitions, watermarks, startup).await?;
        if matches!(startup, Startup::Timestamp(_)) && takeover == Takeover::Requested {
            resync::check_skipped_messages(&self.settings, client, &first_offsets, watermarks).await?;
        }
        Ok(SavedState {
            subscription: self.settings.kafka.topics.describe(),
            is_partial: *startup != Startup::Earliest || first_offsets.values().any(|saved| saved.next_offset > 0),
            partitions: first_offsets,
            started_at_ms,
            ..SavedState::default()
        })
    }

    async fn check_no_topic_is_deleted(
        &self,
        state: &SavedState,
        client: &Client,
        partitions: &[PartitionId],
    ) -> Result<()> {
        let Some((table, partition)) = start::find_deleted_partition(state, &self.settings, partitions) else {
            return Ok(());
        };
        tokio::time::sleep(METADATA_PROPAGATION_DELAY).await;
        if client.fetch_topology().await?.partitions.contains(partition) {
            return Err(Error::retry(format_args!("Kafka lists {partition} again")));
        }
        self.settings.report_loss(&format!(
            "{partition} was deleted, and may have had unread messages of table {table}"
        ))
    }
}

#[async_trait]
impl Source for Kafka {
    async fn inspect(&self) -> Result<Inspection> {
        self.inspect_start(OpenRequest::in_memory(None)).await
    }

    async fn inspect_start(&self, request: OpenRequest) -> Result<Inspection> {
        let (start, watermarks) = match self.find_start(request).await {
            Ok(found) => found,
            Err(Error::Stop(problem)) => {
                return Ok(Inspection {
                    tables: Vec::new(),
                    findings: vec![Finding::Problem(problem)],
                });
            }
            Err(error) => return Err(error),
        };
        let count_unread = |partition| watermarks.get_high(partition) - start.state.partitions[partition].next_offset;
        let note = format!(
            "{} partitions match {}, with {} offsets to read; a table is known only from its first message on",
            start.partitions.len(),
            self.settings.kafka.topics.describe(),
            start.partitions.iter().map(count_unread).sum::<i64>()
        );
        Ok(Inspection {
            tables: list_schemas(&start.state),
            findings: vec![Finding::Note(note)],
        })
    }

    async fn list_tables(&self) -> Result<Vec<TableName>> {
        Ok(Vec::new())
    }

    async fn connect_for_locks(&self, idle_timeout: Duration) -> Result<Box<dyn LockConnection>> {
        let mut candidacy = None;
        if let Some(state_directory) = &self.state_directory {
            candidacy = Some(Candidacy {
                instance_id: derive_instance_id(state_directory),
                partition: self.wait_for_partition().await?,
            });
        }
        Ok(Box::new(GroupLock::new(
            self.settings.clone(),
            idle_timeout,
            candidacy,
        )?))
    }

    async fn open(&self, request: OpenRequest) -> Result<Opened> {
        let mut position = request
            .resume
            .as_ref()
            .map(|saved| saved.position.clone())
            .unwrap_or_default();
        let (start, _) = self.find_start(request).await?;
        for (partition, saved) in &start.state.partitions {
            position.add(partition.build_span_before(saved.next_offset));
        }
        Ok(Opened {
            end_position: position.clone(),
            checkpoint: Checkpoint {
                position,
                state: start.state.encode(),
            },
            tables: list_schemas(&start.state),
            log: Box::new(Stream::new(self.settings.clone(), self.known_partitions.clone(), start)),
        })
    }

    /// `open` has compared the loaded positions with the partitions.
    async fn holds(&self, _position: &Position) -> Result<bool> {
        Ok(true)
    }

    async fn read(&self, table: &TableSchema, _: &Selection, _: Limit, _: &Position) -> Result<Chunk> {
        let cause = format!(
            "rows of {} must be read again, and a topic cannot be queried",
            table.name
        );
        Err(Error::stop(cause, RESYNC_REMEDY))
    }

    async fn split(&self, _table: &TableSchema, _parts: usize) -> Result<Vec<Bound>> {
        Ok(Vec::new())
    }

    fn describe_resync(&self) -> Option<String> {
        Some(RESYNC_REMEDY.to_owned())
    }

    fn locate(&self, transaction: Span) -> Option<MessageLocation> {
        let location = Location {
            partition: &self.known_partitions.get(transaction.origin)?,
            offset: convert_to_next_offset(transaction.last) - 1,
        };
        Some(location.to_owned_location())
    }

    fn describe(&self, position: &Position) -> String {
        let describe_span = |span: &Span| {
            let partition = self.known_partitions.get(span.origin)?;
            Some(format!(
                "{}/{}:{}",
                partition.topic,
                partition.index,
                convert_to_next_offset(span.last)
            ))
        };
        let mut descriptions = Vec::from_iter(position.spans().iter().filter_map(describe_span));
        descriptions.sort();
        if descriptions.len() > MAX_DESCRIBED_PARTITIONS {
            let omitted_count = descriptions.drain(MAX_DESCRIBED_PARTITIONS..).count();
            descriptions.push(format!("and {omitted_count} more"));
        }
        descriptions.join(",")
    }
}

fn list_schemas(state: &SavedState) -> Vec<Arc<TableSchema>> {
    let inferred = state.tables.values().filter_map(|table| table.schema.get_schema());
    let stamped = state.streams.list_tables().map(|(_, schema)| schema);
    inferred.chain(stamped).cloned().collect()
}
