//! The replicator's PostgreSQL source against real servers.

mod access;
mod catalog;
mod claims;
mod hand_over;
mod rig;
mod types;

use crate::support::{Folder, finish};

#[test]
fn the_scenarios_that_lean_on_the_catalog_pass_on_the_newest_version() {
    let scenarios = [
        "generated-and-hidden-columns",
        "partition-routing",
        "deferred-key-swap",
        "silent-postgres-ddl",
    ];
    let folder = Folder::new();
    let mut command = folder.command(&[
        "run",
        "--source",
        "postgres",
        "--set",
        "sink.buffer-flush.interval=100ms",
    ]);

    finish(
        command
            .args(scenarios)
            .env("CDCBENCH_POSTGRES_HOME", rig::newest_home()),
    )
    .exits(0);

    assert_eq!(folder.result()["runs"].as_array().unwrap().len(), scenarios.len());
}
