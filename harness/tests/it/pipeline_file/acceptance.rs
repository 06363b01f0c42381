//! `replicate --plan`, `doctor`, `verify` and `run --config` accept and reject the same files.

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{Folder, SourceKind, finish};

#[derive(Clone, Copy)]
enum Expected {
    Accepted,
    /// Every command exits 2 with this text in its error.
    Invalid(&'static str),
    /// The file is valid, and the replicator cannot run it. `verify` reads it, since it also checks other tools.
    Unsupported(&'static str),
}

use Expected::{Accepted, Invalid, Unsupported};

/// The options of the source and of the sink, other blocks, and the outcome.
const CASES: &[(&str, &str, &str, Expected)] = &[
    ("type: mariadb", "", "", Accepted),
    ("tables: [spellings.t]", "", "", Accepted),
    ("scan: {startup: {mode: initial}}", "", "", Accepted),
    (
        "",
        "",
        "pipeline:\n  flink-conf:\n    execution.checkpointing.interval: 3s",
        Accepted,
    ),
    (
        "schema-change.enabled: yes\nscan.startup.mode: INITIAL\nconnection.pool.size:",
        "",
        "",
        Accepted,
    ),
    (
        "",
        "sink.buffer-flush.max-rows: 10_000\nexclude.schema.changes: drop.table",
        "",
        Accepted,
    ),
    (
        "",
        "",
        "route: {source-table: spellings.t, sink-table: spellings.t}\npipeline: {route-mode: first-match}",
        Accepted,
    ),
    (
        "",
        "",
        "transform: [{source-table: spellings.t, projection: [id, n], primary-keys: [id]}]",
        Accepted,
    ),
    (
        "",
        "",
        "transform: [{source-table: spellings.t, primary-keys: 'id;'}]",
        Accepted,
    ),
    (
        "",
        "",
        r"route: [{source-table: 'spellings\.*', sink-table: spellings.t}]",
        Accepted,
    ),
    ("", "sink.max-retries: unlimited", "", Accepted),
    ("", "", "pipeline: {parallelism: 300}", Accepted),
    ("table-list: spellings.t", "", "", Invalid("table-list")),
    ("tables: spellings.*", "", "", Invalid("any")),
    ("", "sink.buffer-flush.interval: soon", "", Invalid("soon")),
    (
        "",
        "",
        "pipeline: {local-time-zone: Mars/Olympus}",
        Invalid("Mars/Olympus"),
    ),
    (
        "",
        "",
        "route: [{source-table: spellings.t, sink-table: t}]",
        Invalid("sink-table"),
    ),
    (
        "",
        "",
        "transform: [{source-table: spellings.t, filter: 'n >'}]",
        Invalid("filter"),
    ),
    (
        "debezium.column.exclude.list: spellings.t.n",
        "",
        "",
        Unsupported("column.exclude.list"),
    ),
    (
        "",
        "table.create.auto-partition.properties.include: spellings.t",
        "",
        Unsupported("auto-partition"),
    ),
    (
        "",
        "",
        "transform: [{source-table: spellings.t, projection: 'id, LOCALTIMESTAMP AS n'}]",
        Unsupported("LOCALTIME"),
    ),
];

#[tokio::test]
async fn every_command_accepts_and_rejects_the_same_files() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 5)";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "spellings", setup).await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,5").await;
    fixture.stop().await;
    fixture
        .directory
        .write("scenario.yaml", "tables: [{name: t, preset: narrow}]");
    let commands: [&[&str]; 4] = [
        &["replicate", "pipeline.yaml", "--plan"],
        &["doctor", "pipeline.yaml"],
        &["verify", "pipeline.yaml", "--recheck", "0s"],
        &[
            "run",
            "scenario.yaml",
            "--dry-run",
            "--pipeline",
            "reference",
            "--config",
            "pipeline.yaml",
        ],
    ];

    let mut mismatches = Vec::new();
    for &(source_options, sink_options, other_blocks, expected) in CASES {
        fixture.configure(source_options, sink_options, other_blocks);
        for arguments in commands {
            let finished = run_to_exit(fixture.directory.command(arguments)).await;
            let is_expected = match expected {
                Accepted => finished.code == Some(0),
                Unsupported(_) if arguments[0] == "verify" => matches!(finished.code, Some(0 | 3)),
                Invalid(text) | Unsupported(text) => finished.code == Some(2) && finished.stderr.contains(text),
            };
            if !is_expected {
                mismatches.push(format!(
                    "{} exits {:?} for `{source_options}{sink_options}{other_blocks}`: {}{}",
                    arguments[0], finished.code, finished.stdout, finished.stderr
                ));
            }
        }
    }
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn studies_reject_what_the_replicator_rejects_before_any_run() {
    let directory = Folder::new();
    let pipeline = "source: {type: mysql, hostname: source.invalid, username: cdc, tables: shop.orders}
sink: {type: doris, fenodes: 'doris.invalid:8030', username: loader}
transform: [{source-table: shop.orders, projection: 'id, LOCALTIMESTAMP AS seen'}]";
    directory.write("pipeline.yaml", pipeline);
    directory.write(
        "scenario.yaml",
        "tables: [{name: orders, preset: narrow}]\nsteps: [load: {rate: 5, for: 1s}]",
    );
    let sweep_options = "--config pipeline.yaml --env local --p99 5s --vary sink.buffer-flush.interval=1s,2s";

    for command_line in [
        "gate scenario.yaml --baseline pipeline.yaml --candidate pipeline.yaml".to_owned(),
        format!("capacity scenario.yaml {sweep_options}"),
        format!("tune scenario.yaml {sweep_options}"),
    ] {
        let arguments: Vec<_> = command_line.split(' ').chain(["--pipeline", "reference"]).collect();
        let finished = finish(&mut directory.command(&arguments));
        assert!(
            finished.exits(2).stderr.contains("LOCALTIMESTAMP"),
            "{command_line}: {}",
            finished.stderr
        );
    }
}
