//! Running one step of a schema change, and confirming it in the catalog.

use std::time::Duration;

use tokio::time::sleep;

use super::Attempt;
use crate::model::{CauseKind, Error, Result};
use crate::sink::doris_error::DorisError;
use crate::sink::{Action, ColumnAttributes, DorisTable, Release, Step, TableDefinition, sql};

const JOB_POLL: Duration = Duration::from_millis(100);

impl Attempt<'_> {
    /// A step that Doris rejects, or that would not have its intended result, is an [`Error::Table`].
    pub(super) async fn execute(
        &mut self,
        step: &Step,
        release: Release,
        check_permission: impl Fn() -> Result<()>,
    ) -> Result<()> {
        match &step.action {
            Action::CreateLike(model) => {
                self.sync().await?;
                let definition = self.fetch_definition(model).await?;
                self.allow_names_in(&definition.body).await?;
                self.apply_step(step, release, check_permission).await?;
                self.check_copy(&step.table, &definition).await
            }
            Action::AddColumn(column) if column.default.as_deref() == Some("") => {
                self.check_light_schema_change(&step.table).await?;
                self.apply_step(step, release, check_permission).await
            }
            _ => self.apply_step(step, release, check_permission).await,
        }
    }

    /// `LIKE` copies no rollup, materialized view or constraint, and can alter a default or a comment.
    async fn check_copy(&mut self, copy: &DorisTable, expected: &TableDefinition) -> Result<()> {
        if self.fetch_definition(copy).await? == *expected {
            return Ok(());
        }
        Err(Error::table(
            copy,
            CauseKind::RejectedStatement,
            "`CREATE TABLE ... LIKE` does not copy all of its definition",
            "repair the table",
        ))
    }

    /// A backend that rewrites the rows to add a column stores an empty default as NULL.
    async fn check_light_schema_change(&mut self, table: &DorisTable) -> Result<()> {
        if self
            .fetch_create_statement(table)
            .await?
            .contains(r#""light_schema_change" = "true""#)
        {
            return Ok(());
        }
        Err(Error::table(
            table,
            CauseKind::RejectedStatement,
            "an empty default needs `light_schema_change`",
            "repair the table",
        ))
    }

    pub(super) async fn build_statement(&mut self, step: &Step, release: Release) -> Result<String> {
        let mut attributes = ColumnAttributes::default();
        if let Action::ModifyColumn(column) = &step.action {
            attributes = self.fetch_attributes(&step.table, column).await?;
        }
        if attributes.has_on_update && release != Release::V4OrLater {
            attributes.has_on_update = false;
            let cause = "a column with `ON UPDATE` must be widened, and only Doris 4 can do that and keep the clause";
            let remediation = format!(
                "give the clause up by running: {}",
                step.format_statement(release, &attributes)
            );
            return Err(Error::table(
                &step.table,
                CauseKind::RejectedStatement,
                cause,
                remediation,
            ));
        }
        Ok(step.format_statement(release, &attributes))
    }

    async fn apply_step(
        &mut self,
        step: &Step,
        release: Release,
        check_permission: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let is_job = matches!(
            step.action,
            Action::ModifyColumn(_) | Action::AddColumn(_) | Action::DropColumn(_)
        );
        let mut before = self.describe(&step.table).await?;
        if is_job && step.is_done(before.as_ref()) != Some(true) && self.await_job(&step.table).await?.was_running {
            before = self.describe(&step.table).await?;
        }
        if step.is_done(before.as_ref()) == Some(true) {
            return Ok(());
        }
        let statement = self.build_statement(step, release).await?;
        if statement != step.sql() {
            tracing::info!("sending it as {statement}");
        }
        check_permission()?;
        if let Err(error) = self.define(&statement).await {
            // An earlier try that came late, or another replicator, may have got there first.
            return if step.is_done(self.describe(&step.table).await?.as_ref()) == Some(true) {
                Ok(())
            } else {
                Err(error)
            };
        }
        let cancelled = if is_job {
            self.await_job(&step.table).await?.cancelled
        } else {
            None
        };
        if step.is_done(self.describe(&step.table).await?.as_ref()) != Some(false) {
            return Ok(());
        }
        let reason = cancelled.as_deref().unwrap_or("the catalog does not show the change");
        Err(self.handle_refusal(&statement, &DorisError::new(reason, &statement)))
    }

    /// Waits until the table has no schema change running.
    async fn await_job(&mut self, table: &DorisTable) -> Result<Job> {
        let database = sql::name(&table.database);
        let table = sql::text(&table.table);
        let statement = format!(
            "SHOW ALTER TABLE COLUMN FROM {database} WHERE TableName = {table} ORDER BY CreateTime DESC LIMIT 20"
        );
        let mut was_running = false;
        loop {
            let jobs = self.query(&statement).await?;
            // Jobs of the same second come in any order.
            if jobs
                .rows
                .iter()
                .all(|job| matches!(jobs.cell(job, "State"), Some("FINISHED" | "CANCELLED")))
            {
                let last = jobs
                    .rows
                    .first()
                    .filter(|job| jobs.cell(job, "State") == Some("CANCELLED"));
                return Ok(Job {
                    was_running,
                    cancelled: last.and_then(|job| jobs.cell(job, "Msg")).map(str::to_owned),
                });
            }
            was_running = true;
            // A job can take hours, and other tables need the pool meanwhile.
            self.release_session();
            sleep(JOB_POLL).await;
        }
    }
}

struct Job {
    was_running: bool,
    /// Why the newest job was cancelled, if it was.
    cancelled: Option<String>,
}
