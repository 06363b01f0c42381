//! The last version of every row that the streams have sent, on disk.
//!
//! It gives an update or a delete its `before`, and says which rows a cascade or a repair must ask the source about.
//! It is a cache of the topics: it is written after each commit with no sync, and catches up by reading them.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::path::{Path, PathBuf};

use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions, PersistMode, Slice};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::stream::{Continuity, StreamState};
use crate::kafka::protocol::StreamId;
use crate::model::{Error, Result, Row};
use crate::state::create_private_directory;

/// Within the state directory. The number is that of the format.
pub const INDEX_DIRECTORY: &str = "kafka-index-1";
const CACHE_BYTES: u64 = 32 << 20;
const MEMTABLE_BYTES: u64 = 16 << 20;
const MAX_JOURNAL_BYTES: u64 = 64 << 20;
const REMOVAL_BATCH_ROWS: usize = 10_000;

#[derive(Clone)]
pub struct Index {
    directory: PathBuf,
    database: Database,
    /// The states of topics and streams.
    states: Keyspace,
    rows: Keyspace,
    /// Messages that have been read back, in the order of their streams.
    spool: Keyspace,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TopicState {
    /// Of the brokers that the offsets belong to.
    pub cluster_id: Option<String>,
    /// By partition. The index holds the effect of every message before these.
    pub next_offsets: Vec<i64>,
    pub streams: BTreeSet<StreamId>,
}

/// A schema version, and then a row's bytes.
#[derive(Clone)]
pub struct StoredRow(Slice);

impl StoredRow {
    pub fn new(schema_version: u64, row: Row) -> Self {
        Self([&schema_version.to_le_bytes(), row.bytes()].concat().into())
    }

    pub fn get_schema_version(&self) -> u64 {
        u64::from_le_bytes(*self.0.first_chunk().expect("a stored row starts with its version"))
    }

    pub fn get_row(&self) -> Row<'_> {
        Row::from_bytes(&self.0[size_of::<u64>()..])
    }
}

/// Changes that reach the index all together.
#[derive(Default)]
pub struct IndexChanges {
    /// `None` removes the row.
    pub rows: HashMap<Vec<u8>, Option<StoredRow>>,
    pub streams: Vec<StreamState>,
    pub topics: Vec<(String, TopicState)>,
}

impl Index {
    pub fn open(state_directory: &Path) -> Result<Self> {
        let directory = state_directory.join(INDEX_DIRECTORY);
        Self::open_database(&directory).map_err(|error| describe_failure(&directory, error))
    }

    fn open_database(directory: &Path) -> fjall::Result<Self> {
        create_private_directory(directory)?;
        let database = Database::builder(directory)
            .cache_size(CACHE_BYTES)
            .journal_compression(CompressionType::None)
            .max_journaling_size(MAX_JOURNAL_BYTES)
            .open()?;
        let open_keyspace = |name| {
            database.keyspace(name, || {
                KeyspaceCreateOptions::default()
                    .max_memtable_size(MEMTABLE_BYTES)
                    .manual_journal_persist(true)
            })
        };
        Ok(Self {
            directory: directory.to_owned(),
            states: open_keyspace("states")?,
            rows: open_keyspace("rows")?,
            spool: open_keyspace("spool")?,
            database,
        })
    }

    pub fn get_topic(&self, topic: &str) -> Result<TopicState> {
        Ok(self.get_state(&build_topic_key(topic))?.unwrap_or_default())
    }

    pub fn get_stream(&self, id: StreamId) -> Result<Option<StreamState>> {
        self.get_state(&build_stream_key(id))
    }

    pub fn list_streams(&self, topic: &str) -> Result<Vec<StreamState>> {
        let ids = self.get_topic(topic)?.streams.into_iter();
        ids.filter_map(|id| self.get_stream(id).transpose()).collect()
    }

    /// Records that the topic no longer has what it was sent. Returns its new state.
    pub fn replace_streams(&self, topic: &str) -> Result<TopicState> {
        tracing::warn!("topic {topic} has lost messages or was created again, so its tables are sent again");
        let mut state = self.get_topic(topic)?;
        state.next_offsets.clear();
        let mut changes = self.interrupt_streams(topic, Continuity::Replaced)?;
        changes.topics.push((topic.to_owned(), state.clone()));
        self.commit(changes).map(|()| state)
    }

    /// Records that messages have expired that the index lacks.
    pub fn break_streams(&self, topic: &str) -> Result<()> {
        self.commit(self.interrupt_streams(topic, Continuity::Broken)?)
    }

    fn interrupt_streams(&self, topic: &str, continuity: Continuity) -> Result<IndexChanges> {
        let mut streams = self.list_streams(topic)?;
        streams.retain(|stream| stream.continuity != Continuity::Replaced);
        streams.iter_mut().for_each(|stream| stream.continuity = continuity);
        Ok(IndexChanges {
            streams,
            ..IndexChanges::default()
        })
    }

    pub fn get_row(&self, key: &[u8]) -> Result<Option<StoredRow>> {
        Ok(self.convert_error(self.rows.get(key))?.map(StoredRow))
    }

    /// A stream's rows with their keys, in the order of those, from the first that follows the key `after`.
    pub fn list_rows(&self, id: StreamId, after: Option<Vec<u8>>) -> impl Iterator<Item = Result<(Slice, StoredRow)>> {
        let prefix = id.0.to_be_bytes();
        let start = Bound::Excluded(after.unwrap_or_else(|| prefix.to_vec()));
        self.rows
            .range((start, Bound::Unbounded))
            .map(|guard| {
                self.convert_error(guard.into_inner())
                    .map(|(key, row)| (key, StoredRow(row)))
            })
            .take_while(move |entry| !matches!(entry, Ok((key, _)) if !key.starts_with(&prefix)))
    }

    /// The stream must not be intact, since a crash may leave some of its rows.
    pub fn remove_rows(&self, id: StreamId) -> Result<()> {
        let mut changes = IndexChanges::default();
        for entry in self.list_rows(id, None) {
            changes.rows.insert(entry?.0.to_vec(), None);
            if changes.rows.len() >= REMOVAL_BATCH_ROWS {
                self.commit(std::mem::take(&mut changes))?;
            }
        }
        self.commit(changes)
    }

    /// The changes outlive the process when this returns, though not a power failure.
    pub fn commit(&self, changes: IndexChanges) -> Result<()> {
        let mut batch = self.database.batch().durability(Some(PersistMode::Buffer));
        let mut rows = Vec::from_iter(changes.rows);
        // The memtable takes neighbouring keys faster.
        rows.sort_unstable_by(|(left, _), (right, _)| left.cmp(right));
        for (key, row) in rows {
            match row {
                Some(row) => batch.insert(&self.rows, key, row.0),
                None => batch.remove(&self.rows, key),
            }
        }
        for stream in &changes.streams {
            batch.insert(&self.states, build_stream_key(stream.id), serialize(stream));
        }
        for (topic, state) in &changes.topics {
            batch.insert(&self.states, build_topic_key(topic), serialize(state));
        }
        self.convert_error(batch.commit())
    }

    pub fn add_to_spool(&self, key: Vec<u8>, message: &impl Serialize) -> Result<()> {
        self.convert_error(self.spool.insert(key, serialize(message)))
    }

    /// In the order of their keys.
    pub fn list_spooled<T: DeserializeOwned>(&self) -> impl Iterator<Item = Result<T>> {
        self.spool
            .iter()
            .map(|guard| self.deserialize(&self.convert_error(guard.value())?))
    }

    pub fn clear_spool(&self) -> Result<()> {
        if self.convert_error(self.spool.is_empty())? {
            return Ok(());
        }
        self.convert_error(self.spool.clear())
    }

    fn get_state<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        let bytes = self.convert_error(self.states.get(key))?;
        bytes.map(|bytes| self.deserialize(&bytes)).transpose()
    }

    fn deserialize<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        postcard::from_bytes(bytes).map_err(|error| describe_failure(&self.directory, error))
    }

    fn convert_error<T>(&self, result: fjall::Result<T>) -> Result<T> {
        result.map_err(|error| describe_failure(&self.directory, error))
    }
}

fn serialize(value: &impl Serialize) -> Vec<u8> {
    postcard::to_vec(value).expect("plain data can be serialized")
}

fn build_topic_key(topic: &str) -> Vec<u8> {
    format!("topic {topic}").into_bytes()
}

fn build_stream_key(id: StreamId) -> Vec<u8> {
    format!("stream {id}").into_bytes()
}

fn describe_failure(directory: &Path, error: impl std::fmt::Display) -> Error {
    Error::stop(
        format_args!("cannot use the index of sent rows in {}: {error}", directory.display()),
        "make room on its disk, or remove that directory to have it rebuilt from the topics",
    )
}
