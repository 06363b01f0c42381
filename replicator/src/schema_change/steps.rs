//! Running the statements of a schema change: save them, check each, run it, and confirm it.

use super::TableTask;
use crate::config::Behavior;
use crate::model::{CauseKind, Error, Result};
use crate::sink::{Action, AuthorizedStep, RemovalGuard, Step};
use crate::state::{Alignment, Change};

impl TableTask<'_> {
    /// With the buffer idle: saves the steps together with the table replicators' records and the position in the log, runs them,
    /// and brings the table's signature and fingerprint up to date.
    pub(super) async fn change_table(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<()> {
        self.table.record.steps.extend(steps);
        let records = [
            self.table.pass(self.cursor),
            Change::Table(self.table.name.clone(), self.table.record.clone()),
        ];
        let changes = records.into_iter().chain(self.table.take_replicator_changes());
        self.table.context.store.stage(changes);
        let has_steps = !self.table.record.steps.is_empty();
        if has_steps {
            self.discard_fingerprint().await?;
            self.run_steps().await?;
            self.load_description().await?;
        }
        if has_steps || self.table.is_signature_outdated() {
            self.sign_table().await?;
        }
        self.table.save_fingerprint();
        Ok(())
    }

    /// A step that is rejected is never sent again. The table's table replicators are planned afresh, from the columns that the
    /// table has and from the file and the source as they are then.
    pub(super) async fn run_steps(&mut self) -> Result<()> {
        while let Some(step) = self.table.record.steps.front().cloned() {
            let is_optional = self.table.context.pipeline.schema_changes.behavior == Behavior::TryEvolve
                && matches!(
                    step.action,
                    Action::AddColumn(_) | Action::DropColumn(_) | Action::ModifyColumn(_)
                );
            match self.run_step(&step).await {
                Ok(()) => {
                    self.table.context.status.schema_changes.inc();
                    self.table.record.record_finished_step(&step.action);
                }
                Err(Error::Table(error)) if step.action.only_saves_repair() => {
                    tracing::warn!("{} is repaired instead: {}", self.table.name, error.cause);
                    self.replace_step_with_repair().await?;
                    continue;
                }
                Err(Error::Table(error)) if is_optional => tracing::warn!("going on, as `try_evolve` asks: {error}"),
                Err(rejection @ Error::Table(_)) => {
                    self.table.record.discard_steps();
                    self.table.detach_replicators();
                    self.save_table().await?;
                    return Err(rejection);
                }
                Err(other) => return Err(other),
            }
            self.table.record.steps.pop_front();
            self.save_table().await?;
        }
        Ok(())
    }

    /// Takes out of the first step what [only saves a repair](Action::only_saves_repair), and requests that repair.
    async fn replace_step_with_repair(&mut self) -> Result<()> {
        let record = &mut self.table.record;
        match record.steps.front_mut().map(|step| &mut step.action) {
            Some(Action::AddColumn(column)) => column.default = None,
            _ => record.discard_steps(),
        }
        for index in 0..self.table.replicators.len() {
            let replicator = &mut self.table.replicators[index];
            if replicator.applied.is_some() {
                replicator.lower_alignment(Alignment::ColumnsOnly);
                replicator.needs_repair = true;
                self.table.defer(index);
            }
        }
        self.table.stage_replicators();
        self.save_table().await
    }

    async fn run_step(&self, step: &Step) -> Result<()> {
        let Some(authorized) = self.authorize_step(step).await? else {
            return Ok(());
        };
        if let Action::Replace(_) = step.action {
            // Doris would commit a load that is still open, as visible, into the table that is replaced.
            debug_assert!(self.table.buffer.is_idle());
            self.sign_staging_table(&step.table).await?;
        }
        self.catalog
            .execute(&authorized, self.table.context.release, &|| {
                self.lease.check_unexpired()
            })
            .await
    }

    /// The proof comes from a fresh look at the table that the step diminishes. `None` if nothing is left to remove.
    async fn authorize_step<'s>(&self, step: &'s Step) -> Result<Option<AuthorizedStep<'s>>> {
        if let Some(authorized) = AuthorizedStep::if_harmless(step) {
            return Ok(Some(authorized));
        }
        let table = step.get_diminished_table().unwrap_or(&step.table);
        let Some(description) = self.catalog.describe(table).await? else {
            return match step.action {
                Action::Replace(_) => Err(Error::table(
                    table,
                    CauseKind::UnusableTarget,
                    "it was dropped while it was being replaced",
                    "start again to have it made",
                )),
                _ => Ok(None),
            };
        };
        let record = &self.table.record;
        let guard = RemovalGuard {
            pipeline: &self.table.context.pipeline,
            layout: &description.layout,
            ownership: self.table.find_proven_ownership(&description),
            own_columns: &record.own_columns,
            history: &record.history,
        };
        guard.authorize(step).map(Some)
    }

    pub(super) async fn save_table(&self) -> Result<()> {
        self.table.stage_table();
        self.table.context.store.clone().commit().await
    }

    /// Puts a rebuilt table in the old one's place, or finishes the drops of an earlier session.
    pub(super) async fn promote_staging_table(&mut self) -> Result<()> {
        self.flush_buffer().await?;
        self.table.discard_reads();
        let action = if self.table.is_fed() {
            Action::Replace(self.table.name.clone())
        } else {
            Action::DropTable
        };
        let step = self
            .table
            .record
            .staging_table
            .take()
            .map(|table| Step { table, action });
        self.change_table(step).await
    }
}
