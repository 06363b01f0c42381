//! The limits that a scenario sets on figures. A limit on a figure that was not measured has not been met.

use std::time::Duration;

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{ROWS_ONLY_REASON, coverage, megabytes, millis};
use crate::history::fold::{Distribution, MIN_P99_SAMPLES};
use crate::history::{History, Window};
use crate::page::units::{self, count, plural};
use crate::result::{Reason, Rule, Verdict};

/// The accepted probability that a few samples fail a pipeline whose p99 is exactly at the limit.
const FALSE_FAIL_RISK: f64 = 0.05;

pub(super) fn check_limits(history: &History) -> Vec<Reason> {
    let expect = &history.expect;
    let peak_rss_bytes = history
        .pipeline
        .peak_rss_bytes
        .filter(|_| !history.setup.checks_rows_only());
    let peak_rss_mb = peak_rss_bytes.map(megabytes);
    let repairs = history.pipeline.repairs.map(|repairs| repairs as f64);
    let format_count = |value| count(value as u64);
    let reasons = [
        expect.latency_p99.and_then(|limit| check_latency_p99(history, limit)),
        expect
            .peak_rss_mb
            .and_then(|limit| check_limit("peak memory", peak_rss_mb, limit as f64, units::megabytes)),
        expect
            .repairs
            .and_then(|limit| check_limit("the number of repairs", repairs, limit as f64, format_count)),
        check_dead_letters(history),
    ];
    reasons.into_iter().flatten().collect()
}

fn check_dead_letters(history: &History) -> Option<Reason> {
    let expected_count = history.expect.dead_letter_count?;
    let expectation = format!("the scenario expects {}", plural(expected_count, "dead letter"));
    match history.pipeline.dead_letter_count {
        None => Some(Rule::Threshold.doubts(format!("{expectation}, and no dead-letter topic was read"))),
        Some(actual_count) if actual_count == expected_count => None,
        Some(actual_count) => Some(Rule::Threshold.fails(format!("{expectation}, and the topic has {actual_count}"))),
    }
}

fn check_limit(name: &str, value: Option<f64>, limit: f64, format: fn(f64) -> String) -> Option<Reason> {
    let limit_text = format(limit);
    match value {
        None => Some(Rule::Threshold.doubts(format!("{name} has a limit of {limit_text}, and was not measured"))),
        Some(value) if value > limit => {
            Some(Rule::Threshold.fails(format!("{name} was {}, over the limit of {limit_text}", format(value))))
        }
        Some(_) => None,
    }
}

/// `None` if the samples show that the p99 latency is within `limit`.
pub(crate) fn check_latency_p99(history: &History, limit: Duration) -> Option<Reason> {
    if history.setup.checks_rows_only() {
        let limit_text = units::duration(limit);
        return Some(Rule::Threshold.doubts(format!(
            "p99 latency has a limit of {limit_text}, but {ROWS_ONLY_REASON}"
        )));
    }
    let sampled_reason = check_sampled_p99(history, limit);
    if sampled_reason
        .as_ref()
        .is_some_and(|reason| reason.verdict == Verdict::Fail)
    {
        return sampled_reason;
    }
    let Some(unsampled) = coverage::describe_unsampled_writes(history) else {
        return sampled_reason;
    };
    Some(Rule::Threshold.doubts(format!(
        "p99 latency has a limit of {}, and {unsampled}",
        units::duration(limit)
    )))
}

fn check_sampled_p99(history: &History, limit: Duration) -> Option<Reason> {
    let check_p99 = |latencies: &Distribution| {
        check_limit(
            "p99 latency",
            latencies.get_millis_at(0.99),
            millis(limit),
            units::millis,
        )
    };
    let all_latencies = &history.measurements.latency.from_commit;
    let undisturbed = &history.measurements.undisturbed;
    if all_latencies.len() == 0 {
        return check_p99(all_latencies);
    }
    if has_enough_samples(&undisturbed.distribution) || proves_miss(&undisturbed.first_values, limit) {
        let miss = check_p99(&undisturbed.distribution);
        if miss.is_some() {
            return miss;
        }
    }
    let limit_text = units::duration(limit);
    if !has_enough_samples(all_latencies) {
        return Some(Rule::Threshold.doubts(format!(
            "p99 latency has a limit of {limit_text}, and was measured on only {}; it needs {MIN_P99_SAMPLES}, and \
             a transaction gives at most one",
            plural(all_latencies.len(), "sample")
        )));
    }
    check_p99(all_latencies)?;
    let stall = undisturbed.longest_stall?;
    Some(Rule::Threshold.doubts(format!(
        "{}, which took p99 latency over {limit_text}",
        describe_stall(stall)
    )))
}

fn has_enough_samples(latencies: &Distribution) -> bool {
    latencies.len() >= MIN_P99_SAMPLES
}

/// Whether so many of `latencies` exceed `limit` that one change in a hundred cannot account for them.
fn proves_miss(latencies: &[Duration], limit: Duration) -> bool {
    let late_count = latencies.iter().filter(|latency| **latency > limit).count() as u64;
    let late_counts = Binomial::new(0.01, latencies.len() as u64).expect("0.01 is a probability");
    late_count > 0 && late_counts.sf(late_count - 1) < FALSE_FAIL_RISK
}

pub(super) fn describe_stall(stall: Window) -> String {
    format!(
        "the harness was stalled for {} at {}",
        units::duration(stall.length()),
        units::duration(stall.start)
    )
}
