//! Where the sources and the target run.

mod account_policy;
mod cache_directory;
mod choice;
pub mod containers;
mod environment;
mod external;
mod java;
pub mod kafka;
mod local;
mod node;
mod provider;
mod readiness;
mod request;
pub mod s3;

pub use account_policy::{AccountPolicy, OwnAccounts};
pub use cache_directory::installed_home;
pub use choice::Choice;
pub use environment::Environment;
pub use external::EnvironmentFile;
pub use external::leftovers::abandoned_runs;
pub use java::{find_java, read_java_version};
pub(crate) use local::{Binaries, LocalServer};
pub use node::{NodeId, Role, ServerNode};
pub use request::{Capability, Cluster, Request, SimTls};
