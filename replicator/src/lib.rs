//! The reference replicator: MariaDB, MySQL, PostgreSQL and Kafka into Apache Doris, and the databases into Kafka.
//!
//! A [`source`] writes its log into the commit buffer ([`txn`]). `dispatch` routes each committed change to its
//! target tables ([`table`]), which apply any [`transform`] and buffer it, with the rows that a [`snapshot`] reads from
//! the source. The [`sink`] loads the buffers, and `schema_change` alters the tables. The [`runtime`] schedules all of
//! that, and what a restart needs is in [`state`].

mod blocking;
pub mod config;
mod dispatch;
pub mod kafka;
mod lease;
pub mod model;
pub mod runtime;
mod schema_change;
pub mod sink;
pub mod snapshot;
pub mod source;
pub mod state;
pub mod status;
pub mod table;
pub mod transform;
pub mod txn;
