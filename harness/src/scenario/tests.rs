use std::path::Path;

use super::*;
use crate::engine::Engine;
use crate::input::BadInput;

const CLEAN: &str = "\
source: [mariadb]
tables:
  - {name: orders, preset: orders, rows: 1000}
steps:
  - load: {rate: 2000, for: 20s, mix: {insert: 60, update: 30, delete: 10}}
    during:
      - {at: 5s, kill: pipeline, restart_after: 1s}
  - backlog: {rows: 5000}
  - sql: ALTER TABLE orders ADD COLUMN channel INT
";

fn parse(text: &str) -> Result<Scenario, BadInput> {
    Scenario::parse(text, Path::new("s.yaml"), &|path| {
        Err(BadInput(format!("{}: missing", path.display())))
    })
}

fn mistake(from: &str, to: &str) -> String {
    parse(&CLEAN.replace(from, to)).unwrap_err().0
}

#[test]
fn every_built_in_scenario_parses_and_says_what_it_proves() {
    let all = library::all().unwrap();
    assert!(all.iter().any(|scenario| scenario.reference == "smoke"));
    for scenario in all {
        assert!(!scenario.description.is_empty(), "{}", scenario.reference);
    }
}

#[test]
fn everyday_spellings_give_the_same_workload() {
    let typed = CLEAN
        .replace("[mariadb]", "MariaDB")
        .replace("20s", "20 s")
        .replace("rows: 5000", "rows: 5_000");
    let typed = parse(&typed.replace("preset: orders", "preset: Orders").replace('\n', "\r\n")).unwrap();
    assert_eq!(typed.source.0, [Engine::Mariadb]);
    assert_eq!(typed.workload_digest(), parse(CLEAN).unwrap().workload_digest());
}

#[test]
fn mistakes_give_the_line_the_bad_word_and_the_nearest_good_one() {
    for (from, to, expected) in [
        ("mariadb", "maraidb", ["s.yaml:1:", "`maraidb`", "nearest is `mariadb`"]),
        (
            "preset: orders",
            "preset: order",
            ["s.yaml:3:", "`order`", "nearest is `orders`"],
        ),
        ("rate:", "rtae:", ["s.yaml:5:", "`rtae`", "nearest is `rate`"]),
        ("20s", "20", ["s.yaml:5:", "`20`", "give a unit"]),
        ("backlog:", "backlg:", ["s.yaml:8:", "`backlg`", "nearest is `backlog`"]),
        (
            "rows: 5000",
            "rows: 5, tables: ordrs",
            ["s.yaml:8:", "`ordrs`", "nearest is `orders`"],
        ),
        (
            "steps:",
            "set: {parallelsm: 2}\nsteps:",
            ["s.yaml:4:", "`parallelsm`", "`parallelism`"],
        ),
        (
            "sql: ALTER",
            "wait: 1s\n    sql: ALTER",
            ["s.yaml:", "exactly one of", "load"],
        ),
    ] {
        let message = mistake(from, to);
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
    }
}

#[test]
fn a_matrix_past_the_limit_is_refused() {
    let axis = "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]";
    let matrix = format!("matrix: {{parallelism: {axis}, load.rate: {axis}, cluster.backends: {axis}}}\nsteps:");
    assert!(mistake("steps:", &matrix).contains("1000 combinations"));
}

#[test]
fn scaling_shrinks_rows_and_rates_but_not_times() {
    let mut scenario = parse(CLEAN).unwrap();
    scenario.scale(0.1);
    assert_eq!(scenario.tables[0].rows, 100);
    let load = scenario.loads_mut().next().unwrap();
    assert_eq!((load.rate.0, load.length.0.as_secs()), (200.0, 20));
}

#[test]
fn a_stop_is_expected_only_before_the_named_doris_release() {
    let text = format!("{CLEAN}expect: {{outcome: stopped, stop_before_doris: 4}}");
    for (target_version, expected) in [
        ("doris-sim-0.1.0", ExpectedOutcome::Stopped),
        ("doris-3.1.4-rc02-7f5ba43", ExpectedOutcome::Stopped),
        ("doris-4.0.0-rc04-0123abc", ExpectedOutcome::Consistent),
    ] {
        let mut expect = parse(&text).unwrap().expect;
        expect.resolve_for_target(target_version);
        assert_eq!(expect.outcome, expected, "{target_version}");
    }
}
