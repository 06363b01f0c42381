//! What the batch routes share: a stage that runs a pass on a schedule, and the default way to refresh a table.
//!
//! A batch tool implements [`PassRunner`]. Without a user's file, its pass loads the [`TableCopy`] values that a
//! [`TableRefresher`] prepares.

mod options;
mod refresh;
mod sessions;
mod source_query;
mod stage;
mod state;

pub(super) use options::{RefreshMode, ScheduleOptions};
pub(super) use refresh::{TableCopy, TableRefresher};
pub(super) use sessions::{connect_to_doris, connect_to_source};
pub(super) use source_query::SourceQuery;
pub(super) use stage::{PassRunner, ScheduledDeployment, ScheduledStage};
pub use state::{Pass, PassProgress, Schedule, ScheduleGuard};
