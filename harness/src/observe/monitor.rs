//! Samples CPU, memory, loads and each part's own metrics for as long as the pipeline runs.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cdcbench_connection::HttpClient;
use cdcbench_reports::history::{Emitter, EmitterRole, Measurement, ResourceSample, Series};
use futures_util::future::join_all;
use tokio::time::{MissedTickBehavior, interval, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::{IngestCounters, Recorder, host};
use crate::engine::{Metrics, Session};
use crate::env::Environment;
use crate::process::Usage;
use crate::stages::{Metric, Pipeline, State};

const USAGE_EVERY: Duration = Duration::from_millis(250);
/// No divisor of a second, so that it keeps no step with flush timers.
const TARGET_EVERY: Duration = Duration::from_millis(270);
const METRICS_EVERY: Duration = Duration::from_secs(1);
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Monitor {
    pub env: Arc<Environment>,
    pub pipeline: Arc<Pipeline>,
    pub recorder: Recorder,
    pub ingest: Arc<IngestCounters>,
    /// The source account whose connections are counted.
    pub pipeline_user: String,
}

/// Each part has a loop of its own, so that one which is paused does not leave gaps in the others.
async fn every(period: Duration, mut sample: impl AsyncFnMut()) {
    let mut ticks = interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
    loop {
        ticks.tick().await;
        let _ = timeout(SAMPLE_TIMEOUT, sample()).await;
    }
}

async fn watch_disk_space() -> Result<()> {
    loop {
        host::ensure_disk_space()?;
        tokio::time::sleep(USAGE_EVERY).await;
    }
}

impl Monitor {
    /// Runs until it is dropped, or the disk is full.
    pub async fn run(&self) -> Result<()> {
        let _stall_detector = AbortOnDropHandle::new(tokio::spawn(host::record_stalls(self.recorder.clone())));
        let _usage_sampler = AbortOnDropHandle::new(tokio::spawn(self.clone().poll_usage()));
        let client = self.env.doris().tls.build_http_client()?;
        let mut session = None;
        let mut load_times = (0.0, 0.0);
        let sampling = async {
            tokio::join!(
                every(USAGE_EVERY, async || self.sample_halt().await),
                every(METRICS_EVERY, async || self.sample_pipeline().await),
                every(TARGET_EVERY, async || self
                    .sample_target(&client, &mut load_times)
                    .await),
                every(USAGE_EVERY, async || session =
                    self.sample_source(session.take()).await.ok()),
                self.sample_loads(),
            )
        };
        tokio::select! {
            _ = sampling => Ok(()),
            result = watch_disk_space() => result,
        }
    }

    /// Runs as a task of its own and sleeps after each sample, since reading `/proc` blocks, and on a loaded machine
    /// takes longer than the period. In the steps' task it would delay their writes and faults.
    async fn poll_usage(self) {
        loop {
            let _ = timeout(SAMPLE_TIMEOUT, self.sample_usage()).await;
            tokio::time::sleep(USAGE_EVERY).await;
        }
    }

    pub async fn sample_usage(&self) {
        let totals = [
            (Emitter::PIPELINE, self.pipeline.measure_usage()),
            (Emitter::HARNESS, Some(Usage::own())),
            (Emitter::SOURCE, self.env.source_usage().await),
            (Emitter::TARGET, self.env.target_usage().await),
        ];
        for (emitter, usage) in totals {
            if let Some(usage) = usage {
                self.record_usage(emitter, usage);
            }
        }
        if self.recorder.read(|history| history.setup.stages.len() > 1) {
            for (name, usage) in self.pipeline.measure_stage_usages() {
                self.record_usage(Emitter::for_node(EmitterRole::Pipeline, name), usage);
            }
        }
        for (name, usage) in self.env.list_broker_usages().await {
            self.record_usage(Emitter::for_node(EmitterRole::Broker, name), usage);
        }
    }

    fn record_usage(&self, emitter: Emitter, usage: Usage) {
        self.recorder.measure(Measurement::Usage(ResourceSample {
            at: self.recorder.now(),
            emitter,
            cpu: usage.cpu,
            rss_bytes: usage.rss_bytes,
        }));
    }

    /// Has no timeout, since a reading of many tables takes long.
    async fn sample_loads(&self) {
        loop {
            self.ingest.record(&self.recorder).await;
            tokio::time::sleep(USAGE_EVERY.max(self.ingest.get_poll_period())).await;
        }
    }

    /// An expected stop must not come before its cause, and the steps do not look at the pipeline.
    async fn sample_halt(&self) {
        if !self.recorder.read(|history| history.expect.stopped) {
            return;
        }
        let is_halted = self.pipeline.fetch_status().await.state == State::Halted;
        let now = self.recorder.now();
        self.recorder
            .update_pipeline(|record| record.halted_at = is_halted.then(|| record.halted_at.unwrap_or(now)));
    }

    pub async fn sample_pipeline(&self) {
        let mut repair_count = None;
        for (stage_name, metrics) in self.pipeline.fetch_stage_metrics().await {
            let emitter = if stage_name.is_pipeline() {
                Emitter::PIPELINE
            } else {
                Emitter::for_node(EmitterRole::Pipeline, stage_name)
            };
            for metric in metrics {
                self.recorder
                    .point(emitter.clone(), metric.name, metric.unit, metric.value);
                if metric.name == Metric::REPAIRS {
                    *repair_count.get_or_insert(0) += metric.value as u64;
                }
            }
        }
        self.recorder
            .update_pipeline(|record| record.repairs = repair_count.or(record.repairs));
    }

    /// `load_times` is the last reading of the time that loads took, and of their number.
    async fn sample_target(&self, client: &HttpClient, load_times: &mut (f64, f64)) {
        let doris = self.env.doris();
        let frontends = doris
            .frontends
            .iter()
            .map(|frontend| doris.tls.locate_frontend(&frontend.http));
        let nodes = frontends.chain(doris.backends.iter().map(|backend| doris.tls.locate_backend(backend)));
        let all: Vec<_> = join_all(nodes.map(|node| Metrics::fetch_from_doris(client, node)))
            .await
            .into_iter()
            .flatten()
            .collect();
        let values = |name, label| all.iter().flat_map(move |metrics| metrics.values(name, label));
        let point = |name, unit, value: Option<f64>| {
            value.inspect(|&value| self.recorder.point(Emitter::TARGET, name, unit, value));
        };
        point(
            Series::COMPACTION_SCORE,
            "count",
            values("doris_fe_max_tablet_compaction_score", "").reduce(f64::max),
        );
        point(
            Series::VERSIONS,
            "count",
            values("doris_be_tablet_version_num_distribution_max", "").reduce(f64::max),
        );
        let refused =
            values("doris_fe_txn_counter", "type=\"reject\"").chain(values("doris_fe_txn_counter", "type=\"failed\""));
        point(Series::REJECTED_LOADS, "count", refused.reduce(|a, b| a + b));
        let in_flight = values("doris_be_streaming_load_current_processing", "");
        point(Series::LOADS_IN_FLIGHT, "count", in_flight.reduce(|a, b| a + b));

        let now = (
            values("doris_be_streaming_load_duration_ms", "").sum(),
            values("doris_be_streaming_load_requests_total", "").sum(),
        );
        let before = std::mem::replace(load_times, now);
        let (took, loads) = (now.0 - before.0, now.1 - before.1);
        point(
            Series::LOAD_LATENCY,
            "ms",
            (loads > 0.0 && took >= 0.0).then(|| took / loads),
        );
    }

    async fn sample_source(&self, session: Option<Session>) -> Result<Session> {
        let mut session = match session {
            Some(session) => session,
            None => self.env.source().connect(None).await?,
        };
        let (log, connections) = (
            session.log_size().await?,
            session.connections_of(&self.pipeline_user).await?,
        );
        self.recorder.point(
            Emitter::SOURCE,
            Series::RETAINED_LOG,
            "bytes",
            log.retained_bytes as f64,
        );
        self.recorder
            .point(Emitter::SOURCE, Series::LOG_WRITTEN, "bytes", log.written_bytes as f64);
        self.recorder
            .point(Emitter::SOURCE, "pipeline connections", "count", connections as f64);
        Ok(session)
    }
}
