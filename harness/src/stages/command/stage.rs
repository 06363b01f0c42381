//! Runs the commands of a driver file.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};

use super::file::{DriverFile, LoadedFile};
use super::template::{Context, Folders, PIPELINE_FILE, Script};
use super::tls;
use crate::input::BadInput;
use crate::model::{Binding, Node};
use crate::process::{Launch, Supervisor, Usage, subreaper};
use crate::stages::last_resort::LastResort;
use crate::stages::managed::{Causes, Managed};
use crate::stages::pipeline_file::{Document, PipelineFileStage};
use crate::stages::{PipelineStage, READY_TIMEOUT, STOP_TIMEOUT, State, Status, write_private};

const PREPARED_WITHIN: Duration = Duration::from_secs(1800);
const RETRY: Duration = Duration::from_millis(200);

pub(super) struct CommandStage {
    supervisor: Arc<Supervisor>,
    file: Arc<LoadedFile>,
    binding: Binding,
    document: Mutex<Document>,
    state_dir: PathBuf,
    prepared: OnceCell<()>,
    /// Each run of `start`, oldest first.
    lives: Mutex<Vec<Arc<Managed>>>,
    is_held: AtomicBool,
    causes: Causes,
    last_resort: LastResort,
}

impl CommandStage {
    pub fn new(
        supervisor: &Arc<Supervisor>,
        file: &Arc<LoadedFile>,
        binding: &Binding,
        document: &Document,
    ) -> Result<Self> {
        tls::check_tls_variables(file, binding)?;
        Ok(Self {
            supervisor: supervisor.clone(),
            file: file.clone(),
            binding: binding.clone(),
            document: Mutex::new(document.clone()),
            state_dir: supervisor.scratch("pipeline")?,
            prepared: OnceCell::new(),
            lives: Mutex::default(),
            is_held: AtomicBool::new(false),
            causes: Causes::default(),
            last_resort: LastResort::new(supervisor)?,
        })
    }

    fn context(&self) -> Result<Context, BadInput> {
        Context::new(
            &self.binding,
            self.file.role,
            &self.document.lock(),
            Folders {
                driver: &self.file.dir,
                state: &self.state_dir,
            },
        )
    }

    /// A command, with all its variables.
    fn script(&self, key: &str, template: &str) -> Result<Script> {
        let context = self.context()?;
        let mut script = context.script(key, template)?;
        script.variables.extend(
            self.binding
                .list_password_variables()
                .into_iter()
                .map(|(name, password)| (name.into(), password.into())),
        );
        for (name, template) in &self.file.spec.env {
            script.variables.push((name.clone(), context.text(name, &template.0)?));
        }
        Ok(script)
    }

    fn launch(&self, key: &str, template: &str) -> Result<Launch> {
        let Script { text, variables } = self.script(key, template)?;
        let name = if key == "start" {
            "pipeline".to_owned()
        } else {
            format!("pipeline-{key}")
        };
        let launch = Launch::new(name, "/bin/sh").args(["-ec", &text]).dir(&self.file.dir);
        Ok(variables
            .into_iter()
            .fold(launch, |launch, (name, value)| launch.env(name, value)))
    }

    fn stop_if_killed(&self) -> Result<()> {
        let Some(stop) = &self.file.spec.stop else {
            return Ok(());
        };
        let Script { text, variables } = self.script("stop", stop)?;
        let dir = self.file.dir.display().to_string();
        self.last_resort
            .arm(&variables, &format!("set -e\ncd {}\n{text}", shlex::try_quote(&dir)?))
    }

    /// Runs a command to its end. The inner error is the end of its output, if it failed.
    async fn attempt(&self, key: &str, template: &str, within: Duration) -> Result<Result<(), String>> {
        let process = self.supervisor.spawn(self.launch(key, template)?)?;
        let exit = timeout(within, process.wait())
            .await
            .with_context(|| format!("`{key}` did not end within {within:?}"))?;
        Ok(if exit.is_some_and(|exit| exit.success()) {
            Ok(())
        } else {
            Err(process.log_tail(10))
        })
    }

    async fn run(&self, key: &str, template: Option<&String>, within: Duration) -> Result<()> {
        let Some(template) = template else { return Ok(()) };
        match self.attempt(key, template, within).await? {
            Ok(()) => Ok(()),
            Err(output) => bail!("the driver file's `{key}` failed; its output ends:\n{output}"),
        }
    }

    /// The run of `start` that the harness has not ended.
    fn life(&self) -> Option<Arc<Managed>> {
        self.lives
            .lock()
            .last()
            .filter(|life| life.state() != State::Down)
            .cloned()
    }

    /// Takes it off the books, so that its end is no failure, and runs the command that ends it.
    async fn end(&self, key: &str, command: Option<&String>) -> Result<Option<Arc<Managed>>> {
        let Some(life) = self.life() else { return Ok(None) };
        self.state().await;
        if command.is_some() {
            self.resume().await?;
        }
        self.is_held.store(false, Ordering::Relaxed);
        life.expect_end();
        life.process.usage();
        self.run(key, command, 2 * STOP_TIMEOUT).await?;
        self.last_resort.disarm();
        Ok(Some(life))
    }

    async fn state(&self) -> State {
        let Some(life) = self.life() else { return State::Down };
        let cause = match (life.state(), &self.file.spec.alive) {
            (State::Halted, _) => life.cause(self.file.name(), last_error),
            (State::Finished, Some(_)) if self.is_held.load(Ordering::Relaxed) => return State::Running,
            (State::Finished, Some(alive)) => match self.attempt("alive", alive, STOP_TIMEOUT).await {
                Ok(Err(output)) if life.state() != State::Down => output
                    .lines()
                    .next_back()
                    .unwrap_or("`alive` failed without a word")
                    .to_owned(),
                _ => return State::Running,
            },
            (state, _) => return state,
        };
        self.causes.add(&cause);
        State::Halted
    }
}

/// The last line that reads like the cause of a failure, and is no stack frame.
fn last_error(log: &str) -> Option<String> {
    let tells = |line: &&str| {
        let lower = line.to_lowercase();
        !line.starts_with(char::is_whitespace)
            && ["error", "exception", "fatal", "panic"]
                .iter()
                .any(|word| lower.contains(word))
    };
    log.lines()
        .rev()
        .find(tells)
        .map(|line| line.trim_start_matches("Caused by: ").to_owned())
}

impl PipelineFileStage for CommandStage {
    fn redeploy(&self, document: &Document) -> Result<()> {
        *self.document.lock() = document.clone();
        Ok(())
    }
}

#[async_trait]
impl Node for CommandStage {
    async fn start(&self) -> Result<()> {
        if self.state().await == State::Running {
            return Ok(());
        }
        let spec = &self.file.spec;
        write_private(
            &self.state_dir.join(PIPELINE_FILE),
            &self.document.lock().to_runnable_yaml(),
        )?;
        for (name, template) in &spec.files {
            // Jinja drops a template's last line ending.
            let ending = if template.ends_with('\n') { "\n" } else { "" };
            write_private(
                &self.state_dir.join(name),
                &(self.context()?.text(name, template)? + ending),
            )?;
        }
        self.prepared
            .get_or_try_init(|| self.run("prepare", spec.prepare.as_ref(), PREPARED_WITHIN))
            .await?;
        let mut launch = self.launch("start", &spec.start)?;
        if spec.alive.is_none() {
            launch = launch.with_subreaper(self.supervisor.binary());
        }
        let life = Managed::new(self.supervisor.prepare(launch));
        self.stop_if_killed()?;
        life.start()?;
        self.lives.lock().push(Arc::new(life));
        Ok(())
    }

    async fn stop(&self) -> Result<()> {
        if let Some(life) = self.end("stop", self.file.spec.stop.as_ref()).await? {
            life.stop().await;
        }
        Ok(())
    }

    async fn kill(&self) -> Result<()> {
        if let Some(life) = self.end("kill", self.file.spec.kill.as_ref()).await? {
            life.kill().await;
        }
        Ok(())
    }

    async fn pause(&self) -> Result<()> {
        match (self.life(), self.file.spec.hold.as_ref()) {
            (Some(life), None) => life.pause(),
            (Some(_), hold) if !self.is_held.swap(true, Ordering::Relaxed) => {
                self.run("hold", hold, STOP_TIMEOUT).await?
            }
            _ => {}
        }
        Ok(())
    }

    async fn resume(&self) -> Result<()> {
        if let Some(life) = self.life() {
            life.resume();
        }
        if self.is_held.load(Ordering::Relaxed) {
            self.run("release", self.file.spec.release.as_ref(), STOP_TIMEOUT)
                .await?;
            self.is_held.store(false, Ordering::Relaxed);
        }
        Ok(())
    }
}

#[async_trait]
impl PipelineStage for CommandStage {
    async fn await_ready(&self) -> Result<()> {
        let spec = &self.file.spec;
        let ready = async {
            if let Some(life) = self.life().filter(|_| spec.alive.is_some()) {
                life.process.wait().await;
            }
            let Some(ready) = &spec.ready else { return Ok(()) };
            while self.state().await == State::Running && self.attempt("ready", ready, READY_TIMEOUT).await?.is_err() {
                sleep(RETRY).await;
            }
            Ok(())
        };
        timeout(READY_TIMEOUT, ready)
            .await
            .with_context(|| format!("{} was not ready after {READY_TIMEOUT:?}", spec.name))?
    }

    async fn shut_down(&self) -> Result<()> {
        if self.file.spec.stop.is_some() {
            self.stop().await
        } else {
            self.kill().await
        }
    }

    async fn fetch_status(&self) -> Status {
        Status {
            state: self.state().await,
            root_causes: self.causes.list(),
        }
    }

    fn measure_usage(&self) -> Option<Usage> {
        let lives: Vec<_> = self.lives.lock().iter().map(|life| life.process.usage()).collect();
        let peak_rss_bytes = lives.iter().map(|usage| usage.peak_rss_bytes).max().unwrap_or_default();
        let is_measurable = self.file.spec.alive.is_none() && subreaper::IS_SUPPORTED;
        is_measurable.then(|| Usage {
            peak_rss_bytes,
            ..lives.into_iter().sum()
        })
    }

    fn get_version(&self) -> String {
        let DriverFile { name, version, .. } = &self.file.spec;
        version
            .as_ref()
            .map_or_else(|| name.clone(), |version| format!("{name} {}", version.0))
    }
}
