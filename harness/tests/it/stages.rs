//! A pipeline of two stages whose tools exist only in these tests.

mod tools;

use std::net::TcpListener;
use std::sync::Arc;

use cdcbench::engine::Engine;
use cdcbench::model::NodeName;
use cdcbench::run::{self, RunSpec};
use cdcbench::stages::Topology;
use cdcbench_reports::history::{Emitter, EmitterRole};
use cdcbench_reports::result::Rule;
use cdcbench_reports::{Outcome, judge, terminal};
use tools::{APPLY_DELAY, CAPTURE_DELAY, TestTool};

use crate::support::spec;

const SMOKE: &str = include_str!("../../../scenarios/smoke.yaml");

/// `faults` are added to the load of `smoke`.
fn build_spec(faults: &str) -> RunSpec {
    let listener = Arc::new(TcpListener::bind("127.0.0.1:0").unwrap());
    let apply = TestTool::Apply {
        relay_address: listener.local_addr().unwrap(),
    };
    let pipeline = Topology::starting_with(NodeName::new("capture"), Arc::new(TestTool::Capture { listener }))
        .followed_by(NodeName::new("apply"), Arc::new(apply));
    RunSpec {
        pipeline,
        scale: 0.1,
        ..spec(&format!("{SMOKE}    during: {faults}"), Engine::Mariadb)
    }
}

#[tokio::test]
async fn smoke_survives_a_fault_on_each_stage_by_name() {
    let spec = build_spec("[{kill: capture, restart_after: 1s}, {kill: apply, restart_after: 1s}]");

    let history = run::execute(&spec).await;

    let run = judge(&history);
    let summary = terminal::summary(&run);
    assert_eq!(run.outcome, Outcome::Consistent, "{summary}");
    assert!(run.reasons.iter().all(|reason| reason.rule == Rule::Rate), "{summary}");
    let mut fired_names: Vec<_> = run
        .faults
        .iter()
        .filter(|fault| fault.fired)
        .map(|fault| &fault.name)
        .collect();
    fired_names.sort();
    assert_eq!(fired_names, ["kill apply", "kill capture"]);
    assert_eq!(run.pipeline.name, "relay+loader");
    assert_eq!(
        history.setup.environment.versions["pipeline"],
        "relay, 1 kills + loader, 1 kills"
    );
    assert_eq!(history.pipeline.max_delay, Some(CAPTURE_DELAY + APPLY_DELAY));
    for (index, stage_name) in ["capture", "apply"].into_iter().enumerate() {
        let emitter = Emitter::for_node(EmitterRole::Pipeline, stage_name);
        let kill_counts = history
            .measurements
            .series
            .iter()
            .find(|series| series.emitter == emitter);
        assert_eq!(kill_counts.unwrap().points.last().unwrap().1, 1.0, "{stage_name}");
        assert_eq!(run.hops[index].name, stage_name);
    }
}

#[test]
fn an_unknown_node_is_rejected_with_the_names_of_the_stages() {
    let error = build_spec("[{kill: captrue, restart_after: 1s}]")
        .prepare()
        .err()
        .unwrap()
        .to_string();

    assert!(
        error.contains("unknown node `captrue`") && error.contains("pipeline, capture, apply"),
        "{error}"
    );
}

#[test]
fn a_setting_goes_to_the_stage_whose_tool_it_names() {
    for (key, expected_tool) in [
        ("relay.buffer", "relay"),
        ("loader.buffer", "loader"),
        ("buffer", "loader"),
    ] {
        let spec = RunSpec {
            settings: vec![(key.to_owned(), "1".to_owned())],
            ..build_spec("[]")
        };

        assert_eq!(
            spec.prepare().err().unwrap().to_string(),
            format!("{expected_tool} has no option `{key}`")
        );
    }
}
