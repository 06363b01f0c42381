//! From decoded changes and statements to the commit buffer.

mod message_writer;
mod statement;

use std::collections::BTreeMap;
use std::sync::Arc;

use self::message_writer::MessageWriter;
use super::Settings;
use super::change::{Action, Change, Decoded, Provenance};
use super::completeness::Gap;
use super::conflict::{Conflict, UnloggedChange};
use super::history::{History, rebuild_windows};
use super::location::Location;
use super::order::Verdict;
use super::state::{SavedState, TableState};
use super::statements::{find_cascaded_tables, find_hidden_parent};
use crate::config::Risk;
use crate::model::{Result, TableName};
use crate::source::ChangeWriter;
use crate::status::Status;

/// Row changes in one generation of all tables' windows together.
const GENERATION_ROW_COUNT: usize = 100_000;

pub struct Processor {
    settings: Arc<Settings>,
    status: Arc<Status>,
    generation_row_count: usize,
}

/// What the processing of one message works on.
pub struct MessageContext<'a, H> {
    pub state: &'a mut SavedState,
    pub location: Location<'a>,
    pub history: &'a mut H,
    pub writer: &'a mut ChangeWriter,
}

impl Processor {
    pub fn new(settings: Arc<Settings>, status: Arc<Status>) -> Self {
        Self {
            settings,
            status,
            generation_row_count: 0,
        }
    }

    /// Writes and commits one message. After an error, the state must not be saved.
    pub async fn process(&mut self, message: Decoded, mut context: MessageContext<'_, impl History>) -> Result<()> {
        let commit_ms = match message {
            Decoded::Change(change) => {
                let commit_ms = change.commit_ms;
                self.apply_change(change, &mut context).await?;
                commit_ms
            }
            Decoded::Statement(statement) => {
                self.apply_statement(&statement, &mut context).await?;
                statement.commit_ms
            }
        };
        context.writer.commit(context.location.build_row_span(), commit_ms)
    }

    async fn apply_change(&mut self, mut change: Change, context: &mut MessageContext<'_, impl History>) -> Result<()> {
        let name = change.table.clone();
        let location = context.location;
        self.bound_windows(&mut context.state.tables, count_changes(&change));
        let table = match context.state.tables.get_mut(&*name) {
            Some(table) => table,
            None => {
                let table = self.start_table(context.state, &change, location)?;
                context.state.tables.entry(TableName::clone(&name)).or_insert(table)
            }
        };
        let partition_count = table.order.list_partitions().count();
        let verdict = self.judge(table, &mut change, location, context.history).await?;
        match verdict {
            Verdict::Skip => return Ok(()),
            Verdict::TruncateAndApply => table.completeness.record_empty_table(change.commit_ms),
            Verdict::Apply(_) => {}
        }
        for finding in table.completeness.observe(&change, location.partition.index) {
            self.settings.report(finding, &name, location)?;
        }

        let mut cascaded_tables = Vec::new();
        if let Action::Rows { shape, rows } = &change.action
            && let Some(producer) = context.state.producers.get(&change.provenance.get_producer())
            && !self.settings.kafka.accepts(Risk::Cascades)
        {
            let definitions = &producer.definitions;
            if table.cascades.is_none()
                && let Some(finding) = find_hidden_parent(definitions, &name, &location.partition.topic, &self.settings)
            {
                return Err(Conflict::from(finding).into_error(&name, location));
            }
            let cascades = table
                .cascades
                .get_or_insert_with(|| definitions.list_cascades(&(&*name).into()));
            cascaded_tables = find_cascaded_tables(cascades, shape, rows);
        }

        let provenance = change.provenance;
        let rank = change.get_rank();
        let has_new_partition = table.order.list_partitions().count() > partition_count;
        let mut message = MessageWriter::new(&self.settings, table, &name, location, context.writer);
        if has_new_partition {
            message.check_doris_key()?;
        }
        match verdict {
            Verdict::Apply(recency) => message.write(change, recency)?,
            _ => message.replace_table(change)?,
        }
        for child in cascaded_tables.iter().filter(|child| self.settings.is_selected(child)) {
            let gap = Gap {
                change: UnloggedChange::Cascade(format!("a change of {name} can cascade into it by a foreign key")),
                rank: rank.map_or(0, |rank| rank + 1),
                affects_unseen_rows: false,
            };
            self.add_gap(context.state, child, gap, &provenance, location)?;
        }
        Ok(())
    }

    /// The state of a table at its first change.
    fn start_table(&self, state: &mut SavedState, change: &Change, location: Location) -> Result<TableState> {
        if state
            .streams
            .list_tables()
            .any(|(_, schema)| schema.name == *change.table)
        {
            return Err(Conflict::SecondProducer.into_error(&change.table, location));
        }
        let producer_id = change.provenance.get_producer();
        let has_snapshot =
            |table: &TableState| table.order.has_snapshot() && table.order.get_producer() == Some(producer_id);
        let changes_unseen_row =
            matches!(&change.action, Action::Rows { rows, .. } if rows.iter().any(|row| !row.is_insert));
        // PostgreSQL sends no DDL, so this is all that shows of a rename.
        let is_postgres = change.table.schema.is_some();
        if is_postgres && changes_unseen_row && !state.is_partial && state.tables.values().any(has_snapshot) {
            let cause = "its first message changes a row that no snapshot had, as after a rename of the table";
            self.settings
                .report(UnloggedChange::Rows(cause.into()), &change.table, location)?;
        }
        let producer = state.producers.get_mut(&producer_id);
        let unseen_table = producer.and_then(|producer| producer.take_unseen_table(&change.table));
        Ok(unseen_table.unwrap_or_default())
    }

    /// Removes the rows of `change` that would take a row back.
    async fn judge(
        &self,
        table: &mut TableState,
        change: &mut Change,
        location: Location<'_>,
        history: &mut impl History,
    ) -> Result<Verdict> {
        let name = change.table.clone();
        let describe = |conflict: Conflict| conflict.into_error(&name, location);
        if table.order.is_other_log(location, change) {
            self.switch_log(table, &name, location)?;
        }
        if let Some(rank) = table.order.find_missing_rank(location, change) {
            tracing::debug!("table {name}: reading earlier messages to order the one at {location}");
            if let Err(conflict) = rebuild_windows(history, &name, &mut table.order, rank).await? {
                let can_go_on = table.order.abandon_windows(location, change);
                if !can_go_on {
                    return Err(describe(conflict));
                }
            }
        }
        let received_count = count_changes(change);
        let verdict = table
            .order
            .judge(location, change, &self.settings.kafka)
            .map_err(describe)?;
        let applied_count = if verdict == Verdict::Skip {
            0
        } else {
            count_changes(change)
        };
        if applied_count < received_count {
            self.status
                .repeated_changes
                .inc_by((received_count - applied_count) as u64);
        }
        Ok(verdict)
    }

    fn switch_log(&self, table: &mut TableState, name: &TableName, location: Location) -> Result<()> {
        if !self.settings.kafka.accepts(Risk::LogSwitch) {
            return Err(Conflict::OtherLog.into_error(name, location));
        }
        tracing::warn!("table {name}: positions are of another log from {location} on");
        table.switch_log();
        Ok(())
    }

    /// Reports the gap if the table has rows that it affects. Otherwise such a row may still arrive.
    fn add_gap(
        &self,
        state: &mut SavedState,
        name: &TableName,
        mut gap: Gap,
        provenance: &Provenance,
        location: Location,
    ) -> Result<()> {
        let is_partial = state.is_partial;
        let completeness = &mut state.get_table_mut(provenance.get_producer(), name).completeness;
        if completeness.has_rows_before(provenance) || (gap.affects_unseen_rows && completeness.has_rows()) {
            return self.settings.report(gap.change, name, location);
        }
        gap.affects_unseen_rows |= is_partial && !completeness.has_known_start();
        if !self.settings.kafka.accepts(gap.change.get_risk()) {
            completeness.add_gap(gap);
        }
        Ok(())
    }

    fn bound_windows(&mut self, tables: &mut BTreeMap<TableName, TableState>, added_count: usize) {
        self.generation_row_count += added_count;
        if self.generation_row_count >= GENERATION_ROW_COUNT {
            self.generation_row_count = 0;
            tables
                .values_mut()
                .for_each(|table| table.order.evict_older_generation());
        }
    }
}

fn count_changes(change: &Change) -> usize {
    match &change.action {
        Action::Rows { rows, .. } => rows.len(),
        Action::Truncate | Action::Drop => 1,
    }
}
