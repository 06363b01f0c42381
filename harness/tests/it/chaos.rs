//! Broken pipelines are caught and named, and every fault fires.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use cdcbench::engine::{Address, Engine};
use cdcbench::env::{self, Request};
use cdcbench::fault::{Declared, FaultCapabilities, FaultContext, Injector, Links, Load, Tamper, Tampered, Upstreams};
use cdcbench::model::Binding;
use cdcbench::process::Supervisor;
use cdcbench::run::{self, RunSpec};
use cdcbench::stages::{Pipeline, StageContext, Topology};
use cdcbench_reports::history::{AnomalyKind, TableCheck};
use cdcbench_reports::result::{Rule, StageKind};
use cdcbench_reports::{Outcome, Run, Verdict, judge, terminal};
use serde_json::Value;

use crate::support::{BINARY, Folder, spec};

/// Updates fall on so few keys that any two loads share some.
const HOT_KEYS: &str = "
name: hot-keys
set: {sink.buffer-flush.interval: 100ms}
tables: [{name: hot, preset: narrow, rows: 5}]
expect: {settle: 5s}
steps:
  - load: {rate: 100, for: 2s, mix: {update: 100}}
";

async fn judged(scenario: &str, engine: Engine, tamper: Option<Tamper>) -> Run {
    let run = judge(
        &run::execute(&RunSpec {
            tamper,
            ..spec(scenario, engine)
        })
        .await,
    );
    println!("{}", terminal::summary(&run));
    run
}

fn has_reason(run: &Run, rule: Rule) -> bool {
    run.reasons.iter().any(|reason| reason.rule == rule)
}

/// A busy test machine may fall short of a load's rate, which says nothing about the pipeline.
#[track_caller]
fn assert_survived(run: &Run) {
    let reasons: Vec<_> = run.reasons.iter().filter(|reason| reason.rule != Rule::Rate).collect();
    assert!(reasons.is_empty(), "{reasons:#?}");
    assert_eq!((run.outcome, run.anomalies.len()), (Outcome::Consistent, 0));
}

/// Tampers with the loads that follow a table's snapshot. `change` also gets that table's earlier loads, snapshot first.
fn after_snapshot(change: impl Fn(&Load, &[Vec<u8>]) -> Tampered + Send + Sync + 'static) -> Option<Tamper> {
    let seen = Mutex::new(HashMap::<String, Vec<Vec<u8>>>::new());
    Some(Tamper::new(move |load| {
        let mut seen = seen.lock().unwrap();
        let earlier = seen.entry(load.table.to_owned()).or_default();
        let decision = if earlier.is_empty() {
            Tampered::No
        } else {
            change(&load, earlier)
        };
        earlier.push(load.body.to_vec());
        decision
    }))
}

/// The load with each row edited, or left out where `edit` returns false.
fn edit_rows(load: &Load, edit: impl Fn(&mut Value) -> bool) -> Tampered {
    let rows = serde_json::Deserializer::from_slice(load.body)
        .into_iter::<Value>()
        .map(Result::unwrap);
    let kept: String = rows
        .filter_map(|mut row| edit(&mut row).then(|| format!("{row}\n")))
        .collect();
    Tampered::Replaced(vec![kept.into()])
}

fn replace_text(row: &mut Value, column: &str, from: &str, to: &str) -> bool {
    row[column] = row[column].as_str().unwrap().replace(from, to).into();
    true
}

fn table<'a>(run: &'a Run, name: &str) -> &'a TableCheck {
    run.check
        .tables
        .iter()
        .find(|table| table.table.ends_with(name))
        .unwrap()
}

#[tokio::test]
async fn each_kind_of_wrong_row_is_caught_and_named() {
    let scenario = "
name: tampered
set: {sink.buffer-flush.interval: 100ms}
setup:
  - sql: |
      CREATE TABLE lost_batch (id INT PRIMARY KEY); INSERT INTO lost_batch VALUES (1);
      CREATE TABLE lost_delete (id INT PRIMARY KEY); INSERT INTO lost_delete VALUES (1), (2);
      CREATE TABLE cut_string (id INT PRIMARY KEY, s VARCHAR(20)); INSERT INTO cut_string VALUES (1, '');
      CREATE TABLE lost_time (id INT PRIMARY KEY, t DATETIME(6)); INSERT INTO lost_time VALUES (1, NULL);
      CREATE TABLE untouched (id INT PRIMARY KEY); INSERT INTO untouched VALUES (1);
steps:
  - sql: |
      INSERT INTO lost_batch VALUES (2), (3);
      DELETE FROM lost_delete WHERE id = 2;
      UPDATE cut_string SET s = 'paid in full';
      UPDATE lost_time SET t = '2024-01-02 03:04:05.123457';
      INSERT INTO untouched VALUES (2);
expect: {settle: 3s}
";
    let tamper = after_snapshot(|load, _| match load.table {
        "lost_batch" => Tampered::Replaced(Vec::new()),
        "lost_delete" => edit_rows(load, |row| !row["__DORIS_DELETE_SIGN__"].to_string().contains('1')),
        "cut_string" => edit_rows(load, |row| replace_text(row, "s", "in full", "in ful")),
        "lost_time" => edit_rows(load, |row| replace_text(row, "t", ".123457", ".123456")),
        _ => edit_rows(load, |_| true),
    });

    let run = judged(scenario, Engine::Mariadb, tamper).await;

    assert_eq!((run.verdict, run.outcome), (Verdict::Fail, Outcome::Diverged));
    let wrong = |name| {
        (
            table(&run, name).missing,
            table(&run, name).extra,
            table(&run, name).different,
        )
    };
    assert_eq!(
        ["lost_batch", "lost_delete", "cut_string", "lost_time", "untouched"].map(wrong),
        [(2, 0, 0), (0, 1, 0), (0, 0, 1), (0, 0, 1), (0, 0, 0)]
    );
    assert_eq!(table(&run, "lost_delete").examples[0].key, "id=2");
    let loads = &table(&run, "cut_string").examples[0].loads;
    assert!(loads.len() == 2 && loads[1].ends_with("-tampered-0"), "{loads:?}");
    let summary = terminal::summary(&run);
    for told in [
        "lost_batch",
        "lost_delete",
        "'paid in full'",
        "'paid in ful'",
        "05.123457",
        "05.123456",
    ] {
        assert!(summary.contains(told), "{told}");
    }
}

/// The end state is right, so only the anomaly can fail the run.
#[track_caller]
fn assert_fails_by(run: &Run, kind: AnomalyKind) {
    assert_eq!(run.verdict, Verdict::Fail);
    assert_eq!((run.check.missing, run.check.extra, run.check.different), (0, 0, 0));
    assert!(has_reason(run, Rule::Anomaly));
    assert!(
        run.anomalies
            .iter()
            .any(|each| each.kind == kind && each.detail.contains("-tampered-"))
    );
    assert!(terminal::summary(run).contains(kind.name()));
}

#[tokio::test]
async fn reordered_batches_are_caught_though_later_ones_hide_them() {
    // The second load follows the third, which is then repeated to put the rows right.
    let tamper = after_snapshot(|load, earlier| match earlier {
        [_snapshot, _] => Tampered::Replaced(Vec::new()),
        [_snapshot, _, held] => Tampered::Replaced(vec![load.body.to_vec(), held.clone(), load.body.to_vec()]),
        _ => Tampered::No,
    });

    assert_fails_by(
        &judged(HOT_KEYS, Engine::Postgres, tamper).await,
        AnomalyKind::WentBackwards,
    );
}

#[tokio::test]
async fn an_old_batch_that_is_replayed_and_overwritten_is_caught() {
    let scenario = HOT_KEYS
        .replace("rows: 5}", "rows: 1000}")
        .replace("{update: 100}", "{delete: 100}");
    // The snapshot is replayed after the first deletes, which are then repeated.
    let tamper = after_snapshot(|load, earlier| match earlier {
        [snapshot] => Tampered::Replaced(vec![load.body.to_vec(), snapshot.clone(), load.body.to_vec()]),
        _ => Tampered::No,
    });

    assert_fails_by(
        &judged(&scenario, Engine::Postgres, tamper).await,
        AnomalyKind::Resurrected,
    );
}

#[tokio::test]
async fn a_row_that_was_never_committed_is_caught_though_it_is_overwritten() {
    let tamper = after_snapshot(|load, _| {
        Tampered::Replaced(vec![
            br#"{"id":1,"version":99999999,"__DORIS_DELETE_SIGN__":0}"#.into(),
            load.body.into(),
        ])
    });

    let run = judged(HOT_KEYS, Engine::Postgres, tamper).await;

    assert_eq!(run.verdict, Verdict::Fail);
    assert!(
        run.anomalies
            .iter()
            .any(|each| each.kind == AnomalyKind::NeverCommitted && each.key == "id=1")
    );
}

#[tokio::test]
async fn a_stalled_pipeline_fails_at_the_deadline() {
    let run = judged(HOT_KEYS, Engine::Postgres, after_snapshot(|_, _| Tampered::Stalled)).await;

    assert_eq!(run.verdict, Verdict::Fail);
    assert!(has_reason(&run, Rule::Deadline) && has_reason(&run, Rule::NeverSeen));
    assert!(run.latency_ms.never_seen > 0);
}

#[tokio::test]
async fn lag_grows_when_blocked_and_owes_nothing_to_idleness_or_the_sources_clock() {
    let scenario = "
name: misleading-lag
set: {sink.buffer-flush.interval: 100ms}
source_settings: {default_time_zone: '+09:00'}
tables: [{name: hot, preset: narrow, rows: 100}]
setup: [{sql: CREATE TABLE slow (id INT PRIMARY KEY)}]
steps:
  - load: {name: blocked, rate: 50, for: 1s}
    during: [{pause: be1, for: 3s}]
  - check
  - wait: 3s
  - load:
      name: after idling
      rate: 50
      for: 1s
      alongside:
        - sql: SET timestamp = UNIX_TIMESTAMP() - 3600; ALTER TABLE slow ADD c INT; INSERT INTO slow VALUES (1, 1)
";
    let start_time = Instant::now();
    let run = judged(scenario, Engine::Mariadb, None).await;
    let elapsed_seconds = start_time.elapsed().as_secs_f64();

    // `ci/bench-harness accuracy` checks the figures themselves, which depend on the machine's load.
    assert_survived(&run);
    assert!(run.faults[0].peak_lag_ms.unwrap() > 0.0);
    for name in ["blocked", "after idling"] {
        let stage = run.stages.iter().find(|stage| stage.name == name).unwrap();
        let max_latency_seconds = stage.latency_ms.from_commit.max.unwrap() / 1000.0;
        // A longer latency would count time from before the stage, such as the hour by which the source's clock lags.
        assert!(max_latency_seconds <= elapsed_seconds - stage.start_s, "{stage:#?}");
    }
    let snapshot = run
        .stages
        .iter()
        .find(|stage| stage.kind == StageKind::Snapshot)
        .unwrap();
    assert_eq!(snapshot.latency_ms.from_commit.p50, None);
}

/// Loads rising versions of one row. After a failure it tries again under a new label, and aborts nothing.
async fn write_with_no_fence(backend: &Address) {
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let mut labels = (0..).map(|attempt| format!("attempt-{attempt}"));
    for version in 1..=5 {
        for label in labels.by_ref().take(3) {
            let load = client
                .put(format!("http://{backend}/api/d/t/_stream_load"))
                .basic_auth("root", Some(""));
            if load
                .header("label", label)
                .body(format!("1\t{version}"))
                .send()
                .await
                .is_ok()
            {
                break;
            }
        }
    }
}

#[tokio::test]
async fn a_late_load_sends_a_row_backwards_for_a_writer_with_no_fence() {
    cdcbench::engine::enable_tls();
    let engine = Engine::Mariadb;
    let choice = env::Choice::Local;
    let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
    let env = choice.up(&supervisor, &Request::default()).await.unwrap();
    let mut doris = env.doris().connect().await.unwrap();
    doris.execute("CREATE DATABASE d").await.unwrap();
    let table = "CREATE TABLE d.t (id INT, version INT) UNIQUE KEY (id) DISTRIBUTED BY HASH (id) BUCKETS 1 \
                 PROPERTIES ('replication_num' = '1', 'enable_unique_key_merge_on_write' = 'true')";
    doris.execute(table).await.unwrap();
    // The test is the writer, so there is no source and the pipeline is never started.
    let backend = env.doris().backends[0].clone();
    let links = Links::start(Upstreams::new(engine, backend.clone(), Vec::new())).unwrap();
    let config = Topology::default()
        .create_config(StageContext::for_private_servers(engine))
        .unwrap();
    let pipeline = Pipeline::create(config.clone(), &supervisor, &[Binding::example(engine)]).unwrap();
    let injector = Injector::new(FaultContext {
        env: &env,
        pipeline: &pipeline,
        links: Some(&links),
        kafka: None,
        capabilities: FaultCapabilities {
            env: &choice,
            pipeline: &config,
            engine,
        },
        origin: Instant::now(),
        seed: 1,
        database: String::new(),
        tables: Vec::new(),
    });
    let faults: Vec<Declared> = cdcbench::input::parse_yaml("[{deliver_late: doris}]", "faults").unwrap();

    let ((), record) = injector
        .run_step(&faults, write_with_no_fence(&links.backend(backend).unwrap()))
        .await;

    assert!(record.faults[0].window.is_some());
    let mut commits = env.sim().unwrap().commits("d", "t", &["version"]).await.unwrap();
    let mut labels = Vec::new();
    while let Some(row) = commits.next().await.unwrap() {
        labels.push(row.label.to_string());
    }
    let late_index = labels.iter().position(|label| label == "attempt-0").unwrap();
    assert!(
        late_index > 1,
        "version 1 must follow its retry and version 2: {labels:?}"
    );
}

#[tokio::test]
async fn a_late_load_sends_no_row_backwards_for_the_reference() {
    let run = judged(
        &format!("{HOT_KEYS}    during: [{{deliver_late: doris}}]"),
        Engine::Postgres,
        None,
    )
    .await;

    assert_survived(&run);
    assert!(run.faults[0].fired);
}

/// Each entry of `faults` gets a short load of its own, which begins once the one before has been checked.
async fn assert_all_fire(engine: Engine, faults: &[&str]) {
    let step = |fault| format!("  - load: {{rate: 100, for: 200ms}}\n    during: [{{{fault}}}]\n  - check\n");
    let scenario = format!(
        "
name: every-fault
set: {{sink.buffer-flush.interval: 50ms}}
tables: [{{name: a, preset: orders, rows: 100}}, {{name: b, preset: narrow, rows: 100}}]
during_snapshot: [{{when: mid-snapshot, kill: pipeline, restart_after: 0s}}]
steps:
  - sql: ALTER TABLE a ADD COLUMN channel INT
    during: [{{when: during-ddl, kill: pipeline, restart_after: 0s}}]
  - check
{}",
        faults.iter().map(step).collect::<String>()
    );
    let run = judged(&scenario, engine, None).await;

    assert_survived(&run);
    assert!(run.faults.len() >= faults.len() + 2 && run.faults.iter().all(|fault| fault.fired));
}

#[tokio::test]
async fn every_node_and_source_fault_fires() {
    let faults = [
        "kill: pipeline",
        "when: before-reply, kill: be1, restart_after: 100ms",
        "when: mid-transaction, kill: pipeline, restart_after: 0s",
        "restart: pipeline",
        "restart: source",
        "pause: fe1, for: 100ms",
        "throttle: pipeline, cpu: 20%",
        "add: be",
        "add: fe",
        "remove: be",
        "remove: fe",
        "source: rotate-log",
        "source: purge-log",
        "source: drop-slot",
        "source: failover",
    ];
    assert_all_fire(Engine::Postgres, &faults).await;
}

#[tokio::test]
async fn every_link_and_doris_fault_fires() {
    let faults = [
        "delay: source, by: 50ms",
        "bandwidth: doris, limit: 10kB",
        "black_hole: doris",
        "when: mid-transaction, reset: source",
        "cut: source, after: 500",
        "cut: doris, after: 20",
        "lose_reply: doris",
        "strand: source}, {at: 100ms, kill: pipeline",
        "doris: publish-timeout, times: 1",
        "doris: lost-reply, times: 1",
        "doris: hidden-commit, times: 1",
        "doris: retried-begin, times: 1",
        "doris: stuck-prepare, times: 1",
        "doris: compaction-held",
        "doris: too-many-versions",
        "doris: txn-limit",
        "doris: expire-labels",
        "doris: remove-tombstones",
    ];
    assert_all_fire(Engine::Mariadb, &faults).await;
}

#[test]
fn a_fault_that_did_not_fire_makes_the_run_inconclusive() {
    let scenario = "
name: too-late
tables: [{name: t, preset: narrow, rows: 1}]
steps: [{wait: 10ms, during: [{at: 1m, kill: pipeline}]}]
";
    let folder = Folder::new();

    assert!(
        folder
            .run(scenario, &["--source", "postgres"])
            .exits(3)
            .stdout
            .contains("kill pipeline")
    );
    assert_eq!(folder.result()["runs"][0]["faults"][0]["fired"], false);
}

#[test]
fn a_fault_that_cannot_be_made_is_refused_before_the_run() {
    let scenario =
        "{name: no-slots, tables: [{name: t, preset: narrow}], steps: [{wait: 1s, during: [{source: drop-slot}]}]}";

    let finished = Folder::new().run(scenario, &["--source", "mariadb"]);

    assert!(finished.exits(2).stderr.contains("mariadb has no replication slots"));
}
