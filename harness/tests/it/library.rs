//! Runs each built-in scenario on the reference replicator, scaled down, as a test of its own.
//!
//! The field scenarios that are plain SQL run in `field.rs`.

use std::collections::BTreeSet;

use cdcbench::engine::Engine;
use cdcbench::scenario::library;
use serde_json::Value;

use crate::support::{Folder, finish};

/// Runs the built-in scenario `name` on `source`. `options` are further arguments of `cdcbench run`.
fn assert_scenario_passes(name: &str, source: Engine, options: &str) {
    let directory = Folder::new();
    let mut command = directory.command(&["run", name, "--source", source.name()]);
    let output = finish(command.args(options.split_whitespace()));
    println!("{}\n{}", output.stdout, output.stderr);

    let result = directory.result();
    let runs = result["runs"].as_array().unwrap();
    assert_eq!(result["complete"], true);
    assert!(!runs.is_empty(), "scenario {name} made no run on {source}");
    for run in runs {
        // On a loaded machine the generator can miss its rate, which is no fault of the pipeline.
        let reasons = run["reasons"].as_array().unwrap();
        let failures: Vec<&Value> = reasons.iter().filter(|reason| reason["rule"] != "rate").collect();
        assert!(failures.is_empty(), "{failures:#?}");
    }
}

/// Defines a test for each `test_name: scenario, source, options;`, and `TESTED_SCENARIOS`.
macro_rules! define_scenario_tests {
    ($($test_name:ident: $scenario:literal, $source:ident, $options:literal;)*) => {
        const TESTED_SCENARIOS: &[&str] = &[$($scenario),*];

        $(
            #[test]
            fn $test_name() {
                assert_scenario_passes($scenario, Engine::$source, $options);
            }
        )*
    };
}

// `--scale` multiplies row counts and rates. `load.for` also moves each fault, in proportion.
define_scenario_tests! {
    all_types: "all-types", Mysql, "";
    backlog_drain: "backlog-drain", Postgres, "--scale 0.005";
    batch_size: "batch-size", Mariadb, "--scale 0.025 --set load.for=1s";
    big_transaction: "big-transaction", Postgres, "--scale 0.004 --set load.rate=50 --set load.for=2s";
    crash_recovery: "crash-recovery", Mariadb, "--scale 0.1 --set load.for=5s";
    doris_backpressure: "doris-backpressure", Postgres, "--scale 0.1 --set load.for=5s";
    flush_interval: "flush-interval", Mariadb, "--scale 0.1 --set load.for=2s";
    many_tables: "many-tables", Mariadb, "--scale 0.05 --set load.for=2s";
    network_faults: "network-faults", Postgres, "--scale 0.2 --set load.for=10s --set sink.buffer-flush.interval=100ms";
    new_tenant: "new-tenant", Postgres, "--scale 0.1 --set load.for=1s";
    node_scaling: "node-scaling", Mariadb, "--scale 0.05 --set load.for=1s";
    random_chaos: "random-chaos", Mariadb, "--scale 0.2 --set load.for=3s";
    random_chaos_ddl: "random-chaos-ddl", Postgres, "--scale 0.2 --set load.for=3s";
    redeploy: "redeploy", Mariadb, "--scale 0.1 --set load.for=2s";
    schema_evolution: "schema-evolution", Mysql, "--scale 0.1 --set load.for=3s";
    sharded_merge: "sharded-merge", Postgres, "--scale 0.1 --set load.for=2s";
    smoke: "smoke", Mysql, "--scale 0.1 --set load.for=1s";
    snapshot: "snapshot", Postgres, "--scale 0.01 --set load.rate=100 --set load.for=1s";
    target_first_ddl: "target-first-ddl", Mariadb, "--scale 0.1 --set load.for=1s";
    transforms: "transforms", Postgres, "--scale 0.1 --set load.for=2s";

    field_ddl_during_snapshot: "field/ddl-during-snapshot", Mariadb, "--scale 0.4";
    field_dead_connection: "field/dead-connection", Postgres, "--scale 0.3 --set load.for=2s";
    field_failover: "field/failover", Postgres, "--scale 0.1 --set load.for=2s";
    field_failover_behind: "field/failover-behind", Mariadb, "--scale 0.2 --set load.for=3s";
    field_huge_transaction: "field/huge-transaction", Postgres, "--scale 0.01";
    field_label_reuse: "field/label-reuse", Mariadb, "--scale 0.1 --set load.for=2s";
    field_out_of_order_loads: "field/out-of-order-loads", Postgres, "--scale 0.3 --set load.for=3s";
    field_rotation_and_4gb: "field/rotation-and-4gb", Mariadb, "--scale 0.1 --set load.for=2s";
    field_snapshot_handover: "field/snapshot-handover", Mariadb, "--scale 0.1 --set load.for=2s";
    field_too_many_versions: "field/too-many-versions", Postgres, "--scale 0.1 --set load.for=3s";
    field_unknown_load_outcome: "field/unknown-load-outcome", Mariadb, "--scale 0.2 --set load.for=5s";
}

#[test]
fn every_scenario_has_a_test() {
    let mut expected_names = BTreeSet::new();
    for scenario in library::all().unwrap() {
        let is_tested_elsewhere = match scenario.reference.split_once('/') {
            Some(("field", _)) => scenario.tables.is_empty(),
            // `ci/bench` and `ci/peer` run these, with tools that are in no package.
            Some(("bench" | "peer" | "claims" | "routes", _)) => true,
            // `ci/kafka` runs these. `kafka_faults.rs` fires their faults in fewer runs.
            Some(("kafka", _)) => true,
            _ => false,
        };
        if !is_tested_elsewhere {
            expected_names.insert(scenario.reference);
        }
    }

    let tested_names: BTreeSet<String> = TESTED_SCENARIOS.iter().map(|&name| name.to_owned()).collect();
    assert_eq!(tested_names, expected_names);
}
