//! What differs between source engines. Each has a directory here that implements [`Database`], and a line in
//! `registry.rs`. The rest of the harness asks the trait, and names no engine.

mod accounts;
mod administration;
mod catalog;
mod deployment;
mod dialect;
mod mysql;
mod postgres;
mod profiling;
mod registry;
mod replication;

pub use accounts::{AccountManagement, AccountPurpose, GrantReview, SchemaGrantees};
pub use administration::{Administration, LogFile, LogSize, ReadCounters};
pub use catalog::{Catalog, CatalogQueries, GeneratorQueries};
pub use deployment::{ContainerSetup, Deployment, Distribution};
pub use dialect::{Dialect, Protocol, SchemaLayout};
pub use profiling::Profiling;
pub use registry::Engine;
pub use replication::{CatchUpQueries, Replication};

pub trait Database: AccountManagement + Administration + Catalog + Deployment + Profiling + Replication {
    /// As `--source` and scenario files spell it.
    fn get_name(&self) -> &'static str;

    fn get_dialect(&self) -> &'static Dialect;

    /// Whether a server of this protocol that reports `version` runs this engine.
    fn matches_version(&self, version: &str) -> bool;

    /// The engine whose SQL and settings it takes from a scenario that has none under its own name.
    fn get_fallback_engine(&self) -> Option<Engine>;
}
