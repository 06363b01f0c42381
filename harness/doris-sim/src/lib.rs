//! A strict stand-in for the wire behaviour of Apache Doris.
//!
//! One store process holds the catalog, the transactions and the rows. FE and BE processes hold
//! nothing, so each can be added, killed or paused by itself. Every connection has a thread.

mod backend;
mod command;
mod control;
mod control_request;
mod error;
mod fault_kind;
mod frontend;
mod http;
mod rpc;
mod sql;
mod store;
mod tls;
mod value;

use std::io;
use std::sync::{Mutex, MutexGuard};

pub use command::{BackendArgs, Command, FrontendArgs, Limits, NodeArgs, StoreArgs};
pub use control::{Commits, CommittedRow, Control, ControlError, Totals};
pub use fault_kind::FaultKind;

/// Serves as one node. Returns only with the reason why it cannot go on.
pub async fn run(command: Command) -> io::Result<()> {
    let (done, outcome) = tokio::sync::oneshot::channel();
    // Not `spawn_blocking`: a runtime waits for those threads when it shuts down.
    std::thread::spawn(move || {
        done.send(match command {
            Command::Store(args) => store::serve(args),
            Command::Fe(args) => frontend::serve(args),
            Command::Be(args) => backend::serve(args),
        })
    });
    outcome.await.map_err(io::Error::other)?
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("a panic left this state half changed")
}
