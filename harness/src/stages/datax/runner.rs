//! Runs one DataX process for each pass.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use async_trait::async_trait;
use serde_json::Value;

use super::NAME;
use super::connections::insert_passwords;
use super::default_job::DefaultJob;
use super::installation::Installation;
use crate::model::Binding;
use crate::process::{Launch, Supervisor, Usage};
use crate::stages::managed::Managed;
use crate::stages::schedule::{PassRunner, TableRefresher};
use crate::stages::{Schedule, write_private};

/// The launcher above it only parses arguments and downloads the jars of the lite archive.
const MAIN_CLASS: &str = "com.alibaba.datax.core.Engine";
const JOB_FILE: &str = "job.json";
const HEAP_OPTIONS_FILE: &str = "heap.options";
const LOG_SETTINGS_FILE: &str = "logback.xml";
/// DataX's own settings write logs into its directory.
const LOG_SETTINGS: &str = r#"<configuration>
  <appender name="console" class="ch.qos.logback.core.ConsoleAppender">
    <encoder><pattern>%d %level %logger{0} - %msg%n</pattern></encoder>
  </appender>
  <root level="WARN"><appender-ref ref="console"/></root>
</configuration>
"#;
const JVM_OPTIONS: [&str; 6] = [
    // DataX adds the JDBC driver to its class loader by reflection.
    "--add-opens=java.base/java.net=ALL-UNNAMED",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Dfile.encoding=UTF-8",
    "-Dstdout.encoding=UTF-8",
    "-Ddatax.locale=en_US",
];
/// Precedes the exception that ended a job.
const FAILURE_MARKER: &str = "the most likely cause of the error is:";

pub(super) struct PassDeployment {
    pub job_source: JobSource,
    pub heap_megabytes: String,
}

pub(super) enum JobSource {
    /// The user's job, rebound.
    File(Value),
    Generated(Box<(DefaultJob, TableRefresher)>),
}

pub(super) struct DataxRunner {
    managed: Managed,
    directory: PathBuf,
    binding: Binding,
    version: String,
}

impl DataxRunner {
    pub fn new(installation: &Installation, supervisor: &Arc<Supervisor>, binding: &Binding) -> Result<Self> {
        let directory = supervisor.scratch(NAME)?;
        std::fs::write(directory.join(LOG_SETTINGS_FILE), LOG_SETTINGS)?;
        let launch = Launch::new(NAME, &installation.java.program)
            .arg(format!("@{HEAP_OPTIONS_FILE}"))
            .args(JVM_OPTIONS)
            .arg(format!("-Djava.io.tmpdir={}", directory.display()))
            .arg(format!("-Dlogback.configurationFile={LOG_SETTINGS_FILE}"))
            .arg(format!("-Ddatax.home={}", installation.directory.display()))
            .arg("-cp")
            .arg(installation.directory.join("lib/*"))
            .args([MAIN_CLASS, "-mode", "standalone", "-jobid", "-1", "-job", JOB_FILE])
            .dir(&directory)
            // It keeps the CPU time that a process used after its last sample.
            .with_subreaper(supervisor.binary());
        let datax_version = installation.version.as_deref().unwrap_or("of an unknown version");
        Ok(Self {
            managed: Managed::new(supervisor.prepare(launch)),
            directory,
            binding: binding.clone(),
            version: format!("DataX {datax_version} on Java {}", installation.java.version),
        })
    }

    async fn run_job(&self, mut job: Value, heap_megabytes: &str) -> Result<()> {
        insert_passwords(&mut job, &self.binding);
        write_private(&self.directory.join(JOB_FILE), &job.to_string())?;
        std::fs::write(self.directory.join(HEAP_OPTIONS_FILE), format!("-Xmx{heap_megabytes}m"))?;
        self.managed.start()?;
        let exit_status = self.managed.process.wait().await;
        if !exit_status.is_some_and(|status| status.success()) {
            bail!(self.managed.cause("DataX", find_cause));
        }
        Ok(())
    }
}

#[async_trait]
impl PassRunner for DataxRunner {
    type Deployment = PassDeployment;

    async fn run_pass(&self, deployment: &PassDeployment, schedule: &Schedule) -> Result<()> {
        let heap_megabytes = &deployment.heap_megabytes;
        match &deployment.job_source {
            JobSource::File(job) => {
                self.run_job(job.clone(), heap_megabytes).await?;
                schedule.wait_at_breakpoint().await;
                Ok(())
            }
            JobSource::Generated(generator) => {
                let (default_job, refresher) = &**generator;
                let copies = refresher.prepare_tables().await?;
                // DataX rejects a job without content.
                if !copies.is_empty() {
                    self.run_job(default_job.build_job(&copies), heap_megabytes).await?;
                }
                refresher.publish_tables(&copies, schedule).await
            }
        }
    }

    async fn kill_pass(&self) {
        self.managed.kill().await;
    }

    fn pause_pass(&self) {
        self.managed.pause();
    }

    fn resume_pass(&self) {
        self.managed.resume();
    }

    fn measure_usage(&self) -> Option<Usage> {
        Some(self.managed.process.usage())
    }

    fn get_version(&self) -> String {
        self.version.clone()
    }
}

/// The innermost exception of the last failure in `log`, without its stack.
pub(super) fn find_cause(log: &str) -> Option<String> {
    let (_, report) = log.rsplit_once(FAILURE_MARKER)?;
    // Only the lines of a stack are indented, and a log record begins with its date.
    let starts_record = |line: &str| line.starts_with(|character: char| character.is_ascii_digit());
    let lines = report.lines().take_while(|line| !starts_record(line));
    let messages = Vec::from_iter(lines.filter(|line| !line.is_empty() && !line.starts_with('\t'))).join(" ");
    let cause = messages.rsplit("Caused by: ").next()?.trim();
    (!cause.is_empty()).then(|| cause.to_owned())
}
