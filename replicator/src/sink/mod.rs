//! Apache Doris: its types and tables, schema changes, and Stream Load.

mod catalog;
mod client;
mod description;
mod encode;
mod fingerprint;
mod layout;
mod load;
mod lookup;
pub mod names;
mod ownership;
pub mod plan;
mod release;
mod removal;
pub mod signature;
pub mod sql;
mod step;
mod types;
mod unicode;
mod upload;

pub use catalog::Catalog;
pub use client::Client;
pub use description::TableDescription;
pub use encode::{Encoder, Rules, Unfit, columns_header, is_storable, is_zero_date};
pub use fingerprint::{Fingerprint, Writers};
pub use layout::{DorisColumn, DorisTable, Layout, SHARD_COLUMN, same_name};
pub use load::{Delivery, Load, Loader, Outcome};
pub use lookup::Lookup;
pub use ownership::{Claim, Claimant, Format1Record, Ownership, Predecessor};
pub use release::Release;
pub use removal::{AuthorizedStep, Consent, OrphanObstacle, OrphanPolicy, OwnershipProof, RemovalGuard};
pub use signature::{Signature, SignatureDetails};
pub use step::{Action, Step};
pub use types::DorisType;
