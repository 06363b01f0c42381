//! Applies a statement's effects to the tables.

use super::{MessageContext, Processor};
use crate::config::{MessageFormat, Risk};
use crate::model::{Result, TableName};
use crate::source::kafka::change::LoggedStatement;
use crate::source::kafka::completeness::Gap;
use crate::source::kafka::conflict::{Conflict, UnloggedChange};
use crate::source::kafka::evolution::ColumnEdits;
use crate::source::kafka::history::History;
use crate::source::kafka::statements::{Effect, find_hidden_parent, list_effects};
use crate::source::mysql::definitions::Statement;

impl Processor {
    pub(super) async fn apply_statement(
        &mut self,
        logged: &LoggedStatement,
        context: &mut MessageContext<'_, impl History>,
    ) -> Result<()> {
        if logged.statement == Statement::Harmless {
            return Ok(());
        }
        let producer_id = logged.provenance.get_producer();
        let producer = context.state.producers.entry(producer_id).or_default();
        let is_new = producer.record_statement(logged);
        // Canal can give two drops the same time, so its table's other changes decide which is a repeat.
        let is_judged_later =
            matches!(logged.statement, Statement::DropTables(_)) && logged.provenance.get_position().is_none();
        if !is_new && !is_judged_later {
            return Ok(());
        }
        let definitions = &context.state.producers[&producer_id].definitions;
        let mut effects = list_effects(&logged.statement, definitions, context.state, &self.settings);
        if logged.provenance.is_snapshot() {
            effects.clear();
        }
        if is_new {
            let producer = context.state.producers.entry(producer_id).or_default();
            producer.define(logged, &self.settings);
            context
                .state
                .tables
                .values_mut()
                .for_each(|table| table.cascades = None);
        }
        for (name, effect) in effects {
            self.check_log(&name, logged, context)?;
            match effect {
                Effect::Create => self.create_table(&name, logged, context).await?,
                Effect::Drop => self.drop_table(&name, logged, context).await?,
                Effect::EditColumns(edits) => {
                    self.edit_columns(&name, &edits, logged, context)?;
                    self.check_parents(&name, logged, context)?;
                }
                Effect::Rewrite(change) => {
                    let gap = build_gap(change, logged);
                    self.add_gap(context.state, &name, gap, &logged.provenance, context.location)?;
                }
                Effect::Fill(change) => {
                    let gap = Gap {
                        affects_unseen_rows: true,
                        ..build_gap(change, logged)
                    };
                    self.add_gap(context.state, &name, gap, &logged.provenance, context.location)?;
                }
            }
        }
        Ok(())
    }

    /// A statement that has a lower position than the table's changes, and a later time, is of another log.
    fn check_log<H>(&self, name: &TableName, logged: &LoggedStatement, context: &mut MessageContext<H>) -> Result<()> {
        let Some(position) = logged.provenance.get_position() else {
            return Ok(());
        };
        let table = context.state.get_table_mut(position.producer, name);
        let has_lower_rank = position.get_rank() < table.order.get_max_rank();
        if !has_lower_rank || logged.commit_ms <= table.completeness.get_max_commit_ms() {
            return Ok(());
        }
        if table.schema.get_schema().is_none() {
            table.switch_log();
            return Ok(());
        }
        self.switch_log(table, name, context.location)
    }

    async fn create_table(
        &mut self,
        name: &TableName,
        logged: &LoggedStatement,
        context: &mut MessageContext<'_, impl History>,
    ) -> Result<()> {
        let table = context.state.get_table_mut(logged.provenance.get_producer(), name);
        if logged.provenance.get_position().is_some() {
            return self.drop_table(name, logged, context).await;
        }
        if table.schema.get_schema().is_none() {
            table.completeness.record_empty_table(logged.commit_ms);
        } else if self.settings.kafka.format == MessageFormat::CanalJson {
            self.drop_table(name, logged, context).await?;
        }
        Ok(())
    }

    async fn drop_table(
        &mut self,
        name: &TableName,
        logged: &LoggedStatement,
        context: &mut MessageContext<'_, impl History>,
    ) -> Result<()> {
        if let Some(position) = logged.provenance.get_position() {
            let table = context.state.get_table_mut(position.producer, name);
            let is_unseen = table.schema.get_schema().is_none();
            let has_only_later_rows = table.completeness.has_only_rows_after(&logged.provenance);
            if is_unseen {
                table.completeness.record_empty_table(logged.commit_ms);
            }
            if is_unseen || has_only_later_rows {
                table.order.discard_below(position.get_rank());
                return Ok(());
            }
        }
        self.apply_change(logged.build_drop(name), context).await
    }

    fn edit_columns<H>(
        &self,
        name: &TableName,
        edits: &ColumnEdits,
        logged: &LoggedStatement,
        context: &mut MessageContext<H>,
    ) -> Result<()> {
        let table = context.state.get_table_mut(logged.provenance.get_producer(), name);
        let position = logged.provenance.get_position();
        let is_among_rows = self.settings.kafka.format == MessageFormat::CanalJson;
        let is_ordered = is_among_rows || (position.is_some() && table.order.get_producer().is_some());
        let has_only_later_rows = table.completeness.has_only_rows_after(&logged.provenance);
        let misreads_older_rows = |column_name: &str| {
            UnloggedChange::Values(format!(
                "rows arrived out of order with the statement that changed column `{column_name}`"
            ))
        };
        if table.schema.get_schema().is_none() {
            let renamed = edits.changed.iter().filter(|(old, new)| old != new).map(|(old, _)| old);
            if let Some(column_name) = renamed.chain(&edits.dropped).next() {
                table
                    .completeness
                    .add_gap(build_gap(misreads_older_rows(column_name), logged));
            }
            return Ok(());
        }
        if !is_ordered || has_only_later_rows {
            return Ok(());
        }
        let Some(altered) = table.schema.alter(edits, logged.get_rank()) else {
            return Ok(());
        };
        if let Some(column_name) = &altered.reused_name {
            let mut gap = build_gap(misreads_older_rows(column_name), logged);
            if position.is_some_and(|position| position.get_rank() < table.order.get_max_rank()) {
                self.settings.report(gap.change.clone(), name, context.location)?;
            }
            // Canal's rows of the statement's own second are on either side of it.
            let has_other_partitions = table
                .order
                .list_partitions()
                .any(|(partition, _)| partition != context.location.partition);
            gap.rank += u128::from(has_other_partitions);
            table.completeness.add_gap(gap);
        }
        context.writer.declare(altered.schema);
        Ok(())
    }

    /// For a foreign key that is added to a table whose rows may never change again.
    fn check_parents<H>(
        &self,
        name: &TableName,
        logged: &LoggedStatement,
        context: &mut MessageContext<H>,
    ) -> Result<()> {
        let producer_id = logged.provenance.get_producer();
        let table = context.state.get_table_mut(producer_id, name);
        let Some((partition, _)) = table.order.list_partitions().next() else {
            return Ok(());
        };
        let topic = partition.topic.clone();
        let definitions = &context.state.producers[&producer_id].definitions;
        match find_hidden_parent(definitions, name, &topic, &self.settings) {
            Some(finding) if !self.settings.kafka.accepts(Risk::Cascades) => {
                Err(Conflict::from(finding).into_error(name, context.location))
            }
            _ => Ok(()),
        }
    }
}

fn build_gap(change: UnloggedChange, logged: &LoggedStatement) -> Gap {
    Gap {
        change,
        rank: logged.get_rank().unwrap_or(0),
        affects_unseen_rows: false,
    }
}
