//! Running key lookups.

use std::time::Duration;

use super::{Attempt, AttemptHistory, Catalog};
use crate::model::{Result, Rows};
use crate::sink::Lookup;

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(30);

impl Catalog {
    /// One attempt at a page of keys, in Doris's order. The caller retries.
    pub async fn keys(&self, lookup: &Lookup) -> Result<Rows> {
        let saved_state = self.failed_lookups.lock().get(&lookup.table).cloned();
        let mut state = saved_state.unwrap_or_else(|| AttemptHistory::new(LOOKUP_TIMEOUT));
        let outcome = Attempt::new(&self.client.sql, &lookup.table, &mut state)
            .fetch_keys(lookup)
            .await;
        match outcome {
            Ok(_) => self.failed_lookups.lock().remove(&lookup.table),
            Err(_) => self.failed_lookups.lock().insert(lookup.table.clone(), state),
        };
        outcome
    }
}

impl Attempt<'_> {
    pub(super) async fn fetch_keys(&mut self, lookup: &Lookup) -> Result<Rows> {
        self.sync().await?;
        Ok(lookup.parse_keys(&self.query(&lookup.sql()).await?.rows))
    }
}
