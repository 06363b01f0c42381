//! Blocking work in code that cannot await, such as a destructor.

use tokio::runtime::{Handle, RuntimeFlavor};

/// Runs `operation` on this thread, after handing the thread's other async tasks to another worker.
pub(super) fn run_blocking<T>(operation: impl FnOnce() -> T) -> T {
    let has_workers = Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if has_workers {
        tokio::task::block_in_place(operation)
    } else {
        operation()
    }
}
