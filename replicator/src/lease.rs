//! One instance of a pipeline at a time, on any host: locks on the source server, kept by a heartbeat.
//!
//! The server releases the locks of an instance that has fallen silent, so that a lost host does not block its
//! replacement. The instance gives them up for lost a little earlier, so one that was frozen writes nothing more.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use xxhash_rust::xxh3::xxh3_64;

use crate::config::Pipeline;
use crate::model::{Error, PipelineId, Result};
use crate::source::{ConnectionId, LockConnection, LockKey, Source};

const SERVER_TIMEOUT: Duration = Duration::from_secs(12);
const VALIDITY: Duration = Duration::from_secs(10);
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(1);
/// A holder that outlasts [`SERVER_TIMEOUT`] is alive.
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(14);
const ACQUIRE_POLL_INTERVAL: Duration = Duration::from_millis(25);

/// Held until it is dropped or expires.
pub struct Lease {
    validity: LeaseValidity,
    _heartbeat: AbortOnDropHandle<()>,
}

/// Tells the tasks that write to Doris whether the lease is still held.
#[derive(Clone)]
pub struct LeaseValidity(Arc<Mutex<Renewal>>);

struct Renewal {
    expires_at: Instant,
    failure: Option<Error>,
}

/// Acquires the leases of one process.
pub struct LeaseClient {
    keys: [LockKey; 2],
    /// The connection of the last lease. The server may not have noticed that it is gone.
    previous_connection: Option<ConnectionId>,
}

impl LeaseClient {
    /// One key excludes copies of the state directory, and the other excludes the same file with another directory.
    pub fn new(pipeline: &Pipeline, pipeline_id: PipelineId) -> Self {
        Self {
            keys: [derive_id_key(pipeline_id), derive_file_key(pipeline)],
            previous_connection: None,
        }
    }

    pub async fn acquire(&mut self, source: &dyn Source) -> Result<Lease> {
        let mut connection = source.connect_for_locks(SERVER_TIMEOUT).await?;
        let deadline = Instant::now() + ACQUIRE_TIMEOUT;
        for key in self.keys {
            self.wait_for_lock(&mut *connection, key, deadline).await?;
        }
        let expires_at = Instant::now() + VALIDITY;
        self.previous_connection = Some(with_timeout(connection.fetch_id()).await?);
        let validity = LeaseValidity(Arc::new(Mutex::new(Renewal {
            expires_at,
            failure: None,
        })));
        let heartbeat = tokio::spawn(renew_until_lost(connection, validity.clone()));
        Ok(Lease {
            validity,
            _heartbeat: AbortOnDropHandle::new(heartbeat),
        })
    }

    async fn wait_for_lock(&self, connection: &mut dyn LockConnection, key: LockKey, deadline: Instant) -> Result<()> {
        while !with_timeout(connection.try_lock(key)).await? {
            match with_timeout(connection.find_holder(key)).await? {
                Some(holder) if Some(holder) == self.previous_connection => {
                    with_timeout(connection.terminate(holder)).await?;
                }
                Some(holder) if Instant::now() >= deadline => return Err(describe_second_instance(holder)),
                _ => {}
            }
            sleep(ACQUIRE_POLL_INTERVAL).await;
        }
        Ok(())
    }
}

impl Lease {
    pub fn get_validity(&self) -> LeaseValidity {
        self.validity.clone()
    }
}

impl LeaseValidity {
    /// Call this right before each write to Doris.
    pub fn check_unexpired(&self) -> Result<()> {
        if Instant::now() < self.0.lock().expires_at {
            return Ok(());
        }
        Err(Error::retry(format_args!(
            "the lock on the source was not renewed for {} s",
            VALIDITY.as_secs()
        )))
    }

    /// Also fails as soon as a heartbeat has failed, so that the locks are taken again.
    pub fn check_renewing(&self) -> Result<()> {
        let failure = self.0.lock().failure.clone();
        failure.map_or_else(|| self.check_unexpired(), Err)
    }
}

async fn renew_until_lost(mut connection: Box<dyn LockConnection>, validity: LeaseValidity) {
    loop {
        sleep(HEARTBEAT_INTERVAL).await;
        let sent_at = Instant::now();
        let answer = with_timeout(connection.fetch_id()).await;
        let mut renewal = validity.0.lock();
        match answer {
            Ok(_) => renewal.expires_at = sent_at + VALIDITY,
            Err(error) => {
                renewal.failure = Some(Error::retry(format_args!("the lock on the source was lost: {error}")));
                return;
            }
        }
    }
}

/// The connection of a running instance of the pipeline with this id, if there is one.
pub async fn find_instance(source: &dyn Source, pipeline_id: PipelineId) -> Result<Option<ConnectionId>> {
    let mut connection = source.connect_for_locks(SERVER_TIMEOUT).await?;
    with_timeout(connection.find_holder(derive_id_key(pipeline_id))).await
}

fn describe_second_instance(holder: ConnectionId) -> Error {
    let cause = format!(
        "another instance of this pipeline is running, with connection {} on the source",
        holder.0
    );
    Error::stop(cause, "stop that instance, and start this one again")
}

async fn with_timeout<T>(query: impl Future<Output = Result<T>>) -> Result<T> {
    let timed_out = |_| Error::retry(format_args!("the source did not answer in {} s", VALIDITY.as_secs()));
    timeout(VALIDITY, query).await.map_err(timed_out)?
}

fn derive_id_key(pipeline_id: PipelineId) -> LockKey {
    LockKey(xxh3_64(&pipeline_id.0.to_le_bytes()))
}

/// Equal for two files that send the same source rows to the same Doris tables.
fn derive_file_key(pipeline: &Pipeline) -> LockKey {
    let tables = &pipeline.source.tables;
    let identity = (
        tables.include.as_str(),
        tables.exclude.as_str(),
        pipeline.describe_destination(),
    );
    LockKey(xxh3_64(
        &postcard::to_vec(&identity).expect("strings can be serialized"),
    ))
}
