use super::*;
use crate::fixture::{fault, healthy, ms, sample};
use crate::history::format1::RawRun;
use crate::{Results, judge, view};

const OUTAGE_START_MS: u64 = 600_000;
const OUTAGE_END_MS: u64 = 604_000;

/// A load with 50 samples and 4 readings a second. The pipeline is down for 4 s, and then catches up in 2 s.
fn fold_soak(minutes: u64, resolution: Resolution) -> History {
    let end_ms = 1000 + minutes * 60_000;
    let mut run = RawRun {
        faults: vec![fault("kill pipeline", OUTAGE_START_MS, OUTAGE_END_MS)],
        ..healthy()
    };
    run.phases[1].end = ms(end_ms);
    run.load_mut().planned = ms(end_ms - 1000);
    run.checks[1].at = ms(end_ms + 1000);
    let mut history = History::default();
    run.list_events().for_each(|event| history.apply_event(event));

    let mut fold = Fold::new(history, resolution);
    for time_ms in (1000..end_ms).step_by(20) {
        let outage_latency = match time_ms.checked_sub(OUTAGE_START_MS) {
            Some(elapsed) => (OUTAGE_END_MS + elapsed / 3).saturating_sub(time_ms),
            None => 0,
        };
        let latency_ms = outage_latency.max(100 + time_ms % 7);
        fold.add(Measurement::Sample(sample(time_ms, latency_ms)));
    }
    for time_ms in (0..end_ms + 1000).step_by(250) {
        let spike_bytes = if time_ms == 123_250 { 900 << 20 } else { 0 };
        fold.add(Measurement::Usage(ResourceSample {
            at: ms(time_ms),
            emitter: Emitter::PIPELINE,
            cpu: ms(time_ms / 10),
            rss_bytes: (40 << 20) + spike_bytes,
        }));
        fold.add(Measurement::Loads(LoadCount {
            at: ms(time_ms),
            loads: time_ms / 250,
            rows: Some(time_ms),
        }));
    }
    fold.finish()
}

#[test]
fn a_long_run_has_bounded_series_and_the_figures_of_all_its_samples() {
    let bounded = fold_soak(120, Resolution::Bounded);
    let run = judge(&bounded);
    let expected = judge(&fold_soak(120, Resolution::Full));

    let usage = &bounded.measurements.usage[&Emitter::PIPELINE];
    assert!(bounded.measurements.samples.len() <= MAX_SAMPLE_POINTS);
    assert!(usage.len() <= MAX_SERIES_POINTS && bounded.measurements.loads.len() <= MAX_SERIES_POINTS);
    assert_eq!(usage.iter().map(|point| point.rss_bytes).max(), Some(940 << 20));

    assert_eq!(run.latency_ms.samples, 360_000);
    assert_eq!(run.latency_ms, expected.latency_ms);
    assert_eq!(run.throughput.rows_per_s, expected.throughput.rows_per_s);
    assert!((run.loads_per_s.unwrap() - 4.0).abs() < 1e-6);
    assert_eq!(run.faults[0].peak_lag_ms, Some(4000.0));
    let catch_up_error_ms = run.faults[0].catch_up_ms.unwrap() - expected.faults[0].catch_up_ms.unwrap();
    assert!(catch_up_error_ms.abs() <= 100.0, "{catch_up_error_ms}");
}

#[test]
fn the_html_report_does_not_grow_with_the_samples() {
    let measure_report = |minutes| {
        let history = fold_soak(minutes, Resolution::Bounded);
        let run = judge(&history);
        let charts = view::build_charts(&run, &history);
        view::build_report(&Results::new(vec![run]), &[(0, charts)].into())
            .html()
            .len()
    };
    let short_bytes = measure_report(12);
    let long_bytes = measure_report(120);

    assert!(long_bytes <= short_bytes * 11 / 10, "{short_bytes} to {long_bytes}");
    assert!(long_bytes < 300_000, "{long_bytes}");
}
