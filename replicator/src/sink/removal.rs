//! What may be removed from Doris. Every statement that removes something, and every delete in a load, needs an
//! [`OwnershipProof`]. No I/O.

use std::collections::BTreeSet;

use super::layout::same_name;
use super::{Action, Layout, Ownership, Step};
use crate::config::{ChangeKind, Pipeline};
use crate::model::{CauseKind, Error, Result, TableName, TableSchema};

/// Shows that the replicator made what is about to be removed, or that the operator has asked for its removal.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OwnershipProof(());

impl OwnershipProof {
    /// For a row whose change the source's log has reported, so that the row in Doris is the source's.
    pub(crate) fn for_logged_change() -> Self {
        Self(())
    }
}

/// A step that removes nothing, or that has its proof.
pub struct AuthorizedStep<'a>(&'a Step);

impl<'a> AuthorizedStep<'a> {
    /// `None` if the step removes something.
    pub fn if_harmless(step: &'a Step) -> Option<Self> {
        // A staging table has a random name, which was saved before the table was made.
        let is_cleanup = step.action == Action::DropTable && step.table.is_staging();
        (step.get_diminished_table().is_none() || is_cleanup).then_some(Self(step))
    }

    fn with_proof(step: &'a Step, _proof: OwnershipProof) -> Self {
        Self(step)
    }

    pub fn get_step(&self) -> &Step {
        self.0
    }
}

/// What becomes of orphans: rows in Doris that the source lacks, and whose deletes the log did not give.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OrphanPolicy {
    Delete(OwnershipProof),
    /// The pipeline file asks for such rows to be kept.
    #[default]
    Keep,
    /// The file asks to keep truncated rows, which those of a sweep may be. Those of a cascade are deleted.
    KeepUnexplained,
    Stop(OrphanObstacle),
}

impl OrphanPolicy {
    pub fn skips_sweep(self) -> bool {
        matches!(self, Self::Keep | Self::KeepUnexplained)
    }

    /// Whether rows may be deleted that a foreign key's cascade has deleted at the source.
    pub fn applies_cascades(self) -> bool {
        !matches!(self, Self::Keep | Self::Stop(OrphanObstacle::History))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrphanObstacle {
    /// They may have been kept on purpose.
    History,
    /// The file skips truncates, and a repair may stand in for one.
    PossibleTruncate,
    /// The user made the table, and the file does not spell out `evolve`.
    UsersTable,
}

/// Whether an operator has asked for a table to be made equal to its source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consent {
    Absent,
    Given,
}

/// What is known of one Doris table.
#[derive(Clone, Copy)]
pub struct RemovalGuard<'a> {
    pub pipeline: &'a Pipeline,
    pub layout: &'a Layout,
    pub ownership: Ownership,
    /// The columns that the replicator made, in lower case.
    pub own_columns: &'a BTreeSet<String>,
    /// The source tables whose deleted rows the table may hold.
    pub history: &'a BTreeSet<TableName>,
}

impl RemovalGuard<'_> {
    /// For emptying the table. The error says what stands in the way.
    pub fn prove_all_rows(&self) -> Result<OwnershipProof, String> {
        match self.ownership {
            Ownership::User => Err("the replicator did not make the table".into()),
            Ownership::Joint => Err("other pipelines may feed the table".into()),
            Ownership::Pipeline if self.history.is_empty() => Ok(OwnershipProof(())),
            Ownership::Pipeline => Err("the table may hold deleted rows that the pipeline file asked to keep".into()),
        }
    }

    /// For dropping or rebuilding the table, which the source tables in `schemas` feed.
    pub fn prove_table(&self, schemas: &[&TableSchema]) -> Result<OwnershipProof, String> {
        let proof = self.prove_all_rows()?;
        match self.list_foreign_columns(schemas).first() {
            Some(name) => Err(format!(
                "column {name} of the table holds values that the source does not have"
            )),
            None => Ok(proof),
        }
    }

    /// The value columns that the replicator did not make, or has kept, and that none of `schemas` feeds.
    pub fn list_foreign_columns(&self, schemas: &[&TableSchema]) -> Vec<&str> {
        let is_fed = |name: &str| {
            schemas
                .iter()
                .any(|schema| schema.columns.iter().any(|column| same_name(&column.name, name)))
        };
        let names = self
            .layout
            .columns
            .iter()
            .filter(|column| !column.is_key)
            .map(|column| column.name.as_str());
        names
            .filter(|name| !self.is_own_column(name) && !is_fed(name))
            .collect()
    }

    pub fn is_own_column(&self, name: &str) -> bool {
        self.own_columns.contains(&name.to_lowercase())
    }

    /// For dropping a column. Rows that are kept as history keep all their values.
    pub fn prove_column(&self, name: &str) -> Option<OwnershipProof> {
        (self.is_own_column(name) && self.history.is_empty()).then_some(OwnershipProof(()))
    }

    /// Without a shard column, the rows of one source table cannot be told from another's.
    pub fn has_history_of(&self, source_table: &TableName) -> bool {
        if self.layout.has_shard() {
            self.history.contains(source_table)
        } else {
            !self.history.is_empty()
        }
    }

    pub fn decide_orphan_policy(&self, source_table: &TableName, consent: Consent) -> OrphanPolicy {
        let policy = &self.pipeline.schema_changes;
        let has_history = self.has_history_of(source_table);
        if !self.pipeline.sink.applies_deletes || (has_history && policy.keeps_removed_rows()) {
            OrphanPolicy::Keep
        } else if consent == Consent::Given {
            OrphanPolicy::Delete(OwnershipProof(()))
        } else if has_history {
            OrphanPolicy::Stop(OrphanObstacle::History)
        } else if policy.excludes_truncates_by_name() {
            OrphanPolicy::KeepUnexplained
        } else if policy.skips(ChangeKind::TruncateTable) {
            OrphanPolicy::Stop(OrphanObstacle::PossibleTruncate)
        } else {
            self.prove_source_rows()
                .map_or(OrphanPolicy::Stop(OrphanObstacle::UsersTable), OrphanPolicy::Delete)
        }
    }

    /// For removing all the rows of one source table, history aside.
    pub fn prove_source_rows(&self) -> Option<OwnershipProof> {
        let is_permitted = self.ownership != Ownership::User || self.pipeline.schema_changes.is_explicit_mirror();
        is_permitted.then_some(OwnershipProof(()))
    }

    /// Checks a step right before it runs, which may be after a restart, against the table that it diminishes.
    pub fn authorize<'s>(&self, step: &'s Step) -> Result<AuthorizedStep<'s>> {
        let proof = match &step.action {
            Action::DropColumn(name) => self.prove_column(name),
            Action::DeleteShard(_) => self.prove_source_rows(),
            Action::Replace(_) | Action::DropTable => {
                (self.ownership == Ownership::Pipeline).then_some(OwnershipProof(()))
            }
            Action::AddColumn(_) | Action::RenameColumn { .. } | Action::ModifyColumn(_) | Action::CreateLike(_) => {
                return Ok(AuthorizedStep(step));
            }
        };
        proof
            .map(|proof| AuthorizedStep::with_proof(step, proof))
            .ok_or_else(|| {
                let cause = format!(
                    "`{}` would remove what the replicator cannot prove that it made",
                    step.sql()
                );
                let table = step.get_diminished_table().unwrap_or(&step.table);
                Error::table(
                    table,
                    CauseKind::ProtectedData,
                    cause,
                    "start again, and the table is compared with its source afresh",
                )
            })
    }
}
