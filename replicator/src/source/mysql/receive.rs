//! Receives the log in a task of its own. That way reading and decrypting overlap with decoding.

use std::task::Poll;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinError;
use tokio_util::task::AbortOnDropHandle;

use super::connect::Failure;
use super::dump::Dump;
use super::envelope::Envelope;
use crate::model::{Error, Result};

const BATCH_BYTES: usize = 128 << 10;

/// Events that had all arrived, in one allocation, since memory is slow to free on another thread.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// Each with the end of its bytes.
    envelopes: Vec<(Envelope, usize)>,
}

impl Batch {
    pub fn events(&self) -> impl Iterator<Item = (&Envelope, &[u8])> {
        self.envelopes.iter().scan(0, |start, (envelope, end)| {
            Some((envelope, &self.bytes[std::mem::replace(start, *end)..*end]))
        })
    }

    /// Waits for one event, and takes those behind it that need no waiting for.
    async fn fill(&mut self, dump: &mut Dump) -> Result<()> {
        loop {
            let envelope = dump.read_event(&mut self.bytes).await?;
            let envelope = envelope.ok_or_else(|| Error::retry("the source ended the binlog stream"))?;
            self.envelopes.push((envelope, self.bytes.len()));
            if self.is_full() || !dump.try_prefetch()? {
                return Ok(());
            }
        }
    }

    /// Set if the last event is a heartbeat.
    pub fn get_heartbeat_offset(&self) -> Option<u32> {
        self.envelopes
            .last()
            .and_then(|(envelope, _)| envelope.get_heartbeat_offset())
    }

    fn is_full(&self) -> bool {
        self.bytes.len() >= BATCH_BYTES
    }
}

pub struct Receiver {
    batches: mpsc::Receiver<Batch>,
    task: AbortOnDropHandle<Error>,
}

impl Receiver {
    pub fn spawn(dump: Dump) -> Self {
        let (sender, batches) = mpsc::channel(2);
        Self {
            batches,
            task: AbortOnDropHandle::new(tokio::spawn(receive(dump, sender))),
        }
    }

    pub fn has_batch(&self) -> bool {
        !self.batches.is_empty()
    }

    /// An error comes after every event that arrived before it, and only once.
    pub async fn next(&mut self, patience: Duration) -> Result<Batch> {
        match tokio::time::timeout(patience, self.batches.recv())
            .await
            .map_err(|_| Failure::Silence)?
        {
            Some(batch) => Ok(batch),
            None => Err((&mut self.task).await.unwrap_or_else(explain_join_error)),
        }
    }
}

/// The runtime cancels its tasks when it shuts down.
fn explain_join_error(error: JoinError) -> Error {
    match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Error::retry("the session is ending"),
    }
}

async fn receive(mut dump: Dump, batches: mpsc::Sender<Batch>) -> Error {
    let mut batch = Batch::default();
    loop {
        // Room first, so that one large event does not wait beside two others.
        let Ok(room) = batches.reserve().await else {
            return Error::retry("the session is ending");
        };
        let filled = batch.fill(&mut dump).await;
        let is_behind = batch.is_full();
        let next = match is_behind {
            true => Batch {
                bytes: Vec::with_capacity(BATCH_BYTES * 9 / 8),
                envelopes: Vec::with_capacity(batch.envelopes.len() * 9 / 8),
            },
            false => Batch::default(),
        };
        room.send(std::mem::replace(&mut batch, next));
        if let Err(error) = filled {
            return error;
        }
        if is_behind {
            change_threads().await;
        }
    }
}

/// Tokio runs a task that this one has woken on this thread, once this one waits. Waking itself puts this one where
/// an idle thread takes it, so that the two run side by side; `yield_now` does not.
async fn change_threads() {
    let mut has_waited = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut has_waited, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn cancelled_task_ends_the_stream_without_a_panic() {
        let (_, batches) = mpsc::channel(1);
        let task = tokio::spawn(std::future::pending());
        task.abort();
        let mut receiver = Receiver {
            batches,
            task: AbortOnDropHandle::new(task),
        };

        assert!(receiver.next(Duration::MAX).await.is_err_and(|error| error.is_retry()));
    }
}
