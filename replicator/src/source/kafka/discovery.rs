//! Looks for new topics and partitions, at an interval and on request.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, Topology};
use crate::model::Result;

pub struct Discovery {
    client: Arc<Client>,
    interval: Duration,
    refreshed_at: Instant,
    receiver: mpsc::Receiver<Result<Topology>>,
    _task: AbortOnDropHandle<()>,
}

impl Discovery {
    pub fn new(client: Arc<Client>, interval: Duration) -> Self {
        let (sender, receiver) = mpsc::channel(1);
        let polling_client = client.clone();
        let task = tokio::spawn(async move {
            loop {
                tokio::time::sleep(interval).await;
                if sender.send(polling_client.fetch_topology().await).await.is_err() {
                    break;
                }
            }
        });
        Self {
            client,
            interval,
            refreshed_at: Instant::now(),
            receiver,
            _task: AbortOnDropHandle::new(task),
        }
    }

    /// When [`Self::refresh`] was last called.
    pub fn get_refresh_time(&self) -> Instant {
        self.refreshed_at
    }

    /// Fetches the topology now, and discards any older one that has not been received.
    pub async fn refresh(&mut self) -> Result<Topology> {
        *self = Self::new(self.client.clone(), self.interval);
        self.client.fetch_topology().await
    }

    pub fn try_receive(&mut self) -> Option<Result<Topology>> {
        self.receiver.try_recv().ok()
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Option<Result<Topology>> {
        self.receiver.recv().await
    }
}
