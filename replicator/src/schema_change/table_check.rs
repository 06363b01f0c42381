//! Checking that each Doris table is still the one that the saved state was made from.

use futures_util::{StreamExt, TryStreamExt};

use super::TableTask;
use crate::model::{Position, Result};
use crate::sink::TableCatalog;
use crate::state::Change;
use crate::table::{Comparison, TargetTable};

const MAX_CONCURRENT_DESCRIPTIONS: usize = 8;

/// At the start of a session. A table that something else has changed, such as a run with a newer copy of the state,
/// is repaired. It takes nothing from the log before `end_position`, which would put old rows and old schema changes
/// over newer ones.
pub async fn check_saved_tables(
    tables: impl Iterator<Item = &mut TargetTable>,
    catalog: &dyn TableCatalog,
    end_position: &Position,
) -> Result<()> {
    let check_table = async |table: &mut TargetTable| {
        let description = catalog.describe(table.get_load_table()).await?;
        table.context.status.record_activity();
        let comparison = table.compare_description(description);
        if comparison == Comparison::Changed {
            let buffer_change = table.skip_to(end_position);
            table.context.store.stage([buffer_change]);
        }
        Ok(())
    };
    let checks = Vec::from_iter(tables.filter(|table| !table.replicators.is_empty()).map(check_table));
    futures_util::stream::iter(checks)
        .buffer_unordered(MAX_CONCURRENT_DESCRIPTIONS)
        .try_collect()
        .await
}

impl TableTask<'_> {
    /// With the buffer idle: leaves no step unfinished, and the description as Doris has it now.
    pub(super) async fn refresh_table(&mut self) -> Result<()> {
        let had_steps = !self.table.record.steps.is_empty();
        self.run_steps().await?;
        let description = self.catalog.describe(self.table.get_load_table()).await?;
        self.table.compare_description(description);
        if had_steps {
            self.sign_table().await?;
            self.table.save_fingerprint();
        }
        Ok(())
    }

    /// After a change that the replicator has made itself.
    pub(super) async fn load_description(&mut self) -> Result<()> {
        let description = self.catalog.describe(self.table.get_load_table()).await?;
        self.table.set_description(description);
        Ok(())
    }

    /// Before the replicator changes the table, so that a restart does not take that change for another's.
    pub(super) async fn discard_fingerprint(&self) -> Result<()> {
        self.table
            .context
            .store
            .stage([Change::Fingerprint(self.table.name.clone(), None)]);
        self.table.context.store.clone().commit().await
    }
}
