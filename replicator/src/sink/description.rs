//! A Doris table as its catalog describes it.

use std::collections::BTreeMap;

use super::{DorisTable, Layout, Signature};
use crate::config::Pipeline;
use crate::model::{CauseKind, Error, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableDescription {
    pub layout: Layout,
    pub model: TableModel,
    pub signature: Option<Signature>,
    /// The visible version of each partition, by partition id.
    pub partition_versions: BTreeMap<u64, u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TableModel {
    UniqueKey,
    UniqueKeyWithSequence,
    Other,
}

impl TableDescription {
    /// `definition` is the answer to `SHOW CREATE TABLE`, in which each clause after the columns starts a line.
    pub(super) fn new(layout: Layout, definition: &str, partition_versions: BTreeMap<u64, u64>) -> Self {
        let find_clause = |start: &str| definition.lines().find_map(|line| line.strip_prefix(start));
        let model = match (find_clause("UNIQUE KEY("), find_clause("\"function_column.sequence_")) {
            (None, _) => TableModel::Other,
            (Some(_), Some(_)) => TableModel::UniqueKeyWithSequence,
            (Some(_), None) => TableModel::UniqueKey,
        };
        let comment = find_clause("COMMENT ").map(|quoted| quoted.trim_matches(['\'', '"']));
        Self {
            layout,
            model,
            signature: comment.and_then(Signature::parse),
            partition_versions,
        }
    }

    /// The tables that the replicator makes have one partition.
    pub fn get_first_partition_id(&self) -> Option<u64> {
        self.partition_versions.keys().next().copied()
    }

    /// Rejects a table in which Doris would discard changes in silence.
    pub fn check_model(&self, table: &DorisTable, pipeline: &Pipeline) -> Result<()> {
        let allows_sequence_column = pipeline
            .sink
            .get_doris()
            .is_some_and(|doris| doris.allows_sequence_column);
        match self.model {
            TableModel::Other => {
                let remediation = "make it a UNIQUE KEY table, or drop it to have one made";
                Err(Error::table(
                    table,
                    CauseKind::UnusableTarget,
                    "rows cannot be updated or deleted in its table model",
                    remediation,
                ))
            }
            TableModel::UniqueKeyWithSequence if !allows_sequence_column => {
                let cause = "it has a sequence column, so Doris drops any change that does not raise it";
                let remediation = "use a table without one, or accept that with `sink.allow-sequence-column: true`";
                Err(Error::table(table, CauseKind::UnusableTarget, cause, remediation))
            }
            TableModel::UniqueKey | TableModel::UniqueKeyWithSequence => Ok(()),
        }
    }
}
