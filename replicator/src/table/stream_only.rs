//! A source that has a log and cannot read its tables, such as a Kafka topic. What another source would answer with a
//! copy or a repair is a stop.

use std::fmt::Display;

use super::{Cursor, Declared, TargetTable};
use crate::config::Target;
use crate::model::{CauseKind, Error, Result};
use crate::state::{Alignment, CopyRequest};

impl TargetTable {
    pub fn can_read_source(&self) -> bool {
        self.context.stream_only.is_none()
    }

    /// Fails if the source cannot read tables. `reason` says why a read is needed.
    pub fn check_source_is_readable(&self, index: usize, reason: impl Display) -> Result<()> {
        let Some(stream_only) = &self.context.stream_only else {
            return Ok(());
        };
        Err(Error::table(
            &self.replicators[index].table,
            CauseKind::UnreadableSource,
            format_args!("{reason}, and this source cannot read the table again"),
            &stream_only.resync_remediation,
        ))
    }

    /// Whether this process was started with `--start-over`, on a source that cannot read tables.
    pub fn is_started_over(&self) -> bool {
        self.context
            .stream_only
            .as_ref()
            .is_some_and(|source| source.is_started_over)
    }

    /// What an operator has asked for this source table.
    pub fn get_copy_request(&self, index: usize) -> Option<CopyRequest> {
        let replicator = &self.replicators[index];
        // Such a source lists no table at its start, so `--start-over` saved no request for a new one.
        let implied_request =
            (self.is_started_over() && replicator.applied.is_none()).then_some(CopyRequest::StartOver);
        self.context
            .store
            .get_copy_request(&replicator.table)
            .or(implied_request)
    }

    /// Whether `--start-over` has yet to take effect, which lets the log go over the rows that Doris has.
    pub fn is_starting_over(&self, index: usize) -> bool {
        let replicator = &self.replicators[index];
        let is_unaligned = replicator.applied.is_none() || replicator.alignment == Alignment::Unknown;
        is_unaligned && self.get_copy_request(index) == Some(CopyRequest::StartOver)
    }

    /// To be called before a takeover. The previous pipeline may only be frozen, and a new signature would stop it.
    pub fn check_takeover_is_requested(&self) -> Result<()> {
        let is_requested = (0..self.replicators.len()).any(|index| self.is_starting_over(index));
        if is_requested || self.replicators.is_empty() {
            return Ok(());
        }
        self.check_source_is_readable(0, format_args!("{} was filled from another state directory", self.name))
    }

    /// Such a source shows its tables one at a time, and a table cannot get its shard column later without a rebuild.
    pub fn may_get_later_shards(&self) -> bool {
        let target = Target {
            database: self.name.database.clone(),
            table: self.name.table.clone(),
        };
        let routes = &self.context.pipeline.routes;
        let mut names = self.replicators.iter().map(|replicator| &replicator.table);
        !self.can_read_source() && names.any(|name| routes.may_merge(name.get_namespace(), &name.table, &target))
    }

    /// Whether Doris must follow a drop before the name is declared again. Another source would repair the table.
    pub(super) fn must_finish_drop(&mut self, index: usize, cursor: &Cursor) -> bool {
        let replicator = &self.replicators[index];
        let is_pending = matches!(replicator.declared, Declared::Dropped) && replicator.is_stale;
        is_pending && !self.can_read_source() && !self.is_replaying(cursor)
    }

    /// Whether a source table that is new to this one only streams.
    pub fn skips_first_copy(&self, index: usize) -> bool {
        !self.can_read_source() || self.context.store.is_uncopied(&self.replicators[index].table)
    }
}
