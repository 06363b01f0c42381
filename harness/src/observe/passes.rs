//! Records each pass of a batch route, with what it cost the source and what readers saw during it.

mod reader_probe;
mod source_reads;

use std::convert::Infallible;
use std::sync::Arc;

use cdcbench_reports::history::{Event, PassOutcome, PassRecord, SourceReads, Window};
pub use reader_probe::ReaderProbe;
use source_reads::SourceReadMeter;

use super::Recorder;
use crate::env::Environment;
use crate::stages::{Schedule, ScheduleGuard};

pub struct PassObserver<'a> {
    schedule: Schedule,
    recorder: &'a Recorder,
    source_meter: SourceReadMeter,
    reader_probe: ReaderProbe<'a>,
    _attachment: ScheduleGuard,
}

impl<'a> PassObserver<'a> {
    /// Call it before the pipeline starts. `pipeline_user` is its account at the source.
    pub async fn attach(
        schedule: Schedule,
        env: &Arc<Environment>,
        pipeline_user: &str,
        reader_probe: ReaderProbe<'a>,
        recorder: &'a Recorder,
    ) -> Self {
        Self {
            _attachment: schedule.attach_observer(),
            schedule,
            recorder,
            source_meter: SourceReadMeter::start(env, pipeline_user, recorder).await,
            reader_probe,
        }
    }

    /// Runs until it is dropped. No pass starts while the one before it is being measured.
    pub async fn record_passes(mut self) -> Infallible {
        loop {
            let pass = tokio::select! {
                pass = self.schedule.wait_for_unobserved_pass() => pass,
                never = self.reader_probe.poll_during_passes(&self.schedule) => match never {},
            };
            let incomplete_tables = match pass.outcome {
                PassOutcome::Completed => self.reader_probe.finish_pass().await,
                PassOutcome::Failed | PassOutcome::Killed => Vec::new(),
            };
            let source_reads = self.measure_source_reads(pass.outcome).await;
            self.recorder.record(Event::Pass(PassRecord {
                window: Window {
                    start: self.recorder.offset(pass.started_at),
                    end: self.recorder.offset(pass.ended_at),
                },
                outcome: pass.outcome,
                source_reads,
                incomplete_tables,
            }));
            self.schedule.mark_observed();
        }
    }

    async fn measure_source_reads(&mut self, outcome: PassOutcome) -> Option<SourceReads> {
        let reads = self.source_meter.measure_increase().await?;
        let stored_row_count = self.reader_probe.count_stored_rows();
        if outcome == PassOutcome::Completed && self.source_meter.is_undercount(reads, stored_row_count) {
            let note =
                "The source counted fewer rows than a pass left in the target, so that pass's reads are unknown.";
            self.recorder.note(note.to_owned());
            return None;
        }
        Some(reads)
    }
}
