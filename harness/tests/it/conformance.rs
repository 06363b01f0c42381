//! doris-sim against the conformance cases, and what it can be made to do beyond them.

mod faults;
mod nodes;
mod partitions;
mod record;
mod sql;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cdcbench::doctor::conformance::{self, Client, OpenLoad, Outcome};
use cdcbench::env::{Choice, Cluster, Environment, Request};
use cdcbench::process::Supervisor;
use doris_sim::Control;
use serde_json::Value;

use crate::support::BINARY;

/// A cluster of its own, with one database.
struct Sim {
    env: Environment,
    client: Client,
    _supervisor: Arc<Supervisor>,
}

impl Sim {
    async fn shaped(cluster: Cluster) -> Self {
        let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
        let env = Choice::Local
            .up(
                &supervisor,
                &Request {
                    cluster,
                    ..Request::default()
                },
            )
            .await
            .unwrap();
        Self {
            client: Client::create(&env.doris(), "test").await.unwrap(),
            env,
            _supervisor: supervisor,
        }
    }

    async fn empty() -> Self {
        Self::shaped(Cluster::default()).await
    }

    /// With the table `t(id, v)`.
    async fn new() -> Self {
        Self::with_nodes(1, 1, 1).await
    }

    async fn with_nodes(frontends: u32, backends: u32, replicas: u32) -> Self {
        let (frontends, backends) = (NonZeroU32::new(frontends), NonZeroU32::new(backends));
        let sim = Self::shaped(Cluster {
            frontends,
            backends,
            ..Cluster::default()
        })
        .await;
        sim.create("id INT, v VARCHAR(8)", &format!("'replication_num'='{replicas}'"))
            .await;
        sim
    }

    async fn create(&self, columns: &str, properties: &str) {
        let model = "UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 4";
        self.sql(&format!(
            "CREATE TABLE $db.t ({columns}) {model} PROPERTIES ({properties})"
        ))
        .await;
    }

    fn control(&self) -> &Control {
        self.env.sim().unwrap()
    }

    /// Each row's values, joined by commas.
    async fn sql(&self, sql: &str) -> Vec<String> {
        let rows = self
            .client
            .sql(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
        rows.iter()
            .map(|row| {
                row.values
                    .iter()
                    .map(|value| value.as_deref().unwrap_or("NULL"))
                    .collect::<Vec<_>>()
                    .join(",")
            })
            .collect()
    }

    async fn refusal(&self, sql: &str) -> String {
        self.client.sql(sql).await.expect_err(sql).to_string()
    }

    async fn rows(&self) -> Vec<String> {
        self.sql("SELECT * FROM $db.t ORDER BY id").await
    }

    async fn try_load(&self, label: &str, csv: &str) -> anyhow::Result<Value> {
        self.client
            .load(&[("label", label), ("column_separator", ",")], csv)
            .await
    }

    async fn load(&self, label: &str, csv: &str) -> Value {
        self.try_load(label, csv).await.unwrap()
    }

    /// A load whose transaction has begun, and whose body is not sent yet.
    async fn invited(&self, label: &str, csv: &str) -> OpenLoad {
        let mut load = self.client.open(&[("label", label)], csv).await.unwrap();
        assert!(load.invited().await.unwrap());
        load
    }

    async fn state(&self, label: &str) -> String {
        self.client.load_state(label).await.unwrap()
    }

    async fn await_state(&self, label: &str, state: &str) {
        until(state, async || {
            self.client.load_state(label).await.is_ok_and(|found| found == state)
        })
        .await;
    }

    async fn abort(&self, label: &str) {
        let reply = self
            .client
            .decide(&[("label", label), ("txn_operation", "abort")])
            .await
            .unwrap();
        assert_eq!(reply["status"], "Success", "{reply}");
    }
}

async fn until(what: &str, holds: impl AsyncFn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(30);
    while !holds().await {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

async fn finish(mut load: OpenLoad) -> Value {
    load.send(0).await.unwrap();
    load.reply().await.unwrap()
}

#[track_caller]
fn assert_succeeds(reply: Value) {
    assert_eq!(reply["Status"], "Success", "{reply}");
}

#[track_caller]
fn assert_fails(reply: Value, message: &str) {
    assert!(
        reply["Status"] == "Fail" && reply["Message"].as_str().unwrap().contains(message),
        "{reply}"
    );
}

#[track_caller]
fn assert_mentions(text: String, part: &str) {
    assert!(text.contains(part), "{text}");
}

#[tokio::test]
async fn the_stand_in_passes_every_case_but_those_that_it_says_it_lacks() {
    let sim = Sim::empty().await;
    let before = sim.sql("SHOW DATABASES").await;

    let report = conformance::run(&sim.env.doris(), "test").await.unwrap();

    let others = report.cases.iter().filter(|(_, outcome)| *outcome != Outcome::Passed);
    let others: Vec<_> = others.map(|(name, outcome)| (name.as_str(), outcome)).collect();
    let lacking = [
        "a synchronous group commit is visible when it is answered",
        "a flexible partial update changes only the keys in each row",
        "composite keys that differ only in where a byte 0x02 lies are one key",
    ];
    assert_eq!(
        others,
        lacking.map(|name| (name, &Outcome::NotImplemented)),
        "\n{report}"
    );
    assert!(report.passed());
    assert_eq!(sim.sql("SHOW DATABASES").await, before);
}

#[tokio::test]
async fn a_case_that_the_target_breaks_is_reported_with_the_difference() {
    let cases = r#"
        - name: wrong rows
          steps: [create: {columns: "id INT, v INT"}, load: {csv: ["1,2"]}, rows: [[1, ~]]]
        - name: wrong counts
          steps: [create: {columns: "id INT, v INT"}, load: {csv: ["1,2"], counts: [2, 2, 0]}]
        - name: no refusal
          steps: [sql: {run: SHOW DATABASES, fails: anything}]
        - name: lacking without leave
          steps: [sql: {run: SELECT md5('a')}]
    "#;
    let sim = Sim::empty().await;

    let report = conformance::run_text(&sim.env.doris(), "test", cases).await.unwrap();

    assert!(!report.passed());
    assert_mentions(
        report.to_string(),
        r#"step 3: the rows: expected [["1",null]], found [["1","2"]]"#,
    );
    assert_mentions(report.to_string(), "expected [2,2,0], found [1,1,0]");
    assert_mentions(report.to_string(), "4 cases: 4 FAILED");
}
