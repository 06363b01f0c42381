//! A source, a sink and saved state, which outlive the runs of the replicator between them.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use super::memory_sink::MemorySink;
use super::memory_source::{MemorySource, Operation, TABLES};
use super::suspension_points::SuspensionPoints;
use crate::config::Pipeline;
use crate::model::Result;
use crate::model::testing::build_pipeline;
use crate::runtime::{CancellationToken, Services, Start, run_sessions};
use crate::state::testing::MemoryStorage;

const POLL_INTERVAL: Duration = Duration::from_millis(20);
const TIMEOUT: Duration = Duration::from_secs(300);

static PIPELINE: LazyLock<Arc<Pipeline>> = LazyLock::new(|| {
    let mut pipeline = build_pipeline();
    pipeline.sink.flush_interval = Duration::from_millis(10);
    pipeline.sink.max_bytes = 1 << 20;
    Arc::new(pipeline)
});

pub struct RuntimeFixture {
    pub source: MemorySource,
    pub sink: Arc<MemorySink>,
    storage: MemoryStorage,
    spill_directory: TempDir,
}

impl RuntimeFixture {
    pub fn new(points: SuspensionPoints) -> Self {
        let points = Arc::new(points);
        Self {
            sink: Arc::new(MemorySink::new(points.clone())),
            source: MemorySource {
                points,
                ..MemorySource::default()
            },
            storage: MemoryStorage::new(),
            spill_directory: TempDir::new().unwrap(),
        }
    }

    pub fn commit(&self, operations: &[Operation]) {
        operations
            .iter()
            .for_each(|operation| self.sink.allow_operation(*operation));
        self.source.log.send_modify(|log| log.push(operations.to_vec()));
    }

    /// One process of the replicator. Dropping the future is a crash.
    pub async fn replicate(&self, shutdown: &CancellationToken) -> Result<()> {
        // A write of the state that the last process began has to end before this one reads the state.
        while self.storage.is_open() {
            tokio::task::yield_now().await;
        }
        let services = Services {
            pipeline: PIPELINE.clone(),
            state_dir: self.spill_directory.path().into(),
            store: self.storage.open_store(),
            status: Arc::default(),
            sink: self.sink.clone(),
            is_started_over: false,
        };
        let connect_source = || Arc::new(self.source.clone()) as _;
        let mut sessions = pin!(run_sessions(&services, &connect_source, Start::Resume, shutdown));
        poll_fn(|context| {
            self.source.points.record_point();
            sessions.as_mut().poll(context)
        })
        .await
    }

    /// Replicates until `steps` are done, and then crashes.
    pub async fn replicate_during(&self, steps: impl Future<Output = ()>) {
        let shutdown = CancellationToken::new();
        tokio::select! {
            biased;
            () = steps => {}
            result = self.replicate(&shutdown) => panic!("the replicator ended with {result:?}"),
        }
    }

    pub fn is_exact(&self, table: &str) -> bool {
        self.sink.get_contents(table) == Some(self.source.get_contents(table, self.source.count_transactions()))
    }

    /// Also waits until the whole log is acknowledged.
    pub async fn wait_until_exact(&self) {
        let is_acknowledged = || self.source.count_acknowledged() == self.source.count_transactions();
        wait_until("every table to be exact", || {
            TABLES.iter().all(|table| self.is_exact(table)) && is_acknowledged()
        })
        .await;
    }
}

pub async fn wait_until(description: &str, condition: impl Fn() -> bool) {
    let polling = async {
        while !condition() {
            sleep(POLL_INTERVAL).await;
        }
    };
    timeout(TIMEOUT, polling)
        .await
        .unwrap_or_else(|_| panic!("timed out waiting for {description}"));
}
