use super::*;
use crate::fixture::{healthy, judge, sample};
use crate::history::format1::RawRun;

fn build_raw_run(route: &str, scenario: &str, latency_ms: u64) -> RawRun {
    let mut raw_run = RawRun {
        samples: vec![sample(2000, latency_ms)],
        ..healthy()
    };
    raw_run.setup.pipeline = route.into();
    raw_run.setup.scenario = scenario.into();
    raw_run
}

/// The cell of each route in the column `title`.
fn read_column(raw_runs: &[RawRun], title: &str) -> Vec<String> {
    let runs = Vec::from_iter(raw_runs.iter().map(judge));
    let Block::Table(table) = &compare_routes(&runs)[1] else {
        panic!("expected a table after the heading");
    };
    let index = table.columns.iter().position(|column| column == title).unwrap();
    table.rows.iter().map(|row| row[index].text.clone()).collect()
}

#[test]
fn a_faster_route_with_a_wrong_row_is_not_recommended() {
    let mut wrong_run = build_raw_run("fast", "crash", 10);
    wrong_run.corrupt("1", "2");
    let raw_runs = [
        build_raw_run("slow", "smoke", 900),
        build_raw_run("fast", "smoke", 10),
        build_raw_run("slow", "crash", 900),
        build_raw_run("fast", "crash", 10),
        wrong_run,
    ];

    assert_eq!(read_column(&raw_runs, "crash"), ["right", "wrong"]);
    assert_eq!(
        read_column(&raw_runs, "advice"),
        [
            "Use it: it is the only route that was right in every scenario.",
            "Avoid it if your workload resembles crash, where it left wrong rows."
        ]
    );
}

#[test]
fn a_small_difference_decides_nothing_and_a_large_one_does() {
    let raw_runs = [("a", 100), ("b", 110), ("c", 500)].map(|(route, latency)| build_raw_run(route, "smoke", latency));
    let advice = read_column(&raw_runs, "advice");

    assert_eq!(advice[0], advice[1]);
    assert!(advice[0].starts_with("Use it"), "{advice:?}");
    assert!(
        advice[2].ends_with("so was a, with a better median latency and p99 latency."),
        "{advice:?}"
    );
}

#[test]
fn a_figure_comes_from_the_same_scenario_for_every_route() {
    let raw_runs = [
        build_raw_run("a", "smoke", 100),
        build_raw_run("a", "other", 700),
        build_raw_run("b", "other", 20),
    ];

    assert_eq!(read_column(&raw_runs, "smoke"), ["right", "not run"]);
    assert_eq!(read_column(&raw_runs, "p99 latency"), ["100 ms", "-"]);
}

#[test]
fn a_users_file_is_a_route_of_its_own() {
    let mut users_run = build_raw_run("datax", "smoke", 10);
    users_run.setup.config_files = vec!["job.json".into()];
    users_run.corrupt("1", "2");
    let raw_runs = [users_run, build_raw_run("datax", "smoke", 10)];

    assert_eq!(read_column(&raw_runs, "route"), ["datax (job.json)", "datax"]);
    assert_eq!(read_column(&raw_runs, "smoke"), ["wrong", "right"]);
}

#[test]
fn a_harness_error_leaves_a_route_undecided() {
    let mut broken_run = build_raw_run("b", "smoke", 10);
    broken_run.harness_errors.push("be1 did not start".into());

    assert_eq!(
        read_column(&[build_raw_run("a", "smoke", 100), broken_run], "smoke"),
        ["right", "undecided"]
    );
}
