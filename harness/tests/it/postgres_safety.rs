//! The replicator neither harms its PostgreSQL source nor draws wrong conclusions from the catalog.

mod application;
mod continuity;
mod encoding;
pub mod helpers;
mod keys;
mod publications;
mod remedies;
mod slots;
mod teardown;
mod waits;
