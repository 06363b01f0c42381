//! The least latency that the probe can report, and its CPU, with rows written straight to doris-sim.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use cdcbench::engine::{Engine, Session};
use cdcbench::env::{self, Request};
use cdcbench::model::Namespace;
use cdcbench::model::{Contract, DeliveryMode};
use cdcbench::observe::{LatencyTracker, Recorder, Recording, SourceWatch, TargetState};
use cdcbench::process::{Supervisor, Usage};
use cdcbench::scenario::Scenario;
use cdcbench::workload::{SampledChange, SourceDatabase, Table, Workload};
use cdcbench_checker::Plan;
use cdcbench_reports::event_log::LogFile;
use cdcbench_reports::history::{Op, Setup, Window};

/// The most that a run samples.
const SAMPLES_PER_SECOND: u64 = 200;
const SECONDS: u64 = 10;

struct Bench {
    latency: LatencyTracker,
    recorder: Recorder,
    table: Arc<Table>,
    target: Session,
    keys: u64,
}

impl Bench {
    /// Writes each `together` samples in one statement, as the last of them is due. Returns the window of the
    /// commits, and this process's share of a core.
    async fn measure(&mut self, together: u64) -> Result<(Window, f64)> {
        let (began, cpu) = (Instant::now(), Usage::own().cpu);
        let (mut ticks, mut rows) = (
            tokio::time::interval(Duration::from_secs(1) / SAMPLES_PER_SECOND as u32),
            Vec::new(),
        );
        for _ in 0..SAMPLES_PER_SECOND * SECONDS {
            ticks.tick().await;
            self.keys += 1;
            let (table, key, at) = (self.table.clone(), self.keys, Instant::now());
            self.latency
                .samples
                .send(SampledChange {
                    number: key,
                    table_index: 0,
                    table,
                    op: Op::Insert,
                    key,
                    version: 1,
                    due: at,
                    at,
                })
                .await
                .ok()
                .context("the latency probe has stopped")?;
            rows.push(format!("({key}, 1)"));
            if key % together == 0 {
                self.target
                    .execute(&format!(
                        "INSERT INTO bench.t VALUES {}",
                        std::mem::take(&mut rows).join(",")
                    ))
                    .await?;
            }
        }
        self.latency.close_samples(TargetState::Equal).await?;
        let cores = (Usage::own().cpu - cpu).as_secs_f64() / began.elapsed().as_secs_f64();
        let window = Window {
            start: self.recorder.offset(began),
            end: self.recorder.now(),
        };
        Ok((window, cores))
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let binary = std::env::var("CDCBENCH").unwrap_or(env!("CARGO_BIN_EXE_cdcbench").into());
    let supervisor = Supervisor::new(Path::new(&binary), None)?;
    let request = Request {
        sources: vec![Engine::Mariadb],
        ..Request::default()
    };
    let env = Arc::new(env::Choice::Local.up(&supervisor, &request).await?);
    let (mut source, mut target) = (env.source().connect(None).await?, env.doris().connect().await?);
    source
        .execute("CREATE DATABASE bench; CREATE TABLE bench.t (id BIGINT PRIMARY KEY, version BIGINT)")
        .await?;
    target.execute("CREATE DATABASE bench").await?;
    let layout = "UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ('replication_num' = '1')";
    target
        .execute(&format!("CREATE TABLE bench.t (id BIGINT, version BIGINT) {layout}"))
        .await?;

    let scenario = Scenario::parse(
        "tables: [{name: t}]\nsteps: [wait: 1s]",
        Path::new("floor.yaml"),
        &cdcbench::input::read_text,
    )?;
    let recording = Recording::start(LogFile::create_temporary()?, Setup::default())?;
    let recorder = recording.recorder.clone();
    let mut workload = Workload::new(&env, "bench", &scenario, 1, &recorder);
    let database = SourceDatabase {
        plain: String::new(),
        actual: "bench".into(),
        server: 0,
    };
    workload
        .fill(&[&scenario.tables[0]], &database, &Arc::default())
        .await?;
    let plan = Plan::databases(
        &env.source().url("bench").parse()?,
        &"doris://root@127.0.0.1/bench".parse()?,
    )?;
    let contract = tokio::sync::watch::Sender::new(Contract {
        plan,
        semantics: Default::default(),
        file_route_count: 0,
        delivery_mode: DeliveryMode::Stream { max_delay: None },
        timer_period: None,
        mirrors_schema: false,
    });
    let namespace = Namespace {
        prefix: String::new(),
        databases: vec!["bench".into()],
        declared: true,
    };
    let state = workload.get_state();
    let source_watch = Arc::new(SourceWatch::new(&env, &namespace, state, &scenario));
    let latency = LatencyTracker::start(&env, None, contract.subscribe(), state, &source_watch, &recorder)?;
    let mut bench = Bench {
        latency,
        recorder,
        table: state.list_tables().remove(0),
        target,
        keys: 0,
    };

    let mut trials = Vec::new();
    for (name, together) in [
        ("each row at once", 1),
        ("a second's rows together", SAMPLES_PER_SECOND),
    ] {
        trials.push((name, bench.measure(together).await?));
    }
    let samples = recording.finish().await?.measurements.samples;
    for (name, (window, cores)) in trials {
        let trial_samples = samples.iter().filter(|sample| window.contains(sample.committed));
        let latencies: Option<Vec<_>> = trial_samples.map(|sample| sample.get_latency()).collect();
        let mut latencies = latencies.context("a row was never seen")?;
        latencies.sort();
        let [median, p99] = [50, 99].map(|percent| latencies[latencies.len() * percent / 100]);
        println!(
            "{name}: median {median:.2?}, p99 {p99:.2?}, on {:.1}% of a core with the writing",
            cores * 100.0
        );
    }
    Ok(())
}
