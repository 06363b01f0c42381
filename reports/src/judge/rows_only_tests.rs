use std::time::Duration;

use crate::fixture::{build_page, eventful, healthy, judge};
use crate::history::Target;
use crate::history::format1::RawRun;
use crate::metric::Metric;
use crate::study::gate::{Gate, Looks, Policy, Side};
use crate::study::trial::{Demand, MissKind, Pace, Trial};
use crate::{Run, Verdict, terminal};

fn mark_as_run_by_target(mut history: RawRun) -> RawRun {
    history.setup.runs_in_target = true;
    history.setup.stages = vec!["pipeline".into()];
    history
}

fn compare_with_baseline(candidate: &RawRun, acknowledged: &[&str]) -> Gate {
    let baseline_runs = vec![judge(&mark_as_run_by_target(healthy())); 3];
    let candidate_runs = vec![judge(candidate); 3];
    let policy = Policy {
        min_effect: 0.1,
        acknowledged: acknowledged.iter().map(ToString::to_string).collect(),
        looks: Looks::Once,
    };
    let [baseline, candidate] = [&baseline_runs, &candidate_runs].map(|runs| Side { name: "side", runs });
    Gate::compare(baseline, candidate, &policy).unwrap()
}

fn count_figures(run: &Run) -> usize {
    Metric::ALL.iter().filter_map(|metric| metric.of(run)).count()
}

#[test]
fn a_tool_that_doris_sim_imitates_has_no_figures_and_every_output_says_so() {
    let history = mark_as_run_by_target(eventful());

    let run = judge(&history);

    assert_eq!((run.verdict, count_figures(&run)), (Verdict::Pass, 0));
    assert_eq!((run.pipeline.cpu_seconds, run.faults[0].peak_lag_ms), (None, None));
    assert_eq!((run.hops[0].latency_ms.samples, run.stages.len()), (0, 0));
    let page = build_page(&[history]);
    for output in [terminal::summary(&run), page.markdown(), page.html()] {
        let text = Vec::from_iter(output.split_whitespace()).join(" ");
        assert!(text.contains("checks only the rows"), "{text}");
    }
}

#[test]
fn the_same_tool_has_figures_on_doris() {
    let mut history = mark_as_run_by_target(healthy());
    history.setup.environment.target = Target::Doris;

    assert_eq!(count_figures(&judge(&history)), Metric::ALL.len());
}

#[test]
fn a_limit_on_a_withheld_figure_is_neither_met_nor_missed() {
    let mut history = mark_as_run_by_target(healthy());
    history.expect.latency_p99 = Some(Duration::from_millis(1));
    history.expect.peak_rss_mb = Some(1);

    let verdicts = Vec::from_iter(judge(&history).reasons.iter().map(|reason| reason.verdict));

    assert_eq!(verdicts, [Verdict::Inconclusive; 2]);
}

#[test]
fn studies_judge_only_the_rows() {
    let right = mark_as_run_by_target(healthy());
    let mut wrong = right.clone();
    wrong.corrupt("1", "2");
    let demand = Demand::Hold(Pace {
        p99: Duration::from_secs(5),
        cycle: Duration::ZERO,
    });

    assert!(Trial::assess("", "", &right.to_history(), demand).missed_by(MissKind::Unmeasured));
    assert_eq!(compare_with_baseline(&right, &[]).verdict(), Verdict::Inconclusive);
    let acknowledged = ["unmeasured:speed"];
    assert_eq!(compare_with_baseline(&right, &acknowledged).verdict(), Verdict::Pass);
    assert_eq!(compare_with_baseline(&wrong, &acknowledged).verdict(), Verdict::Fail);
}
