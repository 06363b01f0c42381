//! Rows for which the source cannot evaluate a transform exactly as Java does. A mismatch that such an expression
//! could have caused is not compared, and any other mismatch in the same row or table still fails.

use std::collections::HashSet;

use tokio::sync::mpsc;

use crate::ambiguity_query::Subject;
use crate::diff::Finding;
use crate::job::Job;
use crate::layout::{Batch, Encoder, Layout};
use crate::read_error::ReadError;
use crate::server::Server;
use crate::{GapKind, NotCompared, TableName};

/// The result of an [`crate::ambiguity_query::AmbiguityQuery`].
struct RowSet {
    subject: Subject,
    reason: &'static str,
    identities: HashSet<u64>,
    mismatch_count: u64,
}

impl RowSet {
    fn contains_row(&self, layout: &Layout, finding: &Finding<'_>) -> bool {
        self.identities.contains(&layout.identity_hash(finding.row()))
    }

    /// Whether the expression could be why only one side has the row of `finding`.
    fn explains_lone_row(&self, layout: &Layout, finding: &Finding<'_>) -> bool {
        let contains_row = self.contains_row(layout, finding);
        match self.subject {
            Subject::Filter => contains_row && !finding.repeats,
            Subject::Column(index) if layout.is_keyed() && index >= layout.key_columns => false,
            // The column is part of the identity, so the target may have the row under any other.
            Subject::Column(_) => contains_row || finding.source.is_none(),
        }
    }
}

#[derive(Default)]
pub(crate) struct AmbiguousRows {
    /// None is empty.
    sets: Vec<RowSet>,
}

impl AmbiguousRows {
    pub(crate) async fn read(job: &Job, sources: &mut [Server]) -> Result<Self, ReadError> {
        let mut sets = Vec::new();
        for query in &job.ambiguity_queries {
            let (sender, mut receiver) = mpsc::channel::<Batch>(1);
            let encoder = Encoder::new(job.layout.clone(), query.select.kinds(), None);
            let scan = sources[query.server].scan((query.select.sql(&[]), encoder), sender);
            let mut identities = HashSet::new();
            let collect_identities = async {
                while let Some(batch) = receiver.recv().await {
                    identities.extend(batch.rows().map(|row| row.group));
                }
                Ok(())
            };
            tokio::try_join!(scan, collect_identities)?;
            if !identities.is_empty() {
                sets.push(RowSet {
                    subject: query.subject,
                    reason: query.reason,
                    identities,
                    mismatch_count: 0,
                });
            }
        }
        Ok(Self { sets })
    }

    /// Takes a row that only one side has, if an ambiguity can be the cause. Returns whether it did.
    pub(crate) fn take_lone_row(&mut self, layout: &Layout, finding: &Finding<'_>) -> bool {
        self.take_mismatch(finding, |set| set.explains_lone_row(layout, finding))
    }

    /// Takes a value of `column` that differs, if an ambiguity can be the cause. Returns whether it did.
    pub(crate) fn take_value(&mut self, layout: &Layout, finding: &Finding<'_>, column: usize) -> bool {
        self.take_mismatch(finding, |set| {
            set.subject == Subject::Column(column) && set.contains_row(layout, finding)
        })
    }

    fn take_mismatch(&mut self, finding: &Finding<'_>, is_cause: impl Fn(&RowSet) -> bool) -> bool {
        let Some(set) = self.sets.iter_mut().find(|set| is_cause(set)) else {
            return false;
        };
        set.mismatch_count += finding.count;
        true
    }

    pub(crate) fn list_gaps(&self, table: &TableName, layout: &Layout) -> Vec<NotCompared> {
        let describe = |set: &RowSet| {
            let name = match set.subject {
                Subject::Filter => format!("{table}:filter"),
                Subject::Column(index) => format!("{table}.{}", layout.columns[index].name),
            };
            let why = format!(
                "the sides differ in {} of the rows with {}",
                set.mismatch_count, set.reason
            );
            NotCompared::about_object(GapKind::Ambiguous, name, why)
        };
        self.sets
            .iter()
            .filter(|set| set.mismatch_count > 0)
            .map(describe)
            .collect()
    }
}
