//! The tasks' access to the source: one query at a time, however many tables have work.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::model::Result;
use crate::source::{Inspection, Source};

const MAX_INSPECTION_AGE: Duration = Duration::from_secs(1);

pub struct SourceQueries {
    source: Mutex<Arc<dyn Source>>,
    last_inspection: Mutex<Option<CachedInspection>>,
}

struct CachedInspection {
    started_at: Instant,
    finished_at: Instant,
    inspection: Arc<Inspection>,
}

impl SourceQueries {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self {
            source: Mutex::new(source),
            last_inspection: Mutex::default(),
        }
    }

    pub(super) async fn lock(&self) -> MutexGuard<'_, Arc<dyn Source>> {
        self.source.lock().await
    }

    /// A recent inspection that began after `min_start`. One serves all the tables that are reconciled together.
    pub(super) async fn inspect(&self, min_start: Option<Instant>) -> Result<Arc<Inspection>> {
        let mut last_inspection = self.last_inspection.lock().await;
        if let Some(cached) = &*last_inspection
            && cached.finished_at.elapsed() < MAX_INSPECTION_AGE
            && min_start.is_none_or(|min_start| cached.started_at > min_start)
        {
            return Ok(cached.inspection.clone());
        }
        let source = self.lock().await;
        let started_at = Instant::now();
        let inspection = Arc::new(source.inspect().await?);
        *last_inspection = Some(CachedInspection {
            started_at,
            finished_at: Instant::now(),
            inspection: inspection.clone(),
        });
        Ok(inspection)
    }
}
