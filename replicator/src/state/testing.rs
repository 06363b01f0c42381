//! State that is kept in memory, for tests.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::{Change, State, StateStorage, Store};
use crate::model::{PipelineId, Result};

/// What a restart would find.
#[derive(Clone)]
pub struct MemoryStorage(Arc<Mutex<State>>);

impl MemoryStorage {
    pub fn new() -> Self {
        let state = State {
            pipeline_id: Some(PipelineId(1)),
            ..State::default()
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Whether a store still has it.
    pub fn is_open(&self) -> bool {
        Arc::strong_count(&self.0) > 1
    }

    pub fn open_store(&self) -> Arc<Store> {
        Store::new(self.0.lock().clone(), Box::new(self.clone()))
    }
}

#[async_trait]
impl StateStorage for MemoryStorage {
    fn is_bloated(&self) -> bool {
        false
    }

    async fn append(&self, changes: Vec<Change>) -> Result<()> {
        tokio::task::yield_now().await;
        let mut state = self.0.lock();
        changes.into_iter().for_each(|change| state.apply(change));
        Ok(())
    }

    async fn rewrite(&self, state: State) -> Result<()> {
        self.append(vec![Change::All(Box::new(state))]).await
    }
}
