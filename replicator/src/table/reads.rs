//! Which rows of a source table are read next, and what is done with them.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Cursor, TargetTable};
use crate::model::{CauseKind, Error, Result, TableSchema};
use crate::sink::{KeyLookup, Lookup, OrphanObstacle, OrphanPolicy, Ownership};
use crate::snapshot::{FetchRequest, OrphanReport, Request, Search};
use crate::state::Alignment;
use crate::transform;

impl TargetTable {
    /// The next read to start, with the source table's schema. Its result goes to the planner with the same `ticket`.
    pub fn plan_read(
        &mut self,
        index: usize,
        ticket: u64,
        cursor: &Cursor,
    ) -> Option<(Arc<TableSchema>, FetchRequest)> {
        if self.replicators[index].needs_reconciliation() || !self.is_caught_up(cursor) {
            return None;
        }
        let orphan_policy = self.decide_orphan_policy(index);
        let replicator = &mut self.replicators[index];
        let source_schema = replicator.source()?.clone();
        let replicated_schema = replicator.schema()?.clone();
        replicator.planner.set_orphan_policy(orphan_policy);
        let request = match replicator
            .planner
            .next(ticket, self.buffer.written(), self.buffer.loaded())?
        {
            Request::Split => FetchRequest::Split,
            Request::Read(selection) => FetchRequest::Read(selection),
            Request::Search(search) => {
                replicator.shield_unloaded(self.buffer.loaded());
                let is_selective = !search.columns.is_empty();
                let lookup = if self.has_changelog() {
                    KeyLookup::Stream(self.build_stream_lookup(index, &replicated_schema, search))
                } else {
                    KeyLookup::Table(self.build_lookup(index, &replicated_schema, search))
                };
                // A search that Doris cannot narrow down is a sweep, and needs a sweep's proof.
                let lacks_proof = matches!(orphan_policy, OrphanPolicy::Stop(_) | OrphanPolicy::KeepUnexplained);
                if is_selective && !lookup.has_filter() && lacks_proof {
                    self.replace_jobs_with_repair(index);
                    return None;
                }
                FetchRequest::Lookup(lookup)
            }
        };
        Some((source_schema, request))
    }

    /// Writes the reads that the stream has passed into the buffer.
    pub fn release_reads(&mut self, index: usize, cursor: &Cursor) -> Result<()> {
        let orphan_policy = self.decide_orphan_policy(index);
        let (replicator, mut output) = self.build_output(index, cursor);
        output.committed_ms = Timestamp::now().as_millisecond();
        replicator.planner.set_orphan_policy(orphan_policy);
        replicator.release_reads(&mut output)?;
        if let Some(report) = replicator.planner.get_orphan_report() {
            return Err(self.describe_orphans(index, report));
        }
        let has_swept = replicator.planner.take_finished_sweep();
        if has_swept {
            self.clear_history(index);
        }
        if self.replicators[index].needs_repair {
            self.defer(index);
        }
        self.end_finished_copy(index, cursor);
        self.stage_replicators();
        Ok(())
    }

    /// The reads are planned again.
    pub fn discard_reads(&mut self) {
        for replicator in &mut self.replicators {
            replicator.planner.discard_reads();
        }
    }

    /// The table replicator's Doris table must be known to fit `schema`.
    pub fn build_lookup(&self, index: usize, schema: &TableSchema, search: Search) -> Lookup {
        let layout = self.get_layout().expect("the table fits its schema");
        let matched = |id: &u32| {
            let column = schema.columns.iter().find(|column| column.id == *id)?;
            Some((layout.column(&column.name)?, column.kind))
        };
        let matched: Vec<_> = search.columns.iter().map(matched).collect();
        let key_indexes = self.replicators[index]
            .transform()
            .map_or(&schema.key, |mapping| &mapping.locator);
        let key: Vec<_> = key_indexes
            .iter()
            .filter_map(|&column| layout.column(&schema.columns[column].name))
            .cloned()
            .collect();
        // Rows that cannot be traced to their source row, or told from other shards' rows, must not be found.
        let is_blind = key.len() < key_indexes.len() || self.has_indistinct_rows();
        Lookup {
            table: self.get_load_table().clone(),
            key,
            source_types: key_indexes.iter().map(|&column| schema.columns[column].kind).collect(),
            shard: layout
                .has_shard()
                .then(|| transform::shard(&self.context.pipeline, &schema.name)),
            filter: (!matched.is_empty())
                .then(|| Lookup::matching(&matched, &search.values))
                .flatten(),
            after: search.after,
            limit: if is_blind { 0 } else { search.limit },
        }
    }

    fn replace_jobs_with_repair(&mut self, index: usize) {
        let replicator = &mut self.replicators[index];
        replicator.planner.discard_reads();
        replicator.lower_alignment(Alignment::ColumnsOnly);
        replicator.needs_repair = true;
        self.defer(index);
    }

    fn describe_orphans(&self, index: usize, report: OrphanReport) -> Error {
        let table = &self.replicators[index].table;
        let reason = match report.obstacle {
            None => "they were there before this pipeline, or something else has written them",
            Some(OrphanObstacle::UsersTable) => "the replicator did not make that table",
            Some(OrphanObstacle::PossibleTruncate) => "they may have been truncated, which the pipeline file skips",
            Some(OrphanObstacle::History) => "they may be history that is meant to be kept",
        };
        let cause = format!(
            "{} has {} rows that the source lacks, and {reason}",
            self.name, report.orphan_count
        );
        let mut way_to_delete = format!("start once with --copy-again {table}");
        if report.obstacle == Some(OrphanObstacle::UsersTable) {
            way_to_delete += " or set `schema.change.behavior: evolve`";
        }
        let has_shard = self.get_layout().is_some_and(|layout| layout.has_shard());
        let way_to_keep = match report.obstacle {
            Some(_) => "list `truncate.table` and `drop.table` in the sink's `exclude.schema.changes`",
            None if self.ownership == Ownership::User && !has_shard => "set `sink.shards-are-disjoint: true`",
            None => "route the table to another name",
        };
        Error::table(
            table,
            CauseKind::ProtectedData,
            cause,
            format_args!("to delete them, {way_to_delete}; to keep them, {way_to_keep}"),
        )
    }
}
