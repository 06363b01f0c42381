//! Counts of what has happened, and the Prometheus pages made from them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::State;
use crate::Totals;
use crate::rpc::NodeName;

const TIMES_KEPT: usize = 1024;

#[derive(Default)]
pub struct Counters {
    pub begun: u64,
    pub rejected: u64,
    pub publish_times: Times,
    load_times: Times,
    committed: Totals,
    last_commit: Option<Instant>,
    backends: HashMap<NodeName, Traffic>,
}

#[derive(Default)]
struct Traffic {
    /// Every load in progress holds a clone.
    in_progress: Arc<()>,
    requests: u64,
    time: Duration,
    rows: u64,
    bytes: u64,
}

/// The most recent durations.
#[derive(Default)]
pub struct Times(VecDeque<Duration>);

impl Times {
    pub fn note(&mut self, time: Duration) {
        self.0.truncate(TIMES_KEPT);
        self.0.push_front(time);
    }

    fn quantiles(&self) -> Vec<(String, f64)> {
        let mut sorted = Vec::from(self.0.clone());
        sorted.sort_unstable();
        let at = |quantile: f64| {
            sorted
                .get((quantile * sorted.len() as f64) as usize)
                .map_or(0.0, |time| time.as_secs_f64() * 1e3)
        };
        [0.75, 0.95, 0.98, 0.99, 0.999]
            .map(|quantile| (format!("{{quantile=\"{quantile}\"}}"), at(quantile)))
            .into()
    }
}

impl Counters {
    /// Returns the commit's number.
    pub fn note_commit(&mut self, rows: u64, bytes: u64) -> u64 {
        self.committed.loads += 1;
        self.committed.rows += rows;
        self.committed.bytes += bytes;
        if rows > 0 {
            self.last_commit = Some(Instant::now());
        }
        self.committed.loads
    }

    /// Counts a load as in progress until the result is dropped.
    pub fn note_start(&mut self, backend: NodeName) -> Arc<()> {
        Arc::clone(&self.backends.entry(backend).or_default().in_progress)
    }

    pub fn note_request(&mut self, backend: NodeName, time: Duration, rows: u64, bytes: u64) {
        self.load_times.note(time);
        let traffic = self.backends.entry(backend).or_default();
        traffic.requests += 1;
        traffic.time += time;
        traffic.rows += rows;
        traffic.bytes += bytes;
    }

    pub fn totals(&self) -> Totals {
        Totals {
            ms_since_last_commit: self.last_commit.map(|at| at.elapsed().as_millis() as u64),
            ..self.committed
        }
    }
}

fn family(name: &str, kind: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let samples: String = samples
        .into_iter()
        .map(|(labels, value)| format!("{name}{labels} {value}\n"))
        .collect();
    format!("# TYPE {name} {kind}\n{samples}")
}

fn single(name: &str, kind: &str, value: u64) -> String {
    family(name, kind, [(String::new(), value as f64)])
}

fn by_type<const N: usize>(name: &str, counts: [(&str, u64); N]) -> String {
    family(
        name,
        "counter",
        counts.map(|(kind, count)| (format!("{{type=\"{kind}\"}}"), count as f64)),
    )
}

impl State {
    /// Only the master runs transactions, so only it counts them.
    pub fn frontend_metrics(&self, frontend: NodeName) -> String {
        let idle = Counters::default();
        let is_master = self.cluster.master == Some(frontend);
        let counters = if is_master { &self.counters } else { &idle };
        let databases = || self.catalog.databases.iter().filter(|_| is_master);
        let score = self
            .catalog
            .entries()
            .filter(|_| is_master)
            .map(|entry| entry.versions.ceil() as u64)
            .max();
        let failed = databases().map(|(_, database)| database.transactions.aborted).sum();
        let txns = [
            ("begin", counters.begun),
            ("success", counters.committed.loads),
            ("failed", failed),
            ("reject", counters.rejected),
        ];
        let remembered = databases().map(|(name, database)| {
            (
                format!("{{db=\"{name}\"}}"),
                database.transactions.count_retained() as f64,
            )
        });
        [
            single("doris_fe_max_tablet_compaction_score", "gauge", score.unwrap_or(0)),
            by_type("doris_fe_txn_counter", txns),
            family("doris_fe_txn_num", "gauge", remembered),
            family(
                "doris_fe_txn_exec_latency_ms",
                "summary",
                counters.load_times.quantiles(),
            ),
            family(
                "doris_fe_txn_publish_latency_ms",
                "summary",
                counters.publish_times.quantiles(),
            ),
        ]
        .concat()
    }

    pub fn backend_metrics(&self, backend: NodeName) -> String {
        let idle = Traffic::default();
        let traffic = self.counters.backends.get(&backend).unwrap_or(&idle);
        let in_progress = Arc::strong_count(&traffic.in_progress) as u64 - 1;
        let mut versions: Vec<_> = self
            .cluster
            .backend(backend)
            .iter()
            .flat_map(|member| self.catalog.versions_on(member.id))
            .collect();
        versions.sort_unstable();
        let most = versions.last().copied().unwrap_or(0);
        let at = |quantile: f64| {
            versions
                .get((quantile * versions.len() as f64) as usize)
                .map_or(0.0, |count| *count as f64)
        };
        let distribution =
            [0.5, 0.75, 0.9, 0.95, 0.99].map(|quantile| (format!("{{quantile=\"{quantile:.2}\"}}"), at(quantile)));
        [
            single("doris_be_tablet_cumulative_max_compaction_score", "gauge", most),
            single("doris_be_tablet_base_max_compaction_score", "gauge", most.min(1)),
            family(
                "doris_be_tablet_version_num_distribution",
                "summary",
                distribution.into_iter().chain([("_max".into(), most as f64)]),
            ),
            single("doris_be_all_rowsets_num", "gauge", versions.iter().sum()),
            single("doris_be_streaming_load_current_processing", "gauge", in_progress),
            single("doris_be_streaming_load_requests_total", "counter", traffic.requests),
            single(
                "doris_be_streaming_load_duration_ms",
                "counter",
                traffic.time.as_millis() as u64,
            ),
            by_type(
                "doris_be_stream_load",
                [("load_rows", traffic.rows), ("receive_bytes", traffic.bytes)],
            ),
        ]
        .concat()
    }
}
