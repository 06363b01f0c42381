//! Running file I/O off the async threads.

use tokio::task::JoinError;

/// Runs `operation` on Tokio's blocking pool. It finishes even if this future is dropped.
pub async fn run_blocking<T: Send + 'static>(operation: impl FnOnce() -> T + Send + 'static) -> T {
    propagate_panic(tokio::task::spawn_blocking(operation).await)
}

/// The output of a task that nothing aborts.
pub fn propagate_panic<T>(joined: Result<T, JoinError>) -> T {
    joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
