//! Claiming Doris tables, and keeping the signatures of the pipeline's own up to date.

use super::TableTask;
use crate::lease;
use crate::model::{CauseKind, Error, Result};
use crate::sink::{Claim, DorisTable, Ownership, Predecessor};
use crate::state::Signing;
use crate::table::TableReplicator;

impl TableTask<'_> {
    /// With the buffer idle and the description current: stops unless the pipeline may write to the table.
    pub(super) async fn claim_table(&mut self) -> Result<()> {
        let Some(description) = &self.table.description else {
            return Ok(());
        };
        let claim = self.table.assess_claim(description)?;
        description.check_model(&self.table.name, &self.table.context.pipeline)?;
        match claim {
            Claim::Settled(Ownership::User) => return Ok(()),
            Claim::Settled(_) if self.table.record.signing != Signing::Unsigned => return Ok(()),
            Claim::Settled(Ownership::Pipeline) => {
                // The table was made and never recorded as such, so nothing was in it before the pipeline.
                self.table
                    .replicators
                    .iter_mut()
                    .for_each(TableReplicator::waive_orphan_check);
                self.table.read_record_from_signature();
            }
            Claim::Settled(Ownership::Joint) => self.table.read_record_from_signature(),
            Claim::Inherited(Predecessor::Format1) => {}
            Claim::Inherited(Predecessor::SameSource(pipeline_id)) => {
                let instance = lease::find_instance(&**self.source.lock().await, pipeline_id).await?;
                if let Some(connection) = instance {
                    let cause = format!(
                        "another instance is replicating into it, with connection {} on the source",
                        connection.0
                    );
                    return Err(Error::table(
                        &self.table.name,
                        CauseKind::UnusableTarget,
                        cause,
                        "stop that instance, and start this one again",
                    ));
                }
                self.table.check_takeover_is_requested()?;
                self.table.read_record_from_signature();
            }
            Claim::Inherited(Predecessor::Unrelated) => {
                tracing::warn!(
                    "{} is taken over from another pipeline, as --start-over asks",
                    self.table.name
                );
                self.table.claim_fed_columns();
            }
        }
        if let Claim::Inherited(_) = claim {
            let has_shard_name = self.table.context.pipeline.sink.shard_name.is_some();
            self.table.ownership = if has_shard_name {
                Ownership::Joint
            } else {
                Ownership::Pipeline
            };
            self.write_signature().await?;
            self.table.save_fingerprint();
        }
        self.table.record_signing();
        Ok(())
    }

    /// Gives one of the pipeline's own tables a new revision of its signature. The fingerprint must be saved next.
    pub(super) async fn sign_table(&mut self) -> Result<()> {
        if self.table.may_sign() {
            self.write_signature().await?;
            self.table.record_signing();
        }
        Ok(())
    }

    async fn write_signature(&mut self) -> Result<()> {
        let Some(description) = &self.table.description else {
            return Ok(());
        };
        let signature = self.table.build_current_signature(description);
        self.table.stage_table();
        self.discard_fingerprint().await?;
        self.lease.check_unexpired()?;
        self.catalog.sign(self.table.get_load_table(), &signature).await?;
        if let Some(description) = &mut self.table.description {
            description.signature = Some(signature);
        }
        Ok(())
    }

    /// A table made by `CREATE TABLE ... LIKE` has the signature of its model, which names another partition.
    pub(super) async fn sign_staging_table(&self, table: &DorisTable) -> Result<()> {
        let Some(description) = self.catalog.describe(table).await? else {
            return Ok(());
        };
        self.lease.check_unexpired()?;
        self.catalog
            .sign(table, &self.table.build_current_signature(&description))
            .await
    }
}
