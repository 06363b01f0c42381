//! Runs `cdcbench replicate`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;

use crate::engine::{Address, Metrics, http_client};
use crate::model::{Binding, Node};
use crate::process::{Launch, Supervisor, Usage};
use crate::stages::managed::{Causes, Managed};
use crate::stages::pipeline_file::{Document, PipelineFileStage};
use crate::stages::{Metric, PipelineStage, READY_TIMEOUT, State, Status, write_private};

const COUNTERS: [(&str, &str); 3] = [
    (Metric::REPAIRS, "cdcbench_repairs_total"),
    ("loads", "cdcbench_loads_total"),
    ("zero dates", "cdcbench_zero_dates_total"),
];
const KAFKA_COUNTERS: [(&str, &str); 2] = [
    ("repeated changes", "cdcbench_repeated_changes_total"),
    ("dead letters", "cdcbench_dead_letters_total"),
];

pub(super) struct ReferenceStage {
    replicator: Managed,
    /// Another build than the harness's own.
    binary: Option<PathBuf>,
    file: PathBuf,
    metrics_address: Address,
    client: reqwest::Client,
    causes: Causes,
    counts: Mutex<Vec<Count>>,
}

/// A counter that starts again from zero with each process.
struct Count {
    name: &'static str,
    /// As `/metrics` has it.
    metric_name: &'static str,
    earlier_lives: f64,
    this_life: f64,
}

impl ReferenceStage {
    pub fn new(supervisor: &Supervisor, binary: Option<&Path>, binding: &Binding, document: &Document) -> Result<Self> {
        let dir = supervisor.scratch("pipeline")?;
        let file = dir.join("pipeline.yaml");
        write_private(&file, &document.to_runnable_yaml())?;
        let metrics_address = Address::from(supervisor.free_address()?);
        let mut launch = Launch::new("pipeline", binary.unwrap_or(supervisor.binary()))
            .arg("replicate")
            .arg(&file)
            .arg("--state-dir")
            .arg(dir.join("state"))
            .args(["--metrics-addr".to_owned(), metrics_address.to_string()]);
        for (variable, password) in binding.list_password_variables() {
            launch = launch.env(variable, password);
        }
        let kafka_counters = KAFKA_COUNTERS.into_iter().filter(|_| binding.kafka.is_some());
        let counts = COUNTERS
            .into_iter()
            .chain(kafka_counters)
            .map(|(name, metric_name)| Count {
                name,
                metric_name,
                earlier_lives: 0.0,
                this_life: 0.0,
            });
        Ok(Self {
            replicator: Managed::new(supervisor.prepare(launch)),
            binary: binary.map(Path::to_owned),
            file,
            metrics_address,
            client: http_client()?,
            causes: Causes::default(),
            counts: Mutex::new(counts.collect()),
        })
    }

    async fn read_counters(&self) -> Result<()> {
        anyhow::ensure!(self.replicator.is_awake(), "it is not running");
        let metrics = Metrics::fetch(&self.client, &self.metrics_address).await?;
        for count in self.counts.lock().iter_mut() {
            count.this_life = metrics
                .values(count.metric_name, "")
                .fold(0.0, |sum, value| sum + value);
        }
        Ok(())
    }

    fn note_halt(&self) -> State {
        let state = self.replicator.state();
        if state == State::Halted {
            self.causes.add(&self.replicator.cause("the replicator", last_error));
        }
        state
    }
}

fn last_error(log: &str) -> Option<String> {
    let start = log
        .rfind("\nerror: ")
        .map(|at| at + 1)
        .or(log.starts_with("error: ").then_some(0))?;
    Some(log[start + "error: ".len()..].to_owned())
}

impl PipelineFileStage for ReferenceStage {
    fn redeploy(&self, document: &Document) -> Result<()> {
        write_private(&self.file, &document.to_runnable_yaml())
    }
}

#[async_trait]
impl Node for ReferenceStage {
    async fn start(&self) -> Result<()> {
        self.note_halt();
        if !self.replicator.process.is_running() {
            for count in self.counts.lock().iter_mut() {
                count.earlier_lives += std::mem::take(&mut count.this_life);
            }
        }
        self.replicator.start()
    }

    async fn stop(&self) -> Result<()> {
        self.note_halt();
        self.fetch_metrics().await;
        self.replicator.stop().await;
        Ok(())
    }

    async fn kill(&self) -> Result<()> {
        self.note_halt();
        self.replicator.kill().await;
        Ok(())
    }

    async fn pause(&self) -> Result<()> {
        self.replicator.pause();
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        self.replicator.resume();
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for ReferenceStage {
    async fn await_ready(&self) -> Result<()> {
        let process = &self.replicator.process;
        let ready = process.await_ready(READY_TIMEOUT, || self.read_counters()).await;
        if process.is_running() { ready } else { Ok(()) }
    }

    async fn fetch_status(&self) -> Status {
        Status {
            state: self.note_halt(),
            root_causes: self.causes.list(),
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        Some(self.replicator.process.usage())
    }

    async fn fetch_metrics(&self) -> Vec<Metric> {
        if self.read_counters().await.is_err() {
            return Vec::new();
        }
        let build_metric = |count: &Count| Metric::count(count.name, count.earlier_lives + count.this_life);
        self.counts.lock().iter().map(build_metric).collect()
    }

    fn get_version(&self) -> String {
        let Some(binary) = &self.binary else {
            return concat!("cdcbench ", env!("CARGO_PKG_VERSION")).to_owned();
        };
        let said = Command::new(binary)
            .arg("--version")
            .output()
            .map(|output| output.stdout)
            .unwrap_or_default();
        format!("{} ({})", String::from_utf8_lossy(&said).trim(), binary.display())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cause_of_a_stop_is_the_last_error_with_all_its_lines() {
        let log = "error: an old one\nINFO started\nerror: orders: no key\nadd one";
        assert_eq!(last_error(log).as_deref(), Some("orders: no key\nadd one"));
        assert_eq!(last_error("WARN retrying after error: reset"), None);
    }
}
