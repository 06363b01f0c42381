//! From the source's records to the target tables, so that a table that has to wait holds up no other.
//!
//! A table normally takes each change as it is read. While it waits for a task or for a load that keeps failing, its
//! changes go to a backlog of its own, which it replays afterwards.

mod backlog;
mod dispatcher;
mod slot;
mod table_set;

pub use dispatcher::{ChangeDispatcher, DispatchInput, LastBatch};
pub use slot::{TableSlot, TaskInput};
pub use table_set::TableSet;
