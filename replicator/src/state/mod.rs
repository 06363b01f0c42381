//! What survives a crash: positions, load intents, schemas and the progress of copies.

mod dead_letters;
mod journal;
mod private_file;
mod record;
mod stored;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use parking_lot::Mutex;

pub use self::dead_letters::{DeadLetterFile, DeadLetterWriter};
use self::journal::Journal;
pub use self::private_file::create_directory as create_private_directory;
pub use self::record::{
    Alignment, BufferRecord, Change, CopyRequest, Progress, Recorded, ReplicatorRecord, SavedTarget, Settings, Signing,
    State, TableRecord,
};
use crate::blocking::run_blocking;
use crate::model::{Checkpoint, Error, PipelineId, Result, TableName};
use crate::sink::{DorisTable, Fingerprint};
use crate::source::{ClaimStore, OpenRequest, Takeover};

/// Where the state is kept. Each call returns once its data is durable.
#[async_trait]
pub trait StateStorage: Send + Sync {
    /// Whether the changes so far take so much space that the next write should be a rewrite.
    fn is_bloated(&self) -> bool;

    async fn append(&self, changes: Vec<Change>) -> Result<()>;

    async fn rewrite(&self, state: State) -> Result<()>;
}

/// The state directory, locked for as long as this lives.
pub struct Store {
    memory: Mutex<Memory>,
    /// Holds the first failure for good: after a failed write, nothing on the file can be trusted to follow it.
    storage: tokio::sync::Mutex<Result<Box<dyn StateStorage>>>,
    dead_letter_writer: OnceLock<Box<dyn DeadLetterWriter>>,
}

struct Memory {
    state: State,
    staged: Vec<Change>,
    dead_letters: Vec<serde_json::Value>,
}

impl Store {
    pub async fn open(dir: &Path) -> Result<Arc<Self>> {
        let dir = dir.to_owned();
        let (journal, state) = run_blocking(move || Journal::open(&dir)).await?;
        Ok(Self::new(state, Box::new(Arc::new(Mutex::new(journal)))))
    }

    /// `state` is what `storage` holds, and has a pipeline id.
    pub fn new(state: State, storage: Box<dyn StateStorage>) -> Arc<Self> {
        Arc::new(Self {
            memory: Mutex::new(Memory {
                state,
                staged: Vec::new(),
                dead_letters: Vec::new(),
            }),
            storage: tokio::sync::Mutex::new(Ok(storage)),
            dead_letter_writer: OnceLock::new(),
        })
    }

    /// Must come before the first dead letter. Only the first call has an effect.
    pub fn set_dead_letter_writer(&self, writer: Box<dyn DeadLetterWriter>) {
        self.dead_letter_writer.get_or_init(|| writer);
    }

    /// Reads a state directory that may be in use, or not there at all, and changes nothing.
    pub fn peek(dir: &Path) -> Result<State> {
        journal::read(dir)
    }

    pub fn state(&self) -> State {
        self.memory.lock().state.clone()
    }

    pub fn read_state<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.memory.lock().state)
    }

    pub fn is_uncopied(&self, table: &TableName) -> bool {
        self.read_state(|state| state.uncopied.contains(table))
    }

    pub fn get_copy_request(&self, table: &TableName) -> Option<CopyRequest> {
        self.read_state(|state| state.requests.get(table).copied())
    }

    pub fn get_pipeline_id(&self) -> PipelineId {
        self.memory
            .lock()
            .state
            .pipeline_id
            .expect("an opened directory has an id")
    }

    /// With the number of loads that were sent since it was taken.
    pub fn get_fingerprint(&self, table: &DorisTable) -> Option<(Fingerprint, u64)> {
        let memory = self.memory.lock();
        let saved = memory.state.targets.get(table)?;
        Some((saved.fingerprint.clone()?, saved.load_attempt_count))
    }

    /// A target that has no fingerprint, as in a changelog, counts them from its first load on.
    pub fn count_load_attempts(&self, table: &DorisTable) -> u64 {
        self.read_state(|state| state.targets.get(table).map_or(0, |saved| saved.load_attempt_count))
    }

    pub fn build_open_request(self: &Arc<Self>, resume: Option<Checkpoint>, takeover: Takeover) -> OpenRequest {
        OpenRequest {
            resume,
            loaded_positions: Vec::new(),
            pipeline_id: self.get_pipeline_id(),
            takeover,
            claims: Arc::new(self.clone()),
            status: Arc::default(),
        }
    }

    /// The changes reach the disk all together, after those staged before them, by the next commit.
    pub fn stage(&self, changes: impl IntoIterator<Item = Change>) {
        let mut memory = self.memory.lock();
        for change in changes {
            memory.state.apply(change.clone());
            memory.staged.push(change);
        }
    }

    /// The letter is durable before any change that is staged later, so no load or saved position can pass its row.
    pub fn stage_dead_letter(&self, letter: serde_json::Value) {
        self.memory.lock().dead_letters.push(letter);
    }

    /// Whether some dead letter waits for a commit.
    pub fn has_dead_letters(&self) -> bool {
        !self.memory.lock().dead_letters.is_empty()
    }

    pub fn has_staged(&self) -> bool {
        let memory = self.memory.lock();
        !memory.staged.is_empty() || !memory.dead_letters.is_empty()
    }

    /// Returns once all that was staged before the call is durable. Calls that overlap share a write.
    pub async fn commit(self: Arc<Self>) -> Result<()> {
        // A task of its own, so that a caller that is cancelled leaves no write half done.
        let write = tokio::spawn(async move {
            let mut storage = self.storage.lock().await;
            let result = self.write(storage.as_deref().map_err(Error::clone)?).await;
            result.inspect_err(|error| *storage = Err(error.clone()))
        });
        write.await.map_err(Error::retry)?
    }

    async fn write(&self, storage: &dyn StateStorage) -> Result<()> {
        let (staged, dead_letters, whole_state) = {
            let mut memory = self.memory.lock();
            let staged = std::mem::take(&mut memory.staged);
            let dead_letters = std::mem::take(&mut memory.dead_letters);
            (staged, dead_letters, storage.is_bloated().then(|| memory.state.clone()))
        };
        if !dead_letters.is_empty() {
            let writer = self
                .dead_letter_writer
                .get()
                .expect("dead letters are staged only with a writer");
            writer.append(&dead_letters).await?;
        }
        match whole_state {
            Some(state) => storage.rewrite(state).await,
            None if staged.is_empty() => Ok(()),
            None => storage.append(staged).await,
        }
    }
}

#[async_trait]
impl ClaimStore for Arc<Store> {
    fn load_claims(&self) -> Vec<u8> {
        self.memory.lock().state.source_claims.clone()
    }

    async fn save_claims(&self, claims: Vec<u8>) -> Result<()> {
        self.stage([Change::SourceClaims(claims)]);
        self.clone().commit().await
    }
}

/// What release 0.1.0 saved after it had copied `shop.items` and `shop.orders`, and the latter had gained a column.
#[cfg(test)]
pub(crate) fn released(engine: &str) -> State {
    Store::peek(&Path::new(env!("CARGO_MANIFEST_DIR")).join("released/1").join(engine)).unwrap()
}
