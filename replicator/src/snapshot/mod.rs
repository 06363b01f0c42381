//! Bringing rows from the source by reading them: the snapshot, a new table and every repair.
//!
//! There are two kinds of read. A *scan* walks the source's key ranges in parallel and upserts what it finds. A
//! *job* asks the source about particular keys, and deletes those that are gone. The keys come from the log, or
//! from Doris itself: those with some value, or all of them, which is the *sweep* that ends a repair.
//!
//! Either way the rows are held until the stream has passed the offset of reading, and then enter the buffer like any
//! other change, except for the keys that the log wrote meanwhile.

mod fetch;
mod job;
mod orphans;
mod planner;
mod progress;
mod read;

pub use fetch::{Fetch, FetchRequest};
pub use job::JobCause;
pub use orphans::{OrphanAction, OrphanReport};
pub use planner::{Request, Search, SnapshotPlanner};
pub use progress::{KeyRange, SnapshotProgress};
pub use read::{Fetched, Read};
