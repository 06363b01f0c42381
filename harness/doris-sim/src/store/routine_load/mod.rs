//! Routine Load: jobs that read Kafka in tasks, each of which commits its rows and its offsets together.
//!
//! Jobs belong to the master FE and survive its loss. A task runs on threads of the store, but is bound to one BE: it
//! commits only while that BE responds, and the BE's restart aborts it.

mod commands;
mod definition;
mod job;
mod kafka;
mod parse;
mod scheduler;
mod show;
mod source;
mod task;

use std::collections::BTreeMap;

pub use parse::parse_routine_load;

/// By id. Jobs that have ended are kept.
pub type Jobs = BTreeMap<u64, job::Job>;

type Properties = BTreeMap<String, String>;
/// The next offset to read in each partition.
type Offsets = BTreeMap<i32, i64>;
