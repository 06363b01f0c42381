//! Whose a table is, and what its signature should say.

use std::collections::BTreeSet;

use super::TargetTable;
use crate::model::{Result, TableName};
use crate::sink::signature::{digest_columns, digest_source_tables, format_source_address};
use crate::sink::{
    Claim, Claimant, Ownership, Predecessor, SHARD_COLUMN, Signature, SignatureDetails, TableDescription,
};
use crate::source::Takeover;
use crate::state::{CopyRequest, Signing};

impl TargetTable {
    fn list_source_tables(&self) -> impl Iterator<Item = &TableName> {
        self.replicators
            .iter()
            .filter(|replicator| replicator.is_feeding())
            .map(|replicator| &replicator.table)
    }

    pub fn assess_claim(&self, description: &TableDescription) -> Result<Claim> {
        let pipeline = &self.context.pipeline;
        let is_started_over = |index: usize| {
            self.replicators[index].is_feeding() && self.get_copy_request(index) == Some(CopyRequest::StartOver)
        };
        let may_take_over = (0..self.replicators.len()).any(is_started_over);
        let claimant = Claimant {
            pipeline,
            pipeline_id: self.context.store.get_pipeline_id(),
            source_tables: digest_source_tables(pipeline, self.list_source_tables()),
            format_1_record: self.record.get_format_1_record(),
            takeover: if may_take_over {
                Takeover::Requested
            } else {
                Takeover::Forbidden
            },
        };
        claimant.assess(&self.name, description)
    }

    /// Whether the file allows that other pipelines write disjoint keys to this table, which must be the user's own.
    pub fn may_hold_unseen_shards(&self) -> bool {
        self.context.pipeline.sink.shards_are_disjoint && self.ownership == Ownership::User
    }

    /// What the table's signature and the saved state prove as they stand, with no takeover.
    pub fn find_proven_ownership(&self, description: &TableDescription) -> Ownership {
        match self.assess_claim(description) {
            Ok(Claim::Settled(ownership)) => ownership,
            Ok(Claim::Inherited(Predecessor::Format1)) => Ownership::Pipeline,
            Ok(Claim::Inherited(Predecessor::SameSource(_) | Predecessor::Unrelated)) | Err(_) => Ownership::User,
        }
    }

    /// Whether the table may be loaded as it was last described, with nothing to claim, sign or finish first.
    pub fn is_table_ready(&self) -> bool {
        let is_usable = |description: &TableDescription| {
            description.check_model(&self.name, &self.context.pipeline).is_ok()
                && matches!(self.assess_claim(description), Ok(Claim::Settled(_)))
        };
        self.record.steps.is_empty()
            && self.description.as_ref().is_some_and(is_usable)
            && !self.is_signature_outdated()
    }

    /// For a table of which the saved state knows nothing, or less than its signature does.
    pub fn read_record_from_signature(&mut self) {
        let source_tables: Vec<_> = self.list_source_tables().cloned().collect();
        let Some(description) = &self.description else { return };
        let details = description.signature.as_ref().and_then(|signature| signature.details);
        if details.is_some_and(|details| details.has_history && !details.is_joint) {
            self.record.history.extend(source_tables);
        }
        let all_columns = description.layout.collect_names();
        let is_signed = |columns| details.is_some_and(|details| details.own_columns == digest_columns(columns));
        if is_signed(&all_columns) {
            self.record.own_columns = all_columns;
        } else if !is_signed(&self.record.own_columns) {
            self.claim_fed_columns();
        }
    }

    pub fn claim_fed_columns(&mut self) {
        let Some(description) = &self.description else { return };
        let schemas = self.replicators.iter().filter_map(|replicator| replicator.schema());
        let fed_columns = schemas
            .flat_map(|schema| &schema.columns)
            .map(|column| column.name.to_lowercase());
        let fed_columns: BTreeSet<_> = fed_columns.chain([SHARD_COLUMN.to_owned()]).collect();
        self.record.own_columns = &fed_columns & &description.layout.collect_names();
    }

    /// A table that is about to be replaced may still have a signature that only format 1 proves.
    pub fn record_signing(&mut self) {
        let record = &mut self.record;
        let is_being_replaced = record.staging_table.is_some() || !record.steps.is_empty();
        if record.signing == Signing::Unsigned || !is_being_replaced {
            record.signing = Signing::Signed;
        }
        self.stage_table();
    }

    pub fn build_signature(&self, own_columns: &BTreeSet<String>, partition_id: Option<u64>) -> Signature {
        let pipeline = &self.context.pipeline;
        let details = SignatureDetails {
            pipeline_id: self.context.store.get_pipeline_id(),
            source_tables: digest_source_tables(pipeline, self.list_source_tables()),
            own_columns: digest_columns(own_columns),
            partition_id,
            has_history: !self.record.history.is_empty(),
            is_joint: pipeline.sink.shard_name.is_some(),
            revision: uuid::Uuid::new_v4().as_u64_pair().1,
        };
        Signature {
            source_address: format_source_address(pipeline),
            details: Some(details),
        }
    }

    pub fn build_current_signature(&self, description: &TableDescription) -> Signature {
        self.build_signature(&self.record.own_columns, description.get_first_partition_id())
    }

    /// Whether the rows in the table can only have come from the source tables that feed it now.
    pub fn is_signed_for_current_sources(&self) -> bool {
        let Some(description) = self
            .description
            .as_ref()
            .filter(|_| self.ownership == Ownership::Pipeline)
        else {
            return false;
        };
        let signed_tables = description
            .signature
            .as_ref()
            .and_then(|signature| Some(signature.details?.source_tables));
        description.layout.has_shard()
            || signed_tables == Some(digest_source_tables(&self.context.pipeline, self.list_source_tables()))
    }

    /// A table that nothing feeds keeps the signature of its last sources. A joint one is only completed by its maker.
    pub fn may_sign(&self) -> bool {
        let details = self
            .description
            .as_ref()
            .and_then(|description| description.signature.as_ref()?.details);
        let is_unfinished = |details: SignatureDetails| {
            details.pipeline_id == self.context.store.get_pipeline_id()
                && (details.partition_id.is_none() || !details.is_joint)
        };
        match self.ownership {
            Ownership::Pipeline => self.list_source_tables().next().is_some(),
            Ownership::Joint => details.is_some_and(is_unfinished),
            Ownership::User => false,
        }
    }

    pub fn is_signature_outdated(&self) -> bool {
        let Some(description) = self.description.as_ref().filter(|_| self.may_sign()) else {
            return false;
        };
        let expected = self.build_current_signature(description);
        !description
            .signature
            .as_ref()
            .is_some_and(|signature| signature.is_equivalent(&expected))
    }
}
