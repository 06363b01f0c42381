//! What the harness watches during a run.

pub mod anomaly;
pub mod commit_audit;
mod host;
mod ingest;
mod latency;
mod monitor;
mod passes;
mod probe;
mod progress;
mod queries;
mod recorder;
mod source_watch;

pub use host::ensure_disk_space;
pub use ingest::{IngestCounters, IngestCursor};
pub use latency::{LatencyTracker, TargetState};
pub use monitor::Monitor;
pub use passes::{PassObserver, ReaderProbe};
pub use probe::{KafkaTopics, add_kafka_evidence, list_table_writes};
pub use progress::Progress;
pub use queries::run_queries;
pub use recorder::{Recorder, Recording};
pub use source_watch::{Authorship, SourceWatch};
