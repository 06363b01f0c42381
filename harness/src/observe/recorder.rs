//! Appends a run's events and measurements to its log, and holds the run's one clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_reports::event_log::{LogFile, RunAppender, RunWriter, WriterStopped};
use cdcbench_reports::history::{Emitter, Event, History, Measurement, MetricPoint, PipelineRecord, Setup};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::output::REDACTOR;

/// A run's log, from its first line to its last.
pub struct Recording {
    pub recorder: Recorder,
    writer: RunWriter,
}

#[derive(Clone)]
pub struct Recorder {
    pub origin: Instant,
    shared: Arc<Shared>,
}

struct Shared {
    appender: RunAppender,
    /// The events so far, unredacted. An event is appended under this lock, so that the log has the same order.
    history: Mutex<History>,
    sample_count: AtomicU64,
    write_failure: CancellationToken,
}

impl Recording {
    /// Starts the clock.
    pub fn start(log: LogFile, setup: Setup) -> Result<Self> {
        let mut redacted_setup = setup.clone();
        REDACTOR.redact_setup(&mut redacted_setup);
        let writer = RunWriter::start(log, redacted_setup)?;
        let shared = Shared {
            appender: writer.get_appender().clone(),
            history: Mutex::new(History {
                setup,
                ..History::default()
            }),
            sample_count: AtomicU64::new(0),
            write_failure: CancellationToken::new(),
        };
        let recorder = Recorder {
            origin: Instant::now(),
            shared: Arc::new(shared),
        };
        Ok(Self { recorder, writer })
    }

    /// Ends the run, and folds its log. Fails if any line could not be written.
    pub async fn finish(self) -> Result<History> {
        let duration = self.recorder.now();
        Ok(tokio::task::spawn_blocking(move || self.writer.finish(duration)).await??)
    }
}

impl Recorder {
    pub fn now(&self) -> Duration {
        self.origin.elapsed()
    }

    pub fn offset(&self, instant: Instant) -> Duration {
        instant - self.origin
    }

    pub fn record(&self, event: Event) {
        self.record_if(|_| Some(event));
    }

    /// Recorded once, however often it is noted.
    pub fn note(&self, note: String) {
        self.record_if(|history| (!history.notes.contains(&note)).then_some(Event::Note(note)));
    }

    pub fn update_setup(&self, update: impl FnOnce(&mut Setup)) {
        self.record_if(|history| {
            let mut setup = history.setup.clone();
            update(&mut setup);
            Some(Event::Setup(Box::new(setup)))
        });
    }

    /// Records nothing if `update` changes nothing, so that a poll may call it.
    pub fn update_pipeline(&self, update: impl FnOnce(&mut PipelineRecord)) {
        self.record_if(|history| {
            let mut record = history.pipeline.clone();
            update(&mut record);
            (record != history.pipeline).then_some(Event::Pipeline(record))
        });
    }

    /// `query` sees the events so far, and no measurements. It must not call the recorder.
    pub fn read<T>(&self, query: impl FnOnce(&History) -> T) -> T {
        query(&self.shared.history.lock())
    }

    pub fn measure(&self, measurement: Measurement) {
        if matches!(measurement, Measurement::Sample(_)) {
            self.shared.sample_count.fetch_add(1, Ordering::Relaxed);
        }
        self.check_append(self.shared.appender.append_measurement(measurement));
    }

    /// Adds a point, now, to the series of that emitter and name. A `value` that is not finite was not measured.
    pub fn point(&self, emitter: Emitter, name: &str, unit: &str, value: f64) {
        if value.is_finite() {
            self.measure(Measurement::Point(MetricPoint {
                at: self.now(),
                emitter,
                name: name.into(),
                unit: unit.into(),
                value,
            }));
        }
    }

    pub fn get_sample_count(&self) -> u64 {
        self.shared.sample_count.load(Ordering::Relaxed)
    }

    /// Returns once the log can no longer be written.
    pub async fn wait_for_write_failure(&self) {
        self.shared.write_failure.cancelled().await;
    }

    fn record_if(&self, build_event: impl FnOnce(&History) -> Option<Event>) {
        let mut history = self.shared.history.lock();
        let Some(mut event) = build_event(&history) else { return };
        history.apply_event(event.clone());
        REDACTOR.redact_event(&mut event);
        self.check_append(self.shared.appender.append_event(event));
    }

    fn check_append(&self, result: Result<(), WriterStopped>) {
        if result.is_err() {
            self.shared.write_failure.cancel();
        }
    }
}
