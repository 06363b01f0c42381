//! The pipeline under test: driver files, the user's own file, and a missing Flink. None of this needs Java.

use std::net::TcpListener;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::{BINARY, Folder, finish};

const SMALL: &str = "source: mariadb
tables: [{name: orders, preset: orders, rows: 50}]
steps:
  - load: {rate: 20, for: 1s}
";

fn run_with_driver(folder: &Folder, driver: &str, scenario: &str) -> crate::support::Finished {
    folder.write("driver.yaml", &driver.replace("BINARY", BINARY));
    folder.run(scenario, &["--pipeline", "driver.yaml"])
}

#[test]
fn a_driver_file_starts_holds_kills_and_accounts_for_its_tool() {
    let driver = "name: wrapped
start: |
  echo started >> starts
  'BINARY' replicate {{ pipeline_file }} --state-dir {{ state_dir }}/own
";
    let steps = "  - backlog: {rows: 200}\n  - pipeline: kill\n  - pipeline: start\n  - load: {rate: 20, for: 1s}\n";
    let folder = Folder::new();
    run_with_driver(&folder, driver, &format!("{SMALL}{steps}")).exits(0);

    let run = &folder.result()["runs"][0];
    assert_eq!([&run["outcome"], &run["pipeline"]["name"]], ["consistent", "wrapped"]);
    assert!(
        run["pipeline"]["peak_rss_mb"].as_f64().unwrap() > 5.0,
        "the shell's child is counted: {run}"
    );
    let starts = std::fs::read_to_string(folder.path().join("starts")).unwrap();
    assert_eq!(starts.lines().count(), 2, "a hold is no restart");
}

#[test]
fn a_tool_that_gives_up_is_reported_with_its_cause_and_without_its_password() {
    let driver = "name: broken\nstart: 'echo \"FATAL cannot log in with $CDCBENCH_SOURCE_PASSWORD\"; echo bye; exit 7'";
    let folder = Folder::new();
    run_with_driver(&folder, driver, SMALL).exits(1);
    assert_eq!(
        folder.result()["runs"][0]["pipeline"]["root_causes"][0],
        "FATAL cannot log in with ******"
    );
}

#[test]
fn a_tool_that_runs_elsewhere_is_stopped_even_if_the_harness_is_killed() {
    let folder = Folder::new();
    folder.write(
        "driver.yaml",
        "name: remote\nstart: touch running\nalive: test -e running\nstop: rm running",
    );
    folder.write("scenario.yaml", SMALL);
    let mut command = folder.command(&["run", "scenario.yaml", "--pipeline", "driver.yaml"]);
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let becomes = |running: bool| {
        let deadline = Instant::now() + Duration::from_secs(120);
        while folder.path().join("running").exists() != running && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(20));
        }
        folder.path().join("running").exists() == running
    };
    let started = becomes(true);
    harness.kill().unwrap();
    harness.wait().unwrap();
    assert!(started && becomes(false));
}

#[test]
fn a_mistake_in_a_driver_file_is_refused_before_any_server_starts() {
    for (driver, complaint) in [
        (
            "name: x\nstrat: run",
            "driver.yaml:2:1: unknown key `strat`; the nearest is `start`",
        ),
        (
            "name: x\nstart: run {{ doris.fenode }}",
            "the nearest is `doris.fenodes`",
        ),
        ("name: x\nstart: run\nfiles: {../a: b}", "a file name with no folder"),
    ] {
        let finished = run_with_driver(&Folder::new(), driver, SMALL);
        assert!(finished.exits(2).stderr.contains(complaint), "{}", finished.stderr);
    }
}

#[test]
fn the_users_file_runs_with_its_routes_and_none_of_its_hosts_is_contacted() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let port = listener.local_addr().unwrap().port();
    let folder = Folder::new();
    for (source, connector, tables) in [
        ("mariadb", "mysql", r"shop_\d+"),
        ("postgres", "postgres", "shop.public"),
    ] {
        let client_id = if source == "postgres" {
            "slot.name: orders"
        } else {
            "server-id: 5400"
        };
        let routed = tables.trim_start_matches("shop.");
        let file = format!(
            r"source:
  type: {connector}
  hostname: 127.0.0.1
  port: {port}
  username: cdc
  password: hunter2
  tables: {tables}.\.*
  debezium.database.history.kafka.bootstrap.servers: 127.0.0.1:{port}
  {client_id}
sink:
  type: doris
  fenodes: 127.0.0.1:{port}
  benodes: 127.0.0.1:{port}
  jdbc-url: jdbc:mysql://127.0.0.1:{port}
  username: root
  password: hunter2
  sink.buffer-flush.interval: 1s
route:
  - {{source-table: {routed}.orders, sink-table: ods.all_orders}}
"
        );
        folder.write("pipeline.yaml", &file);
        let scenario = SMALL
            .replace("mariadb", source)
            .replace("rows: 50}", "rows: 50}, {name: unrouted, preset: narrow, rows: 5}");
        folder
            .run(&scenario, &["--config", "pipeline.yaml", "--pipeline", "reference"])
            .exits(0);
        let result = folder.result().to_string();
        assert!(
            result.contains("ods.all_orders") && result.contains("unrouted") && !result.contains("hunter2"),
            "{result}"
        );
    }
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn without_flink_the_error_says_what_to_download() {
    let finished = finish(
        Folder::new()
            .command(&["run", "smoke", "--pipeline", "flink-cdc"])
            .env_remove("FLINK_HOME")
            .env_remove("FLINK_CDC_HOME"),
    );
    let said = &finished.exits(2).stderr;
    for needed in [
        "FLINK_HOME is not set",
        "flink-1.20.6-bin-scala_2.12.tgz",
        "flink-cdc-pipeline-connector-doris",
    ] {
        assert!(said.contains(needed), "{said}");
    }
}
