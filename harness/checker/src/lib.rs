//! Reads both ends of a pipeline by SQL and compares every row.
//!
//! A [`Plan`] says which source tables feed which target tables. [`compare`] reads both sides at once, rewrites each
//! value into one form for its type, and lets equal rows cancel byte for byte. Only what is left is looked at
//! further: paired by key, explained by a named [`Loss`] or [`Tolerance`] if one fits, and read again on request.

mod ambiguity;
mod ambiguity_query;
mod catalog_snapshot;
mod compare;
mod coverage;
mod diff;
mod escape;
mod finding_counter;
mod gap;
mod job;
mod kind;
mod layout;
mod leniency;
#[doc(hidden)]
pub mod offline;
mod options;
mod plan;
mod read_error;
mod recheck;
mod report;
mod row;
mod row_history;
mod select;
mod server;
mod table_name;
mod text;
mod unfed;
mod value;

pub use catalog_snapshot::format_shard_name;
pub use cdcbench_connection::{Endpoint, Engine};
pub use compare::{compare, compare_all};
pub use escape::{abbreviate, escape_controls, quoted};
pub use gap::{GapKind, NotCompared};
pub use leniency::{Loss, Tolerance};
pub use options::{Allowance, Options, Progress};
pub use plan::{
    Filter, Plan, Projection, Route, RouteMode, RuleKind, Rules, Selector, SinkTemplate, SourcePattern, TableFilter,
    TargetMapping, Transform, UnusedRule, Zone,
};
pub use read_error::ReadError;
pub use report::{
    ColumnDefinition, ColumnValues, Counts, Example, Field, LossReport, Mismatch, Report, SchemaChange,
    SchemaDifference, TableReport, ToleranceReport, Verdict,
};
pub use row_history::{SourceRowHistory, VersionClassifier, VersionStatus};
pub use server::DORIS_SESSION_ASSIGNMENTS;
pub use table_name::TableName;

/// An invalid URL or option.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InputError(String);
