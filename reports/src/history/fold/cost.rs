//! Withdraws a pipeline's CPU and memory figures where they are not those of the process that did the work.

use super::Measurements;
use crate::history::{Emitter, EmitterRole, History, PipelineEnd};

pub(super) fn withdraw_if_unobserved(history: &mut History) {
    let Some((end, peak_rss_bytes)) = history.pipeline_end.zip(history.pipeline.peak_rss_bytes) else {
        return;
    };
    // Processes that finished may only have asked a service to run the tool.
    let worked_elsewhere = end == PipelineEnd::Finished && has_loads_after_exit(&history.measurements);
    if peak_rss_bytes > 0 && !worked_elsewhere {
        return;
    }
    history.pipeline.cpu = None;
    history.pipeline.peak_rss_bytes = None;
    history
        .measurements
        .usage
        .retain(|emitter, _| emitter.role != EmitterRole::Pipeline);
    for phase in &mut history.phases {
        phase.pipeline_cpu = None;
    }
    history.notes.push(
        "CPU and memory were not measured: the tool's work was not seen in any process that the harness started."
            .into(),
    );
}

fn has_loads_after_exit(measurements: &Measurements) -> bool {
    let points = measurements.usage.get(&Emitter::PIPELINE).into_iter().flatten();
    let Some(exit) = points.rev().take_while(|point| point.rss_bytes == 0).last() else {
        return false;
    };
    // The first of these counts may have been read before the exit, and recorded after it.
    let later_counts = measurements.loads.iter().filter(|count| count.at > exit.at).skip(1);
    !later_counts.is_sorted_by(|earlier, later| later.loads <= earlier.loads)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::history::fold::{Fold, Resolution};
    use crate::history::{Event, LoadCount, Measurement, ResourceSample};

    /// Each reading is one second's resident bytes and cumulative loads.
    fn compute_peak(readings: &[(u64, u64)]) -> Option<u64> {
        let mut history = History::default();
        history.pipeline.peak_rss_bytes = readings.iter().map(|(rss_bytes, _)| *rss_bytes).max();
        history.apply_event(Event::PipelineEnded(PipelineEnd::Finished));
        let mut fold = Fold::new(history, Resolution::Bounded);
        for (second, &(rss_bytes, loads)) in (0..).zip(readings) {
            let at = Duration::from_secs(second);
            fold.add(Measurement::Usage(ResourceSample {
                at,
                emitter: Emitter::PIPELINE,
                cpu: at,
                rss_bytes,
            }));
            fold.add(Measurement::Loads(LoadCount { at, loads, rows: None }));
        }
        fold.finish().pipeline.peak_rss_bytes
    }

    #[test]
    fn a_batch_job_keeps_its_figures() {
        assert_eq!(compute_peak(&[(0, 0), (9, 1), (0, 2), (0, 2), (0, 2), (0, 2)]), Some(9));
    }

    #[test]
    fn loads_after_the_last_process_withdraw_the_figures() {
        assert_eq!(compute_peak(&[(9, 0), (0, 0), (0, 0), (0, 1), (0, 2)]), None);
    }

    #[test]
    fn a_tool_that_was_never_sampled_has_no_figures() {
        assert_eq!(compute_peak(&[(0, 0), (0, 1)]), None);
    }
}
