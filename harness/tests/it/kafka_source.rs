//! The replicator on a real broker, with messages that the tests or its own Kafka sink write.

mod bad_messages;
mod instances;
mod lost_messages;
mod ordering;
mod own_sink;
mod statements;
pub mod topic_fixture;
