//! Executes one sequence against a replicator, a source database and a Doris database of its own.

use std::fmt::Write;
use std::panic::AssertUnwindSafe;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use cdcbench::engine::Engine;
use futures_util::FutureExt;
use serde_json::Value;

use super::sequence::{FlushInterval, Step};
use super::snapshot::{Schema, Snapshot};
use crate::fixture::{PipelineFixture, TIMEOUT};
use crate::support::SourceKind;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Precedes the address of `/health` in the replicator's log.
const HEALTH_ADDRESS_PREFIX: &str = "/health on ";

/// Executes `steps` in new databases called `name`, and then removes those databases.
///
/// The error of a failed step includes all of `steps` and the log of each replicator process.
pub async fn run_sequence(kind: SourceKind, name: &str, steps: &[Step], http_client: &reqwest::Client) -> Result<()> {
    let fixture = catch_panic(async { Ok(PipelineFixture::create(kind, name, "").await) }).await?;
    let mut runner = Runner {
        fixture,
        http_client,
        logs: Vec::new(),
    };
    let outcome = runner.execute_steps(steps).await;
    let cleanup = runner.remove_databases().await.context("cannot remove the databases");
    outcome.and(cleanup)
}

struct Runner<'a> {
    fixture: PipelineFixture<'static>,
    http_client: &'a reqwest::Client,
    /// One for each process that was started. The last is read when that process ends, or on a failure.
    logs: Vec<String>,
}

impl Runner<'_> {
    async fn execute_steps(&mut self, steps: &[Step]) -> Result<()> {
        for (index, step) in steps.iter().enumerate() {
            if let Err(error) = catch_panic(self.execute_step(step)).await {
                self.save_log();
                return Err(anyhow!(self.format_failure(steps, index, &error)?));
            }
        }
        // A replicator could corrupt rows after they were first equal, so compare again after its exit.
        if let Err(error) = self.compare_rows().await {
            return Err(anyhow!(self.format_failure(steps, steps.len() - 1, &error)?));
        }
        Ok(())
    }

    async fn execute_step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Execute(sql) => self
                .fixture
                .source
                .execute(sql)
                .await
                .context("the source refused the statement")?,
            Step::Start(flush_interval) => self.start_replicator(*flush_interval),
            Step::Kill => self.kill_replicator()?,
            Step::Stop => self.stop_replicator().await?,
            Step::Sleep(duration) => tokio::time::sleep(*duration).await,
            Step::WaitForSchema => self.wait_for_schema().await?,
            Step::WaitForRows => self.wait_for_rows().await?,
        }
        Ok(())
    }

    fn start_replicator(&mut self, flush_interval: FlushInterval) {
        self.fixture
            .configure("", &format!("sink.buffer-flush.interval: {flush_interval}"), "");
        self.fixture.start(&[]);
        self.logs.push(String::new());
    }

    fn kill_replicator(&mut self) -> Result<()> {
        ensure!(self.fixture.is_running(), "the replicator exited before it was killed");
        self.fixture.kill();
        self.save_log();
        Ok(())
    }

    async fn stop_replicator(&mut self) -> Result<()> {
        // A process that serves `/health` has installed its signal handler.
        self.wait_until(async |runner| runner.fetch_health().await.map(drop))
            .await?;
        self.fixture.stop().await;
        self.save_log();
        Ok(())
    }

    async fn wait_for_schema(&mut self) -> Result<()> {
        let expected = Schema::read_from_source(&mut self.fixture.source, &self.fixture.name).await?;
        self.wait_until(async |runner| {
            expected
                .compare_with_doris(&mut runner.fixture.doris, &runner.fixture.name)
                .await?;
            runner.check_state(&["streaming", "idle"]).await
        })
        .await
    }

    async fn wait_for_rows(&mut self) -> Result<()> {
        let expected = Snapshot::read_from_source(&mut self.fixture.source, &self.fixture.name).await?;
        self.wait_until(async |runner| {
            expected
                .compare_with_doris(&mut runner.fixture.doris, &runner.fixture.name)
                .await?;
            runner.check_state(&["idle"]).await
        })
        .await
    }

    async fn compare_rows(&mut self) -> Result<()> {
        let expected = Snapshot::read_from_source(&mut self.fixture.source, &self.fixture.name).await?;
        expected
            .compare_with_doris(&mut self.fixture.doris, &self.fixture.name)
            .await
    }

    /// Repeats `check` until it succeeds. Fails with its last error on a timeout or an exit of the replicator.
    async fn wait_until(&mut self, check: impl AsyncFn(&mut Self) -> Result<()>) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = check(self).await {
            ensure!(self.fixture.is_running(), "the replicator exited: {error:#}");
            if started.elapsed() > TIMEOUT {
                let health = self.fetch_health().await.unwrap_or_default();
                return Err(anyhow!("timeout after {TIMEOUT:?}: {error:#}\n/health: {health}"));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn check_state(&self, expected_states: &[&str]) -> Result<()> {
        let health = self.fetch_health().await?;
        let state = health["state"].as_str().unwrap_or_default();
        ensure!(
            expected_states.contains(&state),
            "the state is {state:?}, not one of {expected_states:?}"
        );
        Ok(())
    }

    async fn fetch_health(&self) -> Result<Value> {
        let log = self.fixture.read_log();
        let address = log
            .lines()
            .find_map(|line| Some(line.split_once(HEALTH_ADDRESS_PREFIX)?.1));
        let address = address.context("the log has no address for /health")?;
        Ok(self
            .http_client
            .get(format!("http://{address}/health"))
            .send()
            .await?
            .json()
            .await?)
    }

    fn save_log(&mut self) {
        if let Some(log) = self.logs.last_mut() {
            *log = self.fixture.read_log();
        }
    }

    fn format_failure(&self, steps: &[Step], failed_index: usize, error: &anyhow::Error) -> Result<String> {
        let mut report = format!("step {}: {error:#}\n", failed_index + 1);
        for (index, step) in steps.iter().enumerate() {
            let marker = if index == failed_index { '>' } else { ' ' };
            writeln!(report, "{marker}{:4} {step}", index + 1)?;
        }
        for (index, log) in self.logs.iter().enumerate() {
            write!(report, "log of process {}:\n{log}", index + 1)?;
        }
        Ok(report)
    }

    async fn remove_databases(mut self) -> Result<()> {
        self.fixture.kill();
        let name = &self.fixture.name;
        let engine = self.fixture.engine;
        let mut server = self.fixture.up.server(engine).connect(None).await?;
        if engine == Engine::Postgres {
            server.drop_slots(name).await?;
        }
        server.drop_database(name).await?;
        Ok(self
            .fixture
            .doris
            .execute(&format!("DROP DATABASE {name} FORCE"))
            .await?)
    }
}

/// Converts a failed assertion in the fixture to an error, so that the other seeds continue.
async fn catch_panic<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(future).catch_unwind().await.unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map_or("no message", String::as_str);
        Err(anyhow!("panic: {message}"))
    })
}
