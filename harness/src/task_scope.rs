//! Runs a future so that every task and thread that it starts is joined, and no panic among them goes unnoticed.
//!
//! The future gets a Tokio runtime of its own. That also covers the tasks that libraries spawn.

use std::cell::OnceCell;
use std::panic::{self, PanicHookInfo};
use std::sync::{Arc, Once};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, mem};

use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

/// As large as a main thread's, which the futures of a debug build need.
const ROOT_STACK_BYTES: usize = 8 << 20;
/// How long aborted tasks get to drop their servers and connections while the runtime still works.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const DRAIN_POLL_INTERVAL: Duration = Duration::from_millis(2);

thread_local! {
    static CURRENT_SCOPE: OnceCell<Arc<TaskScope>> = const { OnceCell::new() };
}

#[derive(Default)]
struct TaskScope {
    /// Cancelled by a panic, and when [`run_scoped`] ends or is dropped.
    cancellation: CancellationToken,
    first_panic: Mutex<Option<String>>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ScopeError {
    #[error("the harness panicked{0}")]
    Panic(String),
    #[error("cannot start the threads of the run: {0}")]
    Start(#[from] io::Error),
}

/// Runs `root` to its end, or until any thread or task of the scope panics. Returns once all of them have ended.
pub async fn run_scoped<T: Send + 'static>(root: impl AsyncFnOnce() -> T + Send + 'static) -> Result<T, ScopeError> {
    install_panic_hook();
    let scope = Arc::new(TaskScope::default());
    let _cancel_on_drop = scope.cancellation.clone().drop_guard();
    let (sender, receiver) = oneshot::channel();
    let builder = thread::Builder::new().name("run".into()).stack_size(ROOT_STACK_BYTES);
    let root_thread = builder.spawn({
        let scope = scope.clone();
        move || drop(sender.send(scope.block_on(root)))
    })?;
    let result = receiver.await;
    scope.cancellation.cancel();
    let threads = mem::take(&mut *scope.threads.lock());
    // The hook has recorded the panics that the joins return.
    let join_threads = move || {
        threads
            .into_iter()
            .chain([root_thread])
            .for_each(|thread| drop(thread.join()))
    };
    let _ = tokio::task::spawn_blocking(join_threads).await;
    match (scope.first_panic.lock().take(), result) {
        (None, Ok(Ok(Some(output)))) => Ok(output),
        (None, Ok(Err(error))) => Err(error.into()),
        (description, _) => Err(ScopeError::Panic(description.unwrap_or_default())),
    }
}

/// Starts a thread in the caller's scope, if it has one. `body` must return soon after [`is_ending`].
pub fn spawn_thread(name: &str, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.into());
    let Some(scope) = get_current_scope() else {
        return builder.spawn(body).map(drop);
    };
    let thread = builder.spawn({
        let scope = scope.clone();
        move || {
            scope.enter();
            body();
        }
    })?;
    let mut threads = scope.threads.lock();
    threads.retain(|thread| !thread.is_finished());
    threads.push(thread);
    Ok(())
}

/// Whether the caller's scope waits for its threads to return.
pub fn is_ending() -> bool {
    get_current_scope().is_some_and(|scope| scope.cancellation.is_cancelled())
}

impl TaskScope {
    fn enter(self: &Arc<Self>) {
        CURRENT_SCOPE.with(|current| _ = current.set(self.clone()));
    }

    /// `None` if the scope was cancelled. Dropping the runtime ends the remaining tasks and joins its threads.
    fn block_on<T>(self: Arc<Self>, root: impl AsyncFnOnce() -> T) -> io::Result<Option<T>> {
        self.enter();
        let cancellation = self.cancellation.clone();
        let runtime = Builder::new_multi_thread()
            .enable_all()
            .on_thread_start(move || self.enter())
            .build()?;
        let output = runtime.block_on(cancellation.run_until_cancelled(Box::pin(root())));
        runtime.block_on(wait_for_tasks());
        Ok(output)
    }

    fn record_panic(&self, info: &PanicHookInfo) {
        let location = info.location().map(|location| format!(" at {location}"));
        let message = info.payload_as_str().map(|message| format!(": {message}"));
        let description = location.into_iter().chain(message).collect();
        self.first_panic.lock().get_or_insert(description);
        self.cancellation.cancel();
    }
}

async fn wait_for_tasks() {
    let deadline = Instant::now() + DRAIN_TIMEOUT;
    while Handle::current().metrics().num_alive_tasks() > 0 && Instant::now() < deadline {
        tokio::time::sleep(DRAIN_POLL_INTERVAL).await;
    }
}

fn get_current_scope() -> Option<Arc<TaskScope>> {
    CURRENT_SCOPE.try_with(|current| current.get().cloned()).ok().flatten()
}

fn install_panic_hook() {
    static INSTALLATION: Once = Once::new();
    INSTALLATION.call_once(|| {
        let previous_hook = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if let Some(scope) = get_current_scope() {
                scope.record_panic(info);
            }
            previous_hook(info);
        }));
    });
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test]
    async fn a_panic_in_any_task_or_thread_ends_the_scope() {
        let starters: [fn(); 4] = [
            || panic!("planted"),
            || drop(tokio::spawn(async { panic!("planted") })),
            || drop(tokio::task::spawn_blocking(|| panic!("planted"))),
            || spawn_thread("test", || panic!("planted")).unwrap(),
        ];
        for start in starters {
            let result = run_scoped(async move || {
                start();
                pending::<()>().await;
            });

            let message = result.await.unwrap_err().to_string();
            assert!(
                message.contains("task_scope.rs") && message.ends_with(": planted"),
                "{message}"
            );
        }
    }

    #[tokio::test]
    async fn a_panic_in_another_scope_has_no_effect() {
        let (sender, receiver) = oneshot::channel();
        let healthy_scope = run_scoped(async move || receiver.await.unwrap());
        let failing_scope = async {
            let has_failed = run_scoped(async || panic!("planted")).await.is_err();
            sender.send(has_failed).unwrap();
        };

        assert!(tokio::join!(healthy_scope, failing_scope).0.unwrap());
    }

    #[tokio::test]
    async fn detached_tasks_and_threads_end_before_the_scope_returns() {
        let resource = Arc::new(());
        let task_resource = resource.clone();
        let thread_resource = resource.clone();
        let result = run_scoped(async move || {
            let (sender, receiver) = oneshot::channel::<()>();
            tokio::spawn(async move {
                let _owned = (task_resource, sender);
                pending::<()>().await;
            });
            spawn_thread("test", move || drop((receiver.blocking_recv(), thread_resource))).unwrap();
        });

        result.await.unwrap();
        assert_eq!(Arc::strong_count(&resource), 1);
    }
}
