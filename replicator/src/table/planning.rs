//! What must happen in Doris for a source table to go into its target. No I/O, so `--plan` shows the same.

use std::collections::HashSet;
use std::sync::Arc;

use crate::config::Pipeline;
use crate::model::{CauseKind, Error, Result, TableSchema};
use crate::sink::names::{COLUMN_REMEDIATION, is_reserved_column_name};
use crate::sink::plan::{Change, Plan};
use crate::sink::{Action, DorisTable, Layout, OwnershipProof, RemovalGuard, SHARD_COLUMN};
use crate::transform;

pub struct TargetContext<'a> {
    pub pipeline: &'a Pipeline,
    pub target: &'a DorisTable,
    /// `None` if the table is not there.
    pub existing: Option<RemovalGuard<'a>>,
    /// More than one source table feeds the target.
    pub is_shared: bool,
    /// This replicator's source tables that feed it.
    pub feeders: Vec<&'a TableSchema>,
}

pub enum TargetPlan {
    Create(Layout),
    Alter {
        actions: Vec<Action>,
        repair: bool,
    },
    Rebuild {
        layout: Layout,
        reason: String,
        proof: OwnershipProof,
    },
}

impl TargetContext<'_> {
    /// `old` is the schema that the table was last made to fit. Without one, columns are matched by name.
    pub fn plan(&self, old: Option<&TableSchema>, new: &TableSchema) -> Result<TargetPlan> {
        check_names(new)?;
        let has_shard = self.existing.is_some_and(|guard| guard.layout.has_shard());
        let needs_shard = has_shard || (self.is_shared && !self.pipeline.sink.shards_are_disjoint);
        let build_layout = || Layout::merging(&self.feeders, needs_shard);
        let Some(guard) = self.existing else {
            return build_layout().map(TargetPlan::Create);
        };
        let reason = match (Change {
            old,
            new,
            guard,
            shared: self.is_shared,
        })
        .plan()?
        {
            _ if needs_shard && !has_shard => format!(
                "several tables feed it, and its key lacks the column {SHARD_COLUMN} that keeps their rows apart \
                 (which `sink.shards-are-disjoint: true` does without)"
            ),
            Plan::Alter { actions, repair } => return Ok(TargetPlan::Alter { actions, repair }),
            Plan::Rebuild(reason) => reason,
        };
        let schemas: Vec<_> = self.feeders.iter().copied().chain(old).collect();
        match guard.prove_table(&schemas) {
            Ok(proof) => Ok(TargetPlan::Rebuild {
                layout: build_layout()?,
                reason,
                proof,
            }),
            Err(obstacle) => Err(describe_blocked_rebuild(
                self.pipeline,
                new,
                self.target,
                &reason,
                &obstacle,
            )),
        }
    }
}

pub fn describe_blocked_rebuild(
    pipeline: &Pipeline,
    schema: &TableSchema,
    target: &DorisTable,
    reason: &str,
    obstacle: &str,
) -> Error {
    let cause = format!("it does not fit {target}: {reason}. That table is not rebuilt, because {obstacle}");
    let remediation = match pipeline.sink.shard_name {
        None => "rename the Doris table, which keeps its rows, and start again to have a new one made",
        Some(_) => {
            "stop every pipeline that feeds it, rename the Doris table, and start this pipeline before the others"
        }
    };
    Error::table(&schema.name, CauseKind::ProtectedData, cause, remediation)
}

/// Two columns that Doris takes for one would overwrite each other, and a hidden column's name would be loaded as it.
fn check_names(schema: &TableSchema) -> Result<()> {
    let mut taken_names = HashSet::from([SHARD_COLUMN.to_owned()]);
    for column in &schema.columns {
        let is_new_name = taken_names.insert(column.name.to_lowercase());
        if !is_new_name || is_reserved_column_name(&column.name) {
            let cause = format!(
                "the name of column {} is taken in Doris, which ignores case",
                column.name
            );
            return Err(Error::table(
                &schema.name,
                CauseKind::UnsupportedSchema,
                cause,
                COLUMN_REMEDIATION,
            ));
        }
    }
    Ok(())
}

/// A source table as Doris is to see it, or why it cannot be replicated.
pub fn as_replicated(pipeline: &Pipeline, schema: &Arc<TableSchema>) -> Result<Arc<TableSchema>> {
    if let Some(rejection) = &schema.rejection {
        return Err(Error::table(
            &schema.name,
            CauseKind::UnsupportedSchema,
            &rejection.cause,
            &rejection.remediation,
        ));
    }
    if schema.key.is_empty() {
        let remediation = "give it a primary key, or leave it out with `tables.exclude`";
        return Err(Error::table(
            &schema.name,
            CauseKind::UnsupportedSchema,
            "it has no primary key, so its rows cannot be told apart",
            remediation,
        ));
    }
    Ok(transform::mapping(pipeline, schema)?.map_or_else(|| schema.clone(), |mapping| mapping.schema.clone()))
}
