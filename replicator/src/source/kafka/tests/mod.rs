//! Decoding, ordering and schema changes together, on partitions in memory.

mod canal;
mod fixture;
mod postgres;
mod repeats;
mod schema_changes;
mod statements;
mod streams;

pub use fixture::build_settings;
