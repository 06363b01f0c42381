//! Canal's process.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use parking_lot::Mutex;
use secrecy::ExposeSecret;
use tokio::time::{Instant, sleep};

use super::log::{EventKind, LOGBACK_SETTINGS, LogEvent, parse_events};
use super::rebind::DESTINATION;
use super::{Installation, NAME};
use crate::env::kafka::format_properties;
use crate::model::{Binding, Node, SOURCE_PASSWORD_VARIABLE};
use crate::process::{Launch, Supervisor, Usage};
use crate::stages::kafka_connect::Properties;
use crate::stages::managed::{Causes, Managed, is_same_cause};
use crate::stages::tool_home::HostJava;
use crate::stages::{PipelineStage, READY_TIMEOUT, State, Status, write_private};

const MAIN_CLASS: &str = "com.alibaba.otter.canal.deployer.CanalLauncher";
/// The heap limit and the collector are those of Canal's `startup.sh`, whose other options current JVMs reject.
const JVM_OPTIONS: [&str; 8] = [
    "-Xms128m",
    "-Xmx3g",
    "-XX:+UseG1GC",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",
    "-Dfile.encoding=UTF-8",
    "-Djava.io.tmpdir=.",
    "-Dlogback.configurationFile=conf/logback.xml",
];
const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// Canal saves its position once a second, if it has sent a change.
const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct CanalStage {
    jvm: Managed,
    directory: PathBuf,
    version: String,
    causes: Causes,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    /// The text of the file in which Canal saves its position.
    saved_position: Option<String>,
    /// When it started, or last saved another position.
    last_progress_time: Timestamp,
    /// When faults last healed.
    reset_time: Timestamp,
    is_reading: bool,
}

impl CanalStage {
    pub fn new(supervisor: &Supervisor, installation: &Installation, binding: &Binding) -> Result<Self> {
        let java = HostJava::find(NAME)?;
        let directory = supervisor.scratch(NAME)?;
        // Canal looks for its plugins beside the first directory of its class path.
        let conf_directory = directory.join("conf");
        fs::create_dir_all(conf_directory.join(DESTINATION))?;
        fs::write(conf_directory.join("logback.xml"), LOGBACK_SETTINGS)?;
        symlink(installation.home.join("conf/spring"), conf_directory.join("spring"))?;
        symlink(installation.home.join("plugin"), directory.join("plugin"))?;
        let class_path = std::env::join_paths([conf_directory, installation.home.join("lib/*")])?;
        let launch = Launch::new(NAME, &java.program)
            .args(JVM_OPTIONS)
            .arg(format_time_zone_option(&binding.source.time_zone))
            .arg("-cp")
            .arg(class_path)
            .arg(MAIN_CLASS)
            .env(
                SOURCE_PASSWORD_VARIABLE,
                binding.source.account.password.expose_secret(),
            )
            .dir(&directory);
        Ok(Self {
            jvm: Managed::new(supervisor.prepare(launch)),
            directory,
            version: format!("Canal {}, Java {}", installation.version, java.version),
            causes: Causes::default(),
            progress: Mutex::default(),
        })
    }

    /// Takes effect at the next start. An instance inherits every property of the server's file.
    pub fn write_properties(&self, properties: &Properties) -> Result<()> {
        let path = self.directory.join("conf/canal.properties");
        write_private(&path, &format_properties(properties))
    }

    fn get_position_path(&self) -> PathBuf {
        self.directory.join("data").join(DESTINATION).join("meta.dat")
    }

    fn check_state(&self) -> State {
        let mut progress = self.progress.lock();
        progress.read_saved_position(&self.get_position_path());
        let mut failures = Vec::new();
        let mut has_failed_start = false;
        for LogEvent { time, kind } in parse_events(&self.jvm.process.log_tail(usize::MAX)) {
            let is_current = time >= progress.last_progress_time;
            match kind {
                EventKind::FoundPosition => progress.is_reading |= is_current,
                EventKind::FailedStart { cause } => {
                    self.causes.add(&cause);
                    has_failed_start |= is_current;
                }
                EventKind::FailedAttempt { cause } => {
                    self.causes.add(&cause);
                    failures.extend(is_current.then_some((time, cause)));
                }
            }
        }
        // Canal waits up to 20 s between attempts, so the failure before the last may be older than the reset.
        let is_looping = matches!(
            &failures[..],
            [.., (_, earlier), (time, last)] if *time >= progress.reset_time && is_same_cause(earlier, last)
        );
        match self.jvm.state() {
            State::Down => State::Down,
            _ if has_failed_start => State::Halted,
            State::Running if is_looping => State::RestartLoop,
            State::Running => State::Running,
            _ => {
                self.causes.add(&self.jvm.cause("Canal", |_| None));
                State::Halted
            }
        }
    }
}

impl Progress {
    fn read_saved_position(&mut self, path: &Path) {
        // The file has no position until a batch is acknowledged, and is empty while Canal rewrites it.
        let position = fs::read_to_string(path)
            .ok()
            .filter(|text| text.contains("journalName"));
        if position.is_none() || position == self.saved_position {
            return;
        }
        self.saved_position = position;
        let save_time = fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
        let save_time = save_time.and_then(|time| Timestamp::try_from(time).ok());
        if let Some(time) = save_time.filter(|time| *time > self.last_progress_time) {
            self.last_progress_time = time;
            self.is_reading = true;
        }
    }
}

/// Canal writes a TIMESTAMP in its JVM's zone, and consumers are told that this is the source's.
fn format_time_zone_option(zone: &str) -> String {
    let prefix = if zone.starts_with(['+', '-']) { "GMT" } else { "" };
    format!("-Duser.timezone={prefix}{zone}")
}

#[async_trait]
impl Node for CanalStage {
    async fn start(&self) -> Result<()> {
        if !self.jvm.process.is_running() {
            let mut progress = self.progress.lock();
            progress.last_progress_time = Timestamp::now();
            progress.is_reading = false;
        }
        self.jvm.start()
    }

    async fn stop(&self) -> Result<()> {
        self.check_state();
        self.jvm.stop().await;
        Ok(())
    }

    async fn kill(&self) -> Result<()> {
        self.check_state();
        self.jvm.kill().await;
        Ok(())
    }

    async fn pause(&self) -> Result<()> {
        self.jvm.pause();
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        self.jvm.resume();
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for CanalStage {
    async fn await_ready(&self) -> Result<()> {
        let deadline = Instant::now() + READY_TIMEOUT;
        while self.check_state() == State::Running && !self.progress.lock().is_reading {
            ensure!(
                Instant::now() < deadline,
                "Canal had no binlog position after {READY_TIMEOUT:?}; its log ends:\n{}",
                self.jvm.process.log_tail(15)
            );
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn fetch_status(&self) -> Status {
        Status {
            state: self.check_state(),
            root_causes: self.causes.list(),
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        Some(self.jvm.process.usage())
    }

    fn get_version(&self) -> String {
        self.version.clone()
    }

    fn can_repair(&self) -> bool {
        false
    }

    /// Until it has saved a position, a restart skips to the end of the binlog.
    async fn checkpoint_after_snapshot(&self) -> Result<()> {
        let deadline = Instant::now() + CHECKPOINT_TIMEOUT;
        while self.check_state() == State::Running && Instant::now() < deadline {
            if self.progress.lock().saved_position.is_some() {
                break;
            }
            sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }

    fn reset_failure_count(&self) {
        self.progress.lock().reset_time = Timestamp::now();
    }
}
