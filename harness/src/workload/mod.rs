//! Seeded writes to the source.

mod builder;
mod encoding;
mod generator;
mod numbering;
mod preset;
pub(crate) mod profile;
mod row_copy;
mod schedule;
mod schema;
mod state;
mod statements;
mod table;
mod value;
mod versions;
mod writer;
mod writing;

pub use generator::PROTECTED_SAMPLE_COUNT;
pub use profile::Profile;
pub use row_copy::RowCopier;
pub use state::{TableTotals, WorkloadState};
pub use table::{SourceDatabase, Table};
pub use value::Kind;
pub use writing::{Pace, SampledChange, Workload, WriteCounters, WriteCounts};

/// Increases whenever the same scenario and seed produce different rows.
pub const GENERATOR_VERSION: u32 = 2;
