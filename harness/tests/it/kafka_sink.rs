//! `sink.type: kafka`, against a real broker and a reader that shares no code with the replicator.

mod capture_fixture;
mod commands;
mod flink_formats;
mod messages;
mod recovery;
mod unlogged_changes;
