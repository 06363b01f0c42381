//! One load, from a table's buffer to the sink.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use futures_util::FutureExt;
use tokio::time::Instant;

use super::{Cursor, TargetTable};
use crate::lease::LeaseValidity;
use crate::model::Result;
use crate::sink::{Delivery, DorisTable, Load, LoadColumns, Sink};
use crate::state::{BufferRecord, Change, Store};

/// A load that fails stays in flight in its buffer, where it keeps the saved position from passing it.
pub struct TableLoad {
    load: Load,
    table_name: DorisTable,
    /// Saved with each attempt's label, before the attempt is sent.
    record: BufferRecord,
    store: Arc<Store>,
    attempt_count: Arc<AtomicU32>,
}

impl TableLoad {
    /// Takes all that the table has buffered. `None` if that is nothing.
    pub fn start(table: &mut TargetTable, cursor: &Cursor, now: Instant) -> Option<Self> {
        let (sealed, record) = table.seal(cursor, now)?;
        Some(Self {
            load: Load {
                table: table.get_load_table().clone(),
                columns: LoadColumns::new(&table.load_columns),
                body: sealed.body.into(),
                rows: sealed.rows,
            },
            table_name: table.name.clone(),
            record,
            store: table.context.store.clone(),
            attempt_count: Arc::default(),
        })
    }

    pub fn count_bytes(&self) -> usize {
        self.load.body.len()
    }

    /// Counts the attempts that [`Self::deliver`] has begun.
    pub fn share_attempt_count(&self) -> Arc<AtomicU32> {
        self.attempt_count.clone()
    }

    pub async fn deliver(&self, sink: &dyn Sink, lease: &LeaseValidity) -> Result<Delivery> {
        let record_label = |label| {
            self.attempt_count.fetch_add(1, Ordering::Relaxed);
            let record = BufferRecord {
                label: Some(label),
                ..self.record.clone()
            };
            self.store.stage([
                Change::Buffer(self.table_name.clone(), record),
                Change::CountLoadAttempt(self.table_name.clone()),
            ]);
            let store = self.store.clone();
            let lease = lease.clone();
            async move { store.commit().await.and_then(|()| lease.check_unexpired()) }.boxed()
        };
        sink.deliver(&self.load, &record_label).await
    }

    /// The load is visible.
    pub fn finish(self, table: &mut TargetTable) {
        let status = &table.context.status;
        status.loads.inc();
        status.loaded_rows.inc_by(self.load.rows as u64);
        status.loaded_bytes.inc_by(self.load.body.len() as u64);
        let reusable_body = self.load.body.try_into_mut().map(Vec::from).unwrap_or_default();
        let buffer_change = table.finish_load(reusable_body);
        self.store
            .stage([buffer_change].into_iter().chain(table.take_replicator_changes()));
    }
}
