//! What is known of the table in Doris, and whether something else has changed it.

use super::{TableReplicator, TargetTable};
use crate::sink::{Fingerprint, Ownership, TableDescription, Writers};
use crate::state::{Alignment, Change, Signing};

impl TargetTable {
    pub fn set_description(&mut self, description: Option<TableDescription>) {
        let ownership = description
            .as_ref()
            .map(|description| self.find_proven_ownership(description));
        self.ownership = ownership.unwrap_or_default();
        self.description = description;
        let is_gone = ownership.is_none() && self.record.steps.is_empty() && self.record.staging_table.is_none();
        if is_gone {
            self.record = Default::default();
            self.stage_table();
        }
    }

    pub fn compare_description(&mut self, description: Option<TableDescription>) -> Comparison {
        self.set_description(description);
        let change = self.find_foreign_change();
        if let Some(change) = change {
            tracing::warn!(
                "{} is compared with its source again, because {change}",
                self.get_load_table()
            );
            self.record.discard_steps();
            if self.ownership == Ownership::User {
                self.record.signing = Signing::Unsigned;
                self.record.own_columns.clear();
                // The rows that are there now get the same check as those of a table that is new to the pipeline.
                self.replicators
                    .iter_mut()
                    .for_each(TableReplicator::require_orphan_check);
            } else {
                self.read_record_from_signature();
            }
            self.detach_replicators();
            self.stage_table();
        }
        if self.description.is_none() && self.is_fed() {
            self.detach_replicators();
        }
        self.save_fingerprint();
        if change.is_some() {
            Comparison::Changed
        } else {
            Comparison::Unchanged
        }
    }

    fn find_foreign_change(&self) -> Option<&'static str> {
        let description = self.description.as_ref()?;
        if self.record.is_owned() && self.ownership == Ownership::User {
            return Some("it no longer has this pipeline's signature");
        }
        let (saved, load_attempt_count) = self.context.store.get_fingerprint(&self.name)?;
        let sink = &self.context.pipeline.sink;
        let has_other_writers = sink.shard_name.is_some() || self.may_hold_unseen_shards();
        let writers = if has_other_writers {
            Writers::Several
        } else {
            Writers::ThisPipeline { load_attempt_count }
        };
        saved.find_foreign_change(&Fingerprint::of(description), writers)
    }

    /// Has every table replicator matched to the table by column name, and repaired.
    pub fn detach_replicators(&mut self) {
        for index in 0..self.replicators.len() {
            let replicator = &mut self.replicators[index];
            replicator.lower_alignment(Alignment::Unknown);
            replicator.planner.discard_reads();
            replicator.is_stale = true;
            self.defer(index);
        }
        self.stage_replicators();
    }

    /// The description must be current, with no load since.
    pub fn save_fingerprint(&self) {
        let description = self.description.as_ref().filter(|_| self.record.steps.is_empty());
        self.context
            .store
            .stage([Change::Fingerprint(self.name.clone(), description.map(Fingerprint::of))]);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Unchanged,
    Changed,
}
