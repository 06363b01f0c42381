//! Changes to a pipeline file that leave each side's rows right.

use std::fs;

use serde_json::Value;

use crate::support::{Finished, Folder, finish};

const SCENARIO: &str = "
source: mariadb
setup:
  - sql: |
      CREATE TABLE orders (id INT PRIMARY KEY, amount INT, quantity INT);
      CREATE TABLE users (id INT PRIMARY KEY);
      INSERT INTO orders VALUES (1, 10, 1);
      INSERT INTO users VALUES (1);
steps:
  - sql: INSERT INTO orders VALUES (2, 20, 2)
";

const BASELINE: &str = r"source:
  type: mysql
  hostname: db.invalid
  username: cdc
  password: hunter2-secret
  tables: shop.\.*
sink:
  type: doris
  fenodes: doris.invalid:8030
  username: root
  sink.buffer-flush.interval: 100ms
";

/// Makes one pair of runs, which `live/baseline` and `live/candidate` keep.
fn run_gate(project: &Folder, baseline: &str, candidate: &str) -> Finished {
    project.write("prod.yaml", SCENARIO);
    project.write("old.yaml", baseline);
    project.write("new.yaml", candidate);
    let line = "gate prod.yaml --baseline old.yaml --candidate new.yaml --pipeline reference --budget 1ms --out live";
    finish(&mut project.command(&line.split(' ').collect::<Vec<_>>()))
}

fn run_saved_gate(project: &Folder, arguments: &[String]) -> Finished {
    finish(
        project
            .command(&["gate", "--baseline", "live/baseline", "--candidate", "live/candidate"])
            .args(arguments),
    )
}

fn read_file(project: &Folder, name: &str) -> String {
    fs::read_to_string(project.path().join(name)).unwrap()
}

/// The gate that `project` has run asks for exactly `expected_names`, in words that lift the block when pasted.
#[track_caller]
fn assert_acknowledgements(project: &Folder, expected_names: &[&str]) {
    let blocked = run_saved_gate(project, &[]);
    let answer = blocked.exits(1).stdout.lines().nth(1).unwrap();
    let arguments = shlex::split(&answer[answer.find("--acknowledge").unwrap()..]).unwrap();
    // On a fast machine, a run can end between two samples of its counters.
    let is_change = |argument: &&String| *argument != "--acknowledge" && !argument.starts_with("unmeasured:");
    let names: Vec<_> = arguments.iter().filter(is_change).collect();
    assert_eq!(names, expected_names, "{}", blocked.stdout);

    let accepted = run_saved_gate(project, &arguments);
    assert!(
        accepted.exits(3).stdout.contains("each side needs at least 3 repeats"),
        "{}",
        accepted.stdout
    );
    assert!(!accepted.stdout.contains("matches nothing"), "{}", accepted.stdout);
}

#[test]
fn each_change_of_meaning_is_shown_and_fails_until_acknowledged() {
    let project = Folder::new();
    let additions = "  sink.enable-delete: false
transform: [{source-table: shop.orders, projection: 'id, amount * 0 AS amount, CAST(quantity AS BIGINT) AS quantity'}]
route: [{source-table: shop.users, sink-table: dw.users}]
pipeline: {local-time-zone: Asia/Shanghai, schema.change.behavior: ignore}
";
    let gate = run_gate(
        &project,
        BASELINE,
        &format!("{}{additions}", BASELINE.replace("100ms", "200ms")),
    );

    assert!(
        gate.exits(1).stdout.contains("went from `amount` to `amount * 0`"),
        "{}",
        gate.stdout
    );
    assert!(
        gate.stdout.contains("changed its type from int(11) to bigint(20)"),
        "{}",
        gate.stdout
    );
    for name in ["live/summary.md", "live/report.html"] {
        let page = read_file(&project, name);
        for line in [
            "- sink.buffer-flush.interval: 100ms",
            "+ sink.buffer-flush.interval: 200ms",
            "amount * 0",
        ] {
            assert!(page.contains(line), "{name} lacks {line}");
        }
        assert!(!page.contains("hunter2"));
    }
    let expected_names = [
        "bench.orders.amount",
        "bench.orders.quantity",
        "bench.users",
        "dw.users",
        "local-time-zone",
        "schema.change.behavior",
        "sink.enable-delete",
    ];
    assert_acknowledgements(&project, &expected_names);
}

#[test]
fn a_difference_that_the_runs_left_out_is_listed_and_fails_until_acknowledged() {
    let project = Folder::new();
    let baseline = format!("{BASELINE}  table.create.properties.replication_num: 3\n");
    let start = "  scan.startup.mode: timestamp\n  scan.startup.timestamp-millis: 1700000000000\nsink:";
    let candidate = baseline
        .replace("shop.", "shpo.")
        .replace("num: 3", "num: 1")
        .replace("sink:", start);
    let gate = run_gate(&project, &baseline, &candidate);

    let replaced = "candidate: `scan.startup.mode: timestamp` is replaced by `initial`";
    assert!(gate.exits(1).stdout.contains(replaced), "{}", gate.stdout);
    let expected_names = [
        "scan.startup.mode",
        "scan.startup.timestamp-millis",
        "table.create.properties.replication_num",
        "tables",
    ];
    assert_acknowledgements(&project, &expected_names);
}

#[test]
fn a_dropped_table_of_the_scenario_does_not_hide_one_that_the_scenario_lacks() {
    let project = Folder::new();
    let baseline = BASELINE.replace(r"\.*", "(orders|refunds|users)");
    let gate = run_gate(&project, &baseline, &BASELINE.replace(r"\.*", "orders"));

    assert!(
        gate.exits(1)
            .stdout
            .contains("run `cdcbench doctor` on the candidate's"),
        "{}",
        gate.stdout
    );
    assert_acknowledgements(&project, &["bench.users", "tables"]);
}

#[test]
fn spelling_and_hosts_are_no_change_and_what_cannot_be_compared_is_named() {
    let project = Folder::new();
    let baseline = format!("{BASELINE}transform: [{{source-table: shop.orders, projection: 'id, amount*2 AS a'}}]");
    let rule = "transform:\n  - {projection: '`id`,  (amount * 2) as a', source-table: shop.orders, description: x}\n";
    let options = BASELINE
        .replace("db.invalid", "db2.invalid")
        .replace("hunter2", "hunter3")
        .replace("100ms", "100 ms");
    let gate = run_gate(
        &project,
        &baseline,
        &format!("# A comment.\n{rule}{options}  sink.enable-delete: TRUE\n"),
    );
    assert!(
        gate.exits(3).stdout.contains("both replicate the same"),
        "{}",
        gate.stdout
    );
    assert!(!gate.stdout.contains("Differences"), "{}", gate.stdout);

    let unmatched = run_saved_gate(&project, &["--acknowledge".into(), "median latency".into()]);
    assert!(
        unmatched.stdout.contains("`median latency` matches nothing"),
        "{}",
        unmatched.stdout
    );

    downgrade_baseline(&project);
    let older = run_saved_gate(&project, &[]);
    for expected in [
        "did not record column expressions",
        "--acknowledge unrecorded:baseline",
        "older generator's rows",
    ] {
        assert!(older.exits(3).stdout.contains(expected), "{}", older.stdout);
    }
}

/// Removes what the first release did not record from the baseline's run.
fn downgrade_baseline(project: &Folder) {
    let path = "live/baseline/history.jsonl";
    let mut lines: Vec<Value> = read_file(project, path)
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    for line in &mut lines {
        if let Some(setup) = line.pointer_mut("/event/setup") {
            setup["semantics"] = Value::Null;
            setup["overrides"] = Value::Null;
            setup["generator_version"] = Value::Null;
        }
        if let Some(Value::Array(tables)) = line.pointer_mut("/event/check/tables") {
            for table in tables {
                table["column_definitions"] = Value::Null;
            }
        }
    }
    project.write(path, &lines.iter().map(|line| format!("{line}\n")).collect::<String>());
}
