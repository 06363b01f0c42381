//! A container as a node: its faults, its log and its usage.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use cdcbench_pipeline_config::secret::RedactingWriter;
use futures_util::StreamExt;
use parking_lot::Mutex;
use testcontainers::bollard::Docker;
use testcontainers::bollard::models::{ContainerState, ContainerStatsResponse};
use testcontainers::bollard::query_parameters::{LogsOptions, StatsOptions, StopContainerOptions};
use tokio_util::task::AbortOnDropHandle;

use crate::env::ServerNode;
use crate::model::Node;
use crate::process::Usage;

const STOP_WITHIN_SECONDS: i32 = 30;
const LAST_LINES: usize = 15;
/// A process's own pages and the files that it maps, as cgroups v1 and then v2 name them.
const RESIDENT: [&str; 4] = ["total_rss", "total_mapped_file", "anon", "file_mapped"];

pub struct Container {
    docker: Docker,
    pub name: String,
    log: PathBuf,
    meter: Arc<Mutex<Meter>>,
    /// Follows the log and the usage of its present life.
    watcher: Mutex<Option<AbortOnDropHandle<()>>>,
}

/// The engine counts CPU afresh at each start.
#[derive(Default)]
struct Meter {
    earlier_cpu: Duration,
    usage: Usage,
}

impl Meter {
    fn read(&mut self, stats: ContainerStatsResponse) {
        let cpu = stats.cpu_stats.and_then(|cpu| cpu.cpu_usage?.total_usage).unwrap_or(0);
        let memory = stats.memory_stats.and_then(|memory| memory.stats).unwrap_or_default();
        // A container that is down reads as zeros.
        self.usage.cpu = self.usage.cpu.max(self.earlier_cpu + Duration::from_nanos(cpu));
        self.usage.rss_bytes = RESIDENT.iter().filter_map(|&name| memory.get(name)).sum();
        self.usage.peak_rss_bytes = self.usage.peak_rss_bytes.max(self.usage.rss_bytes);
    }

    fn begin_life(&mut self) {
        self.earlier_cpu = self.usage.cpu;
    }
}

impl Container {
    /// Takes charge of a container that has just been started.
    pub fn adopt(docker: &Docker, name: String, log: PathBuf) -> Result<Self> {
        let this = Self {
            docker: docker.clone(),
            name,
            log,
            meter: Arc::default(),
            watcher: Mutex::default(),
        };
        this.watch().map(|()| this)
    }

    fn watch(&self) -> Result<()> {
        // The engine gives the log of every life each time, so the file is written afresh.
        let file = File::create(&self.log).with_context(|| format!("cannot create {}", self.log.display()))?;
        let mut file = RedactingWriter::new(file);
        let (docker, name, meter) = (self.docker.clone(), self.name.clone(), self.meter.clone());
        let watcher = tokio::spawn(async move {
            let options = LogsOptions {
                follow: true,
                stdout: true,
                stderr: true,
                ..Default::default()
            };
            let mut lines = docker.logs(&name, Some(options)).boxed();
            let mut readings = docker
                .stats(
                    &name,
                    Some(StatsOptions {
                        stream: true,
                        one_shot: false,
                    }),
                )
                .boxed();
            loop {
                tokio::select! {
                    Some(Ok(line)) = lines.next() => if let Err(error) = file.write_all(line.as_ref()) {
                        tracing::debug!("cannot save the log of {name}: {error}");
                    },
                    Some(Ok(stats)) = readings.next() => meter.lock().read(stats),
                    else => break,
                }
            }
        });
        *self.watcher.lock() = Some(AbortOnDropHandle::new(watcher));
        Ok(())
    }

    async fn state(&self) -> Result<ContainerState> {
        let found = self.docker.inspect_container(&self.name, None).await;
        Ok(found
            .with_context(|| format!("cannot inspect {}", self.name))?
            .state
            .unwrap_or_default())
    }

    async fn is_up(&self) -> Result<bool> {
        Ok(self.state().await?.running == Some(true))
    }

    /// Up, and not paused.
    pub async fn is_active(&self) -> Result<bool> {
        self.state()
            .await
            .map(|state| state.running == Some(true) && state.paused != Some(true))
    }

    pub fn used(&self) -> Usage {
        self.meter.lock().usage
    }
}

#[async_trait]
impl Node for Container {
    async fn kill(&self) -> Result<()> {
        let outcome = self.docker.kill_container(&self.name, None).await;
        // The engine refuses to kill what is down already.
        if outcome.is_err() && !self.is_up().await? {
            Ok(())
        } else {
            Ok(outcome?)
        }
    }

    async fn stop(&self) -> Result<()> {
        self.resume().await?;
        let options = StopContainerOptions {
            t: Some(STOP_WITHIN_SECONDS),
            signal: None,
        };
        Ok(self.docker.stop_container(&self.name, Some(options)).await.map(drop)?)
    }

    async fn start(&self) -> Result<()> {
        if self.is_up().await? {
            return Ok(());
        }
        self.watcher.lock().take();
        self.meter.lock().begin_life();
        self.docker
            .start_container(&self.name, None)
            .await
            .with_context(|| format!("cannot start {}", self.name))?;
        self.watch()
    }

    async fn pause(&self) -> Result<()> {
        if self.is_active().await? {
            self.docker.pause_container(&self.name).await?;
        }
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        if self.state().await?.paused == Some(true) {
            self.docker.unpause_container(&self.name).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl ServerNode for Container {
    async fn read_exit_log(&self) -> Option<String> {
        let state = self.state().await.ok().filter(|state| state.running == Some(false))?;
        let options = LogsOptions {
            stdout: true,
            stderr: true,
            tail: LAST_LINES.to_string(),
            ..Default::default()
        };
        let lines: Vec<_> = self.docker.logs(&self.name, Some(options)).boxed().collect().await;
        let log: String = lines.into_iter().flatten().map(|line| line.to_string()).collect();
        Some(match state.oom_killed {
            Some(true) => format!("{log}(killed at its memory limit; raise `memory` in `--env containers:FILE`)"),
            _ => format!("{log}(exit status {})", state.exit_code.unwrap_or_default()),
        })
    }

    async fn usage(&self) -> Option<Usage> {
        Some(self.used())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(cpu_seconds: u64, anon: u64) -> ContainerStatsResponse {
        let cpu = serde_json::json!({"cpu_usage": {"total_usage": cpu_seconds * 1_000_000_000}});
        let memory = serde_json::json!({"stats": {"anon": anon, "inactive_file": 999}});
        serde_json::from_value(serde_json::json!({"cpu_stats": cpu, "memory_stats": memory})).unwrap()
    }

    #[test]
    fn cpu_adds_up_over_restarts_and_the_page_cache_is_left_out() {
        let mut meter = Meter::default();
        meter.read(reading(5, 300));
        meter.read(reading(0, 0));
        meter.begin_life();
        meter.read(reading(2, 100));
        assert_eq!(
            meter.usage,
            Usage {
                cpu: Duration::from_secs(7),
                rss_bytes: 100,
                peak_rss_bytes: 300
            }
        );
    }
}
