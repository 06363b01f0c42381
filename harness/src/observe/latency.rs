//! Measures the latency of sampled changes at each probe, on the harness's one clock.

mod row_watch;
mod task;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cdcbench_reports::history::Event;
use task::TrackingTask;
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use super::probe::KafkaProbe;
use super::{KafkaTopics, Recorder, SourceWatch};
use crate::env::Environment;
use crate::model::Contract;
use crate::workload::{SampledChange, WorkloadState};

/// Over a minute of samples. A full queue makes the writers wait, and so makes their writes late.
const SAMPLE_QUEUE_CAPACITY: usize = 16_384;

/// A handle on the task that polls the probes.
pub struct LatencyTracker {
    pub samples: mpsc::Sender<SampledChange>,
    close_requests: mpsc::Sender<CloseRequest>,
    delivery: watch::Receiver<Delivery>,
    _task: AbortOnDropHandle<()>,
}

/// How far the samples show the pipeline to have come.
#[derive(Default)]
struct Delivery {
    /// The commit time of the oldest sample that must arrive and has not.
    oldest_open: Option<Instant>,
    /// The commit time of the newest sample that has arrived, by source server.
    newest_seen: HashMap<usize, Instant>,
}

/// How the target compares with the source when the open samples are closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TargetState {
    Equal,
    Unequal,
}

type CloseRequest = (TargetState, oneshot::Sender<()>);

impl LatencyTracker {
    pub fn start(
        env: &Arc<Environment>,
        kafka_topics: Option<&KafkaTopics>,
        contract: watch::Receiver<Contract>,
        workload_state: &Arc<WorkloadState>,
        source_watch: &Arc<SourceWatch>,
        recorder: &Recorder,
    ) -> Result<Self> {
        let (samples, sample_receiver) = mpsc::channel(SAMPLE_QUEUE_CAPACITY);
        let (close_requests, close_receiver) = mpsc::channel(1);
        let kafka = kafka_topics.map(|topics| KafkaProbe::start(topics, workload_state));
        let task = TrackingTask::new(
            env,
            kafka.transpose()?,
            contract,
            workload_state,
            source_watch,
            recorder,
        );
        let delivery = task.subscribe_to_delivery();
        let recorder = recorder.clone();
        let task = tokio::spawn(async move {
            if let Err(error) = task.run(sample_receiver, close_receiver).await {
                recorder.record(Event::HarnessError(format!("a latency probe failed: {error:#}")));
            }
        });
        Ok(Self {
            samples,
            close_requests,
            delivery,
            _task: AbortOnDropHandle::new(task),
        })
    }

    /// Waits until every sample that must arrive has been seen, or until `timeout`.
    pub async fn await_open_samples(&self, timeout: Duration) {
        let mut delivery = self.delivery.clone();
        // A task that has ended is reported by `close_samples`.
        let _ = tokio::time::timeout(timeout, delivery.wait_for(|delivery| delivery.oldest_open.is_none())).await;
    }

    /// A time before which every sampled change from this source server has reached the target.
    pub fn get_delivery_watermark(&self, source_index: usize) -> Option<Instant> {
        let delivery = self.delivery.borrow();
        let newest_seen = *delivery.newest_seen.get(&source_index)?;
        Some(delivery.oldest_open.map_or(newest_seen, |open| open.min(newest_seen)))
    }

    /// Looks once more for each open sample. Unless the target is equal, records those still missing as never seen.
    pub async fn close_samples(&self, target_state: TargetState) -> Result<()> {
        let (done, closed) = oneshot::channel();
        let request = async {
            self.close_requests.send((target_state, done)).await.ok()?;
            closed.await.ok()
        };
        request.await.context("the latency probe has stopped")
    }
}
