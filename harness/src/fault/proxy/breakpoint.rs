//! Breakpoints pause a connection at an exact point of its protocol, so that a fault can be injected there.

use std::collections::VecDeque;
use std::io;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The waiters for the next `T`, in arrival order.
pub struct Breakpoint<T>(Mutex<VecDeque<oneshot::Sender<T>>>);

impl<T> Default for Breakpoint<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T> Breakpoint<T> {
    /// Arms the breakpoint for one hit. Dropping the receiver disarms it.
    pub fn arm(&self) -> oneshot::Receiver<T> {
        let (sender, receiver) = oneshot::channel();
        self.0.lock().push_back(sender);
        receiver
    }

    /// Removes the first waiter whose receiver is still open.
    pub(super) fn take_waiter(&self) -> Option<oneshot::Sender<T>> {
        let mut waiters = self.0.lock();
        std::iter::from_fn(|| waiters.pop_front()).find(|sender| !sender.is_closed())
    }
}

impl Breakpoint<PausedConnection> {
    /// An error means that the caller's connection must be reset.
    pub(super) async fn pause_if_armed(&self) -> io::Result<()> {
        match self.take_waiter() {
            Some(waiter) => PausedConnection::wait_for_release(waiter).await,
            None => Ok(()),
        }
    }
}

/// A connection that is paused at a breakpoint. It resumes when this is dropped.
pub struct PausedConnection(oneshot::Sender<()>);

impl PausedConnection {
    /// Resets the connection instead, losing whatever it was about to send.
    pub fn reset(self) {
        let _ = self.0.send(());
    }

    pub(super) async fn wait_for_release(waiter: oneshot::Sender<Self>) -> io::Result<()> {
        let (reset_sender, reset_receiver) = oneshot::channel();
        let _ = waiter.send(Self(reset_sender));
        match reset_receiver.await {
            Ok(()) => Err(io::ErrorKind::ConnectionAborted.into()),
            Err(_released) => Ok(()),
        }
    }
}
