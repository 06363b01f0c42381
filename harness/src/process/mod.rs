//! Child processes: supervision, CPU and memory. All calls that differ between systems are in here.

mod blocking;
mod child;
mod host;
mod kernel;
mod launch;
mod ledger;
mod log_file;
mod log_pipe;
mod ports;
pub mod subreaper;
mod supervisor;
mod tree;
mod usage;

pub use child::Process;
pub use host::{Host, ServerUser, read_memory_limit};
pub use kernel::Kernel;
pub use launch::Launch;
pub use ledger::{Entry, Ledger};
pub use nix::sys::signal::Signal;
pub use supervisor::Supervisor;
pub use tree::{is_alive, members};
pub use usage::Usage;
