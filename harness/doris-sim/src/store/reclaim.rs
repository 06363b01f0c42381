//! Frees the disk space of expired tombstones and dropped tables, outside the lock on the state.

use std::sync::Arc;
use std::time::Duration;

use super::Store;
use crate::error::Outcome;

impl Store {
    pub(super) fn reclaim_space(&self) -> Outcome<()> {
        self.remove_dropped_tables()?;
        let state = self.state();
        // While loads are spooled, the CPU is left to the pipeline.
        if state.spooling || state.faults.holds_compaction() {
            return Ok(());
        }
        let tables = state.catalog.tables();
        drop(state);
        let min_age = Duration::from_secs(self.limits.tombstone_keep_s);
        for table in tables.iter().filter(|table| table.schema().compacts()) {
            table.remove_expired_tombstones(min_age)?;
        }
        Ok(())
    }

    fn remove_dropped_tables(&self) -> Outcome<()> {
        let dropped_tables = std::mem::take(&mut self.state().catalog.dropped_tables);
        for table in dropped_tables {
            // Spooled loads were visible, so they belong in the record of commits.
            table.apply_spooled();
            match Arc::try_unwrap(table) {
                Ok(table) => table.remove_rows()?,
                // A query, a load or a schema change still uses it.
                Err(table) => self.state().catalog.dropped_tables.push(table),
            }
        }
        Ok(())
    }
}
