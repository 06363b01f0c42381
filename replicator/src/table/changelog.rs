//! The decisions for a target whose sink is a changelog. Each of its source tables has a stream of its own.

use std::time::Duration;

use tokio::time::Instant;

use super::replicator::{RowEncoder, append_entry};
use super::{Cursor, TableReplicator, TargetTable};
use crate::kafka::protocol::StreamOrigin;
use crate::model::{Column, Position, TableName, TableSchema};
use crate::sink::changelog::{
    EntryEncoder, Operation, SchemaChange, SchemaPlan, StreamDescription, StreamLookup, StreamName,
};
use crate::sink::signature::format_source_address;
use crate::snapshot::Search;
use crate::source::holds_instants;
use crate::state::Alignment;
use crate::transform;

/// The time that a table has for its changes between two parts of a resend.
const RESEND_PAUSE: Duration = Duration::from_millis(200);

impl TargetTable {
    pub fn has_changelog(&self) -> bool {
        self.context.pipeline.sink.get_kafka().is_some()
    }

    pub fn name_stream(&self, index: usize) -> StreamName {
        StreamName::new(&self.context.pipeline, &self.replicators[index].table, &self.name)
    }

    /// At the start of a session. If a stream has had loads that the saved state does not know, the table is sent
    /// again, and takes nothing from the log before `end_position`, which would put old rows over newer ones.
    pub fn compare_streams(&mut self, streams: &[StreamDescription], end_position: &Position) {
        let store = self.context.store.clone();
        let attempt_count = store.count_load_attempts(&self.name);
        let is_unknown =
            |(pipeline_id, attempt_number)| pipeline_id != store.get_pipeline_id() || attempt_number > attempt_count;
        let mut last_loads = streams.iter().filter_map(|stream| stream.last_load);
        if self.is_fed() && last_loads.any(is_unknown) {
            tracing::warn!(
                "{} is sent again, because its topic has had loads that the saved state does not know",
                self.name
            );
            self.detach_replicators();
            store.stage([self.skip_to(end_position)]);
        }
    }

    /// If the target had another topic, `topic` lacks its changes since then, even where it has an intact stream.
    pub fn adopt_topic(&mut self, topic: &str) {
        match self.record.topic.replace(topic.to_owned()) {
            Some(saved_topic) if saved_topic == topic => return,
            Some(saved_topic) => {
                tracing::warn!(
                    "{} is sent again, because it has moved from topic {saved_topic} to {topic}",
                    self.name
                );
                for replicator in &mut self.replicators {
                    replicator.lower_alignment(Alignment::ColumnsOnly);
                }
                self.stage_replicators();
            }
            None => {}
        }
        self.stage_table();
    }

    /// Whether the file sends `source_table` here, and neither the source nor the saved state has such a table.
    pub fn lacks_selected_table(&self, source_table: &TableName) -> bool {
        let pipeline = &self.context.pipeline;
        let is_known = self
            .replicators
            .iter()
            .any(|replicator| replicator.table == *source_table);
        let is_selected = pipeline
            .source
            .tables
            .matches(source_table.get_namespace(), &source_table.table);
        !is_known && is_selected && transform::targets(pipeline, source_table).contains(&self.name)
    }

    /// `schema` is the replicated one, after any transform rule.
    pub fn plan_stream(&self, index: usize, schema: &TableSchema, stream: Option<&StreamDescription>) -> SchemaPlan {
        let replicator = &self.replicators[index];
        // A transform rule keeps the id of a column that it copies, but not the source's note on it.
        let source_columns = replicator.source().map_or(&[][..], |source| &source.columns);
        let is_instant = |column: &Column| {
            let source_column = source_columns.iter().find(|other| other.id == column.id);
            source_column.is_some_and(holds_instants)
        };
        let stream = stream.filter(|stream| stream.is_intact);
        let change = SchemaChange {
            published: stream.map(|stream| &stream.schema),
            is_dropped: stream.is_some_and(|stream| stream.is_dropped),
            baseline: replicator.get_baseline(),
            new: schema,
            holds_instants: &is_instant,
        };
        let origin = StreamOrigin {
            pipeline_id: self.context.store.get_pipeline_id().to_string(),
            source_address: format_source_address(&self.context.pipeline),
            source_table: replicator.table.clone(),
            next_column_id: 0,
            former_column_names: Default::default(),
            keeps_history: self.record.history.contains(&replicator.table),
        };
        change.plan(self.name_stream(index).table, origin)
    }

    /// Lets the table replicator write entries for its stream as `stream` describes it.
    pub fn bind_stream(&mut self, index: usize, stream: &StreamDescription, cursor: &Cursor) {
        let encoder = EntryEncoder::new(self.name_stream(index).id, stream);
        self.replicators[index].bind(RowEncoder::Changelog(encoder), false);
        self.end_finished_copy(index, cursor);
    }

    /// Buffers the end of a copy that the stream has announced, once all of its rows have been buffered or sent again.
    pub fn end_finished_copy(&mut self, index: usize, cursor: &Cursor) {
        if awaits_resend(&self.replicators[index]) {
            self.resend_due_at.get_or_insert_with(|| Instant::now() + RESEND_PAUSE);
            return;
        }
        let (replicator, mut output) = self.build_output(index, cursor);
        let is_finished = !replicator.planner.has_scan() && !replicator.needs_reconciliation();
        if let Some(RowEncoder::Changelog(encoder)) = &mut replicator.encoder
            && encoder.is_copy_open
            && is_finished
        {
            encoder.is_copy_open = false;
            append_entry(encoder, Operation::CopyEnd, &[], &mut output);
        }
    }

    /// Has the streams reconciled again whose resend is due to go on.
    pub(super) fn defer_due_resends(&mut self) {
        if self.resend_due_at.take_if(|due_at| *due_at <= Instant::now()).is_none() {
            return;
        }
        for index in 0..self.replicators.len() {
            if awaits_resend(&self.replicators[index]) {
                self.replicators[index].is_stale = true;
                self.defer(index);
            }
        }
    }

    pub fn buffer_truncate(&mut self, index: usize, cursor: &Cursor) {
        let (replicator, mut output) = self.build_output(index, cursor);
        if let Some(RowEncoder::Changelog(encoder)) = &replicator.encoder {
            append_entry(encoder, Operation::Truncate, &[], &mut output);
        }
    }

    /// The stream must have `schema`.
    pub(super) fn build_stream_lookup(&self, index: usize, schema: &TableSchema, search: Search) -> StreamLookup {
        let find_column = |id: &u32| schema.columns.iter().position(|column| column.id == *id);
        let mapping = self.replicators[index].transform();
        StreamLookup {
            stream: self.name_stream(index).id,
            returned_columns: mapping.map_or(&schema.key, |mapping| &mapping.locator).clone(),
            matched_columns: search.columns.iter().map(find_column).collect(),
            values: search.values,
            after: search.after,
            limit: search.limit,
        }
    }
}

/// A read of the source table goes first, since the rows that it sends need no resend.
fn awaits_resend(replicator: &TableReplicator) -> bool {
    let needs_resend = matches!(&replicator.encoder, Some(RowEncoder::Changelog(encoder)) if encoder.needs_resend);
    needs_resend && !replicator.planner.has_scan()
}
