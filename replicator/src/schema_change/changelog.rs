//! Following a source table's schema, truncate or drop in a sink that is a changelog.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::Instant;

use super::removal::describe_blocked_truncate;
use super::{TableTask, TargetOperations};
use crate::config::ChangeKind;
use crate::lease;
use crate::model::{CauseKind, Error, PipelineId, Position, Result, TableSchema};
use crate::sink::changelog::{Changelog, Control, CopyNeed, SchemaPlan, StreamDescription, StreamName};
use crate::sink::plan::permits;
use crate::sink::signature::format_source_address;
use crate::sink::{Consent, OrphanPolicy};
use crate::snapshot::{SnapshotPlanner, SnapshotProgress};
use crate::state::{Alignment, CopyRequest};
use crate::table::TargetTable;

/// How long a table's changes wait while its rows are sent again. The rest follows in later tasks.
const RESEND_TIME_SLICE: Duration = Duration::from_secs(1);

/// At the start of a session: compares each table's streams with the saved state. It also opens all topics at once.
pub async fn check_saved_streams(
    tables: impl Iterator<Item = &mut TargetTable>,
    changelog: &dyn Changelog,
    end_position: &Position,
) -> Result<()> {
    let check_table = async |table: &mut TargetTable| {
        let mut streams = Vec::new();
        for index in 0..table.replicators.len() {
            streams.extend(changelog.describe_stream(&table.name_stream(index)).await?);
            table.context.status.record_activity();
        }
        table.compare_streams(&streams, end_position);
        Ok(())
    };
    try_join_all(tables.map(check_table)).await.map(drop)
}

impl<'a> TargetOperations for TableTask<'a, &'a dyn Changelog> {
    async fn follow_replicated_schema(&mut self, index: usize, schema: Arc<TableSchema>) -> Result<()> {
        self.flush_buffer().await?;
        let name = self.table.name_stream(index);
        let stream = self.catalog.describe_stream(&name).await?;
        if let Some(stream) = &stream {
            self.claim_stream(index, &name, stream).await?;
            if !self.is_own_stream(stream) {
                self.drop_vanished_shards(index, &name.topic).await?;
            }
        }
        self.table.adopt_topic(&name.topic);
        self.finish_purge(&name).await?;
        self.table.record_kept_deletes(index);
        let plan = self.table.plan_stream(index, &schema, stream.as_ref());
        self.check_plan(index, &plan)?;

        let is_first_sight = self.table.replicators[index].applied.is_none();
        let reads_source = self.needs_source_copy(index, &plan, stream.as_ref());
        let starts_copy = reads_source || plan.copy_need == CopyNeed::FromSentRows;
        let replicator = &mut self.table.replicators[index];
        replicator.is_dirty |= replicator.applied.as_ref() != Some(&schema);
        replicator.applied = Some(schema);
        if reads_source {
            // If this is as far as we get, the next start announces the copy again.
            replicator.lower_alignment(Alignment::ColumnsOnly);
        }
        let mut stream = match stream {
            Some(stream) if stream.schema == plan.schema && !starts_copy => stream,
            _ => self.publish_schema(&name, &plan, starts_copy).await?,
        };

        if reads_source && plan.starts_empty {
            self.table.context.status.repairs.inc_by((!is_first_sight).into());
            self.table.start_copy(index, SnapshotProgress::copying());
        } else if reads_source || self.table.replicators[index].needs_repair {
            self.table.start_repair(index);
        }
        self.table.stage_replicators();
        let resend_deadline = Instant::now() + RESEND_TIME_SLICE;
        let has_scan = self.table.replicators[index].planner.has_scan();
        while stream.needs_resend && !has_scan && Instant::now() < resend_deadline {
            stream = self
                .catalog
                .resend_page(&name, &|| self.lease.check_unexpired())
                .await?;
        }
        self.table.bind_stream(index, &stream, self.cursor);
        Ok(())
    }

    async fn truncate_source_table(&mut self, index: usize) -> Result<bool> {
        let context = self.table.context.clone();
        let Some(schema) = self.table.replicators[index].schema().cloned() else {
            return Ok(false);
        };
        let policy = &context.pipeline.schema_changes;
        if !permits(policy, ChangeKind::TruncateTable, &schema.name)? {
            return Ok(false);
        }
        let name = self.table.name_stream(index);
        match self.table.decide_orphan_policy(index) {
            OrphanPolicy::Delete(_) => {}
            OrphanPolicy::Stop(obstacle) => return Err(describe_blocked_truncate(&schema, &name.topic, obstacle)),
            OrphanPolicy::Keep | OrphanPolicy::KeepUnexplained => {
                tracing::warn!(
                    "{} was truncated, and topic {} gets no deletes, since it keeps history",
                    schema.name,
                    name.topic
                );
                return Ok(false);
            }
        }
        // The truncate is part of a load, so it commits together with its position in the log.
        self.table.buffer_truncate(index, self.cursor);
        let replicator = &mut self.table.replicators[index];
        // From an empty table on, the log has every row.
        replicator.planner = SnapshotPlanner::new(None);
        replicator.is_dirty = true;
        replicator.count(self.cursor);
        self.flush_buffer().await?;
        self.finish_purge(&name).await?;
        self.table.end_finished_copy(index, self.cursor);
        Ok(true)
    }

    async fn drop_source_table(&mut self, index: usize) -> Result<()> {
        let context = self.table.context.clone();
        let table = self.table.replicators[index].table.clone();
        if self.table.replicators[index].applied.is_none() {
            return self.forget_source_table(index).await;
        }
        if !permits(&context.pipeline.schema_changes, ChangeKind::DropTable, &table)? {
            self.table.record_history(index);
        } else if self.table.record.history.contains(&table) {
            tracing::warn!("{table} was dropped or renamed, and its topic gets no deletes, since it keeps history");
        } else {
            self.publish_drop(index).await?;
        }
        self.forget_source_table(index).await
    }

    async fn forget_source_table(&mut self, index: usize) -> Result<()> {
        self.flush_buffer().await?;
        let replicator = &mut self.table.replicators[index];
        let was_applied = replicator.applied.is_some();
        replicator.forget_target();
        replicator.is_stale = false;
        if was_applied {
            return self.save_position().await;
        }
        self.table.stage_replicators();
        Ok(())
    }

    async fn promote_rebuilt_table(&mut self) -> Result<()> {
        unreachable!("a changelog has no staging table and no steps")
    }
}

impl<'a> TableTask<'a, &'a dyn Changelog> {
    /// Stops unless this pipeline may continue the stream, or start it again.
    async fn claim_stream(&self, index: usize, name: &StreamName, stream: &StreamDescription) -> Result<()> {
        let table = &self.table.replicators[index].table;
        let build_error =
            |cause: String, remediation: &str| Error::table(table, CauseKind::UnusableTarget, cause, remediation);
        let origin = &stream.schema.origin;
        let topic = &name.topic;
        if !self.is_own_stream(stream) {
            if let Some(pipeline_id) = PipelineId::parse(&origin.pipeline_id)
                && let Some(connection) = lease::find_instance(&**self.source.lock().await, pipeline_id).await?
            {
                let cause = format!(
                    "another instance is writing it to topic {topic}, with connection {} on the source",
                    connection.0
                );
                return Err(build_error(cause, "stop that instance, and start this one again"));
            }
            let is_same_server = origin.source_address == format_source_address(&self.table.context.pipeline);
            if !is_same_server && self.table.get_copy_request(index) != Some(CopyRequest::StartOver) {
                let cause = format!(
                    "another pipeline writes it to topic {topic} from another server, {}",
                    origin.source_address
                );
                let remediation = "give each pipeline a `sink.shard-name` or topics of its own; or take it over with \
                                   --start-over, which deletes the rows that this source lacks";
                return Err(build_error(cause, remediation));
            }
        }
        if !stream.is_intact && self.table.get_consent(index) == Consent::Absent {
            let cause = format!(
                "topic {topic} no longer has messages that the state directory lacks, so it is unknown which rows its \
                 consumers hold"
            );
            let remediation = format!(
                "start once with --copy-again {table} or --start-over to send every row again; consumers get no \
                 delete for a row that has vanished meanwhile"
            );
            return Err(build_error(cause, &remediation));
        }
        Ok(())
    }

    /// At a takeover: follows the drops of merged tables that happened while no saved state knew of those tables.
    async fn drop_vanished_shards(&self, index: usize, topic: &str) -> Result<()> {
        let pipeline = &self.table.context.pipeline;
        if pipeline.schema_changes.skips(ChangeKind::DropTable) {
            return Ok(());
        }
        let mut source_tables = self.catalog.list_source_tables(topic).await?;
        source_tables.retain(|table| self.table.lacks_selected_table(table));
        for table in source_tables {
            let name = StreamName::new(pipeline, &table, &self.table.name);
            let stream = self.catalog.describe_stream(&name).await?;
            let Some(stream) = stream.filter(|stream| stream.is_intact) else {
                continue;
            };
            self.finish_purge(&name).await?;
            if stream.is_dropped {
                continue;
            }
            // A missing privilege hides a table too.
            if self.table.get_copy_request(index) != Some(CopyRequest::StartOver) {
                return Err(Error::table(
                    &table,
                    CauseKind::ProtectedData,
                    format_args!("topic {topic} has its rows, and the source no longer shows it"),
                    "to delete them, start once with --start-over; to keep them, add it to `tables.exclude`",
                ));
            }
            self.publish(&name, Control::Drop).await?;
            self.finish_purge(&name).await?;
        }
        Ok(())
    }

    fn is_own_stream(&self, stream: &StreamDescription) -> bool {
        stream.schema.origin.pipeline_id == self.table.context.store.get_pipeline_id().to_string()
    }

    /// Whether every row must be read from the source table, and sent.
    fn needs_source_copy(&self, index: usize, plan: &SchemaPlan, stream: Option<&StreamDescription>) -> bool {
        let replicator = &self.table.replicators[index];
        let is_needed_by_plan = match plan.copy_need {
            CopyNeed::None => false,
            CopyNeed::FromSentRows => stream.is_some_and(|stream| stream.is_partial),
            CopyNeed::FromSource => true,
        };
        if replicator.applied.is_none() {
            return !self.table.skips_first_copy(index) || (is_needed_by_plan && stream.is_some());
        }
        is_needed_by_plan || !replicator.is_aligned()
    }

    /// Stops on a change that the pipeline file forbids, or that would remove history.
    fn check_plan(&self, index: usize, plan: &SchemaPlan) -> Result<()> {
        let table = &self.table.replicators[index].table;
        for kind in &plan.change_kinds {
            permits(&self.table.context.pipeline.schema_changes, *kind, table)?;
        }
        let has_history = self.table.record.history.contains(table);
        if plan.needs_reset && has_history && self.table.get_consent(index) == Consent::Absent {
            return Err(Error::table(
                table,
                CauseKind::ProtectedData,
                "its key has changed, so every row must be deleted under the old one, and some may be history",
                format_args!("route it to another name, or start once with --copy-again {table} to delete them"),
            ));
        }
        Ok(())
    }

    async fn publish_schema(
        &mut self,
        name: &StreamName,
        plan: &SchemaPlan,
        starts_copy: bool,
    ) -> Result<StreamDescription> {
        self.save_position().await?;
        if plan.needs_reset {
            self.publish(name, Control::Reset).await?;
            self.finish_purge(name).await?;
        }
        let schema = Box::new(plan.schema.clone());
        let stream = self.publish(name, Control::Schema { schema, starts_copy }).await?;
        let changes = &self.table.context.status.schema_changes;
        changes.inc_by(plan.change_kinds.len() as u64);
        Ok(stream)
    }

    async fn publish_drop(&mut self, index: usize) -> Result<()> {
        self.flush_buffer().await?;
        let name = self.table.name_stream(index);
        let stream = self.catalog.describe_stream(&name).await?;
        let Some(stream) = stream.filter(|stream| self.is_own_stream(stream)) else {
            return Ok(());
        };
        self.claim_stream(index, &name, &stream).await?;
        self.finish_purge(&name).await?;
        if stream.is_intact && !stream.is_dropped {
            self.save_position().await?;
            self.publish(&name, Control::Drop).await?;
            self.finish_purge(&name).await?;
        }
        Ok(())
    }

    /// With the buffer idle: saves the table replicators' records with the position, so that a restart publishes
    /// nothing from before it.
    async fn save_position(&mut self) -> Result<()> {
        let store = self.table.context.store.clone();
        let position = self.table.pass(self.cursor);
        store.stage([position].into_iter().chain(self.table.take_replicator_changes()));
        store.commit().await
    }

    async fn publish(&self, name: &StreamName, record: Control) -> Result<StreamDescription> {
        self.catalog
            .publish(name, record, &|| self.lease.check_unexpired())
            .await
    }

    async fn finish_purge(&self, name: &StreamName) -> Result<()> {
        self.catalog.finish_purge(name, &|| self.lease.check_unexpired()).await
    }
}
