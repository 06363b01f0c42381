//! The commit buffer: nothing leaves it until its transaction has committed.

mod reader;
mod record;
mod spill;
#[cfg(test)]
mod tests;
mod writer;

pub use reader::{Batch, ChangeReader};
pub use record::{Commit, CopyScope, CopyStage, DeleteCause, Event, Image, Record, Records, Repair, TableId};
pub(crate) use spill::SpillFile;
pub use writer::ChangeWriter;
