//! Whose a Doris table is, judged from its signature. No I/O.

use super::{DorisTable, Signature, SignatureDetails, TableDescription, signature};
use crate::config::Pipeline;
use crate::model::{CauseKind, Error, PipelineId, Result};
use crate::source::Takeover;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Ownership {
    /// This pipeline made the table, and mirrors the source in it.
    Pipeline,
    /// A replicator made it for several pipelines, each of which has only the rows under its `sink.shard-name`.
    Joint,
    /// There is no proof that a replicator made it.
    #[default]
    User,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Settled(Ownership),
    /// It has another signature, and becomes this pipeline's when it is signed again.
    Inherited(Predecessor),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Predecessor {
    /// This pipeline, when its state had format 1.
    Format1,
    /// A pipeline with the same source rows and another state directory. It must not be running.
    SameSource(PipelineId),
    /// Any pipeline, since the operator asked for the takeover.
    Unrelated,
}

/// What state format 1 says of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format1Record {
    Missing,
    /// It was named but not yet recorded as owned, as when the process died while creating it.
    Named,
    Owned,
}

/// The pipeline that wants to write to a table.
pub struct Claimant<'a> {
    pub pipeline: &'a Pipeline,
    pub pipeline_id: PipelineId,
    /// From [`signature::digest_source_tables`].
    pub source_tables: u64,
    pub format_1_record: Format1Record,
    pub takeover: Takeover,
}

impl Claimant<'_> {
    /// It is a stop if another pipeline made the table, since a copy would delete that pipeline's rows.
    pub fn assess(&self, table: &DorisTable, description: &TableDescription) -> Result<Claim> {
        let Some(signature) = &description.signature else {
            return Ok(Claim::Settled(Ownership::User));
        };
        let signed_partition = signature.details.and_then(|details| details.partition_id);
        let is_copy = signed_partition.is_some_and(|id| !description.partition_versions.contains_key(&id));
        if is_copy {
            return Ok(Claim::Settled(Ownership::User));
        }
        let has_shard_name = self.pipeline.sink.shard_name.is_some();
        let is_same_server = signature.source_address == signature::format_source_address(self.pipeline);
        let is_proven_by_state = match self.format_1_record {
            Format1Record::Missing => false,
            Format1Record::Named => is_same_server,
            Format1Record::Owned => true,
        };
        match signature.details {
            None | Some(SignatureDetails { is_joint: true, .. }) if has_shard_name => {
                Ok(Claim::Settled(Ownership::Joint))
            }
            Some(SignatureDetails { is_joint: true, .. }) => {
                let cause = "it was made for pipelines that each have a `sink.shard-name`";
                Err(Error::table(
                    table,
                    CauseKind::UnusableTarget,
                    cause,
                    "give this pipeline one too, or route its tables to another name",
                ))
            }
            Some(details) if details.pipeline_id == self.pipeline_id => Ok(Claim::Settled(if has_shard_name {
                Ownership::Joint
            } else {
                Ownership::Pipeline
            })),
            None if is_proven_by_state => Ok(Claim::Inherited(Predecessor::Format1)),
            Some(details) if is_same_server && details.source_tables == self.source_tables => {
                let predecessor = Predecessor::SameSource(details.pipeline_id);
                Ok(Claim::Inherited(predecessor))
            }
            _ if self.takeover == Takeover::Requested => Ok(Claim::Inherited(Predecessor::Unrelated)),
            _ => Err(describe_foreign_table(table, signature, is_same_server)),
        }
    }
}

fn describe_foreign_table(table: &DorisTable, signature: &Signature, is_same_server: bool) -> Error {
    let cause = match signature.details {
        _ if !is_same_server => format!(
            "another pipeline feeds it from another server, {}",
            signature.source_address
        ),
        Some(_) => "another pipeline feeds it from other source tables, or with another filter".into(),
        None => "an earlier release made it, and no saved state shows that it was for this pipeline".into(),
    };
    let remediation = "route this pipeline's tables to another name; or drop the table and give each pipeline that \
                       is to feed it a `sink.shard-name`; or take it over with --start-over, which deletes the rows \
                       that this source lacks";
    Error::table(table, CauseKind::UnusableTarget, cause, remediation)
}
