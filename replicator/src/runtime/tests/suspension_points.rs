//! Counts the points at which the runtime or a fake server is suspended, and interrupts the run at one of them.

use std::sync::atomic::{AtomicUsize, Ordering};

use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct SuspensionPoints {
    count: AtomicUsize,
    interrupt_at: Option<usize>,
    pub interrupted: CancellationToken,
}

impl SuspensionPoints {
    pub fn interrupting_at(index: usize) -> Self {
        Self {
            interrupt_at: Some(index),
            ..Self::default()
        }
    }

    pub fn get_count(&self) -> usize {
        self.count.load(Ordering::Relaxed)
    }

    pub fn record_point(&self) {
        let index = self.count.fetch_add(1, Ordering::Relaxed);
        if Some(index) == self.interrupt_at {
            self.interrupted.cancel();
        }
    }

    /// Stands for a request or a reply on its way.
    pub async fn suspend(&self) {
        self.record_point();
        tokio::task::yield_now().await;
    }
}
