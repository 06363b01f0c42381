//! Looks for samples in the target, by querying it as a reader would.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::history::Op;
use indexmap::IndexMap;
use tokio::time::timeout;

use super::lookup::Lookup;
use super::{Observation, Probe, Sample};
use crate::engine::{Row, Session};
use crate::env::Environment;
use crate::observe::anomaly::Seen;
use crate::workload::{SampledChange, WorkloadState};

const QUERY_TIMEOUT: Duration = Duration::from_secs(3);
const KEYS_PER_QUERY: usize = 1000;

pub struct DorisProbe {
    env: Arc<Environment>,
    workload_state: Arc<WorkloadState>,
    session: Option<Session>,
}

impl DorisProbe {
    pub fn new(env: &Arc<Environment>, workload_state: &Arc<WorkloadState>) -> Self {
        Self {
            env: env.clone(),
            workload_state: workload_state.clone(),
            session: None,
        }
    }

    /// Keeps the time of a login out of the first sample. After a failure, the next poll connects.
    pub async fn connect(&mut self) {
        self.session = self.env.doris().connect().await.ok();
    }

    /// A session that fails or times out is not reused.
    async fn run_query(&mut self, sql: &str) -> Result<Vec<Row>> {
        let mut session = match self.session.take() {
            Some(session) => session,
            None => self.env.doris().connect().await?,
        };
        let rows = session.query(sql).await?;
        self.session = Some(session);
        Ok(rows)
    }

    /// `rows` are the target's rows with the sample's key.
    fn has_arrived(&self, Sample { change, target_row }: &Sample, rows: &[Seen]) -> bool {
        let SampledChange { table, op, version, .. } = change;
        let shows_change = |row: &Seen| match *row {
            Seen::Version(shown) if shown > *version => {
                !target_row.is_filtered && self.workload_state.is_version_of(shown, table)
            }
            Seen::Version(shown) => shown == *version,
            _ => !target_row.lookup.has_marker(),
        };
        if *op == Op::Delete {
            rows.is_empty()
        } else {
            rows.iter().any(shows_change)
        }
    }
}

impl Probe for DorisProbe {
    async fn poll_samples(&mut self, samples: &[&Sample]) -> Result<Vec<Option<Observation>>> {
        let mut indexes_by_lookup: IndexMap<&Lookup, Vec<usize>> = IndexMap::new();
        for (index, sample) in samples.iter().enumerate() {
            indexes_by_lookup
                .entry(&sample.target_row.lookup)
                .or_default()
                .push(index);
        }
        let mut observations = vec![None; samples.len()];
        for (lookup, indexes) in &indexes_by_lookup {
            for indexes in indexes.chunks(KEYS_PER_QUERY) {
                let keys: Vec<_> = indexes.iter().map(|&index| &samples[index].target_row.key).collect();
                let sql = lookup.build_query(&keys);
                let sent_at = Instant::now();
                // A failed query is neither a hit nor a miss.
                let Ok(Ok(rows)) = timeout(QUERY_TIMEOUT, self.run_query(&sql)).await else {
                    continue;
                };
                let returned_at = Instant::now();
                let rows_by_key = lookup.read_rows(&rows);
                for (&index, key) in indexes.iter().zip(keys) {
                    let rows = rows_by_key.get(key).map_or(&[][..], Vec::as_slice);
                    let has_arrived = self.has_arrived(samples[index], rows);
                    observations[index] = Some(Observation {
                        has_arrived,
                        time: if has_arrived { returned_at } else { sent_at },
                        row: rows.last().copied().unwrap_or(Seen::Absent),
                    });
                }
            }
        }
        Ok(observations)
    }
}
