//! Asks the source whether it still holds the logged rows that a table replicator has rejected.

use std::time::Duration;

use super::{TableTask, TargetOperations};
use crate::model::{Result, Rows};
use crate::source::{Limit, Selection};

const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A key can also match rows that are equal to it only under the server's collation.
const READ_LIMIT: Limit = Limit {
    rows: 100,
    bytes: 64 << 20,
};

impl<C> TableTask<'_, C>
where
    Self: TargetOperations,
{
    /// Must follow each change that leaves the replicator with rejected rows, before the table takes another.
    pub(super) async fn resolve_rejected_rows(&mut self, index: usize) -> Result<()> {
        if !self.table.can_read_source() {
            let location = self.table.context.locate(self.cursor.txn());
            return Err(self.table.replicators[index].describe_rejected_row(location));
        }
        while self.table.replicators[index].has_rejected_rows() {
            let current_rows = self.read_rejected_key(index).await?;
            let (replicator, output) = self.table.build_output(index, self.cursor);
            replicator.resolve_rejected_row(current_rows.as_ref(), &output)?;
        }
        // A replay does not reject these rows again, so the repair cannot wait for the end of the transaction.
        if self.table.replicators[index].needs_repair {
            self.reconcile(index).await?;
        }
        self.table.replicators[index].release_rejected_rows();
        Ok(())
    }

    /// `None` if the source cannot answer now, as when the table has been altered or dropped further on in the log.
    async fn read_rejected_key(&self, index: usize) -> Result<Option<Rows>> {
        let replicator = &self.table.replicators[index];
        let (Some(schema), Some(key)) = (replicator.source().cloned(), replicator.get_rejected_key(self.cursor)) else {
            return Ok(None);
        };
        let selection = Selection::Keys(key);
        let delivered = self.cursor.reach();
        let source = self.source.lock().await;
        let read = source.read(&schema, &selection, READ_LIMIT, &delivered);
        match tokio::time::timeout(READ_TIMEOUT, read).await {
            Ok(Ok(chunk)) => Ok(Some(chunk.rows)),
            Ok(Err(error)) if !error.is_retry() => Err(error),
            Ok(Err(_)) | Err(_) => Ok(None),
        }
    }
}
