//! One supervised program, through its kills and restarts.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;

use super::blocking::run_blocking;
use super::log_pipe::LogPipe;
use super::usage::{Usage, UsageMeter};
use super::{Entry, Launch, Ledger, Signal, tree};

const POLL: Duration = Duration::from_millis(5);
const LOG_TAIL_BYTES: u64 = 64 << 10;

/// A program and its descendants. Dropping it kills them.
pub struct Process {
    launch: Launch,
    log: PathBuf,
    ledger: Arc<Ledger>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    child: Option<Child>,
    exit: Option<ExitStatus>,
    /// The output of the latest start.
    log_pipe: Option<Arc<LogPipe>>,
    meter: UsageMeter,
}

impl State {
    /// The id while it runs. Until it is reaped here, no other process can take that id.
    fn live_pid(&mut self) -> Option<u32> {
        let child = self.child.as_mut()?;
        self.meter.measure_if_ended(child.id());
        let Ok(Some(exit)) = child.try_wait() else {
            return Some(child.id());
        };
        self.child = None;
        self.exit = Some(exit);
        self.drain_output();
        None
    }

    fn drain_output(&self) {
        if let Some(log_pipe) = &self.log_pipe {
            log_pipe.drain();
        }
    }

    fn usage(&mut self) -> Usage {
        self.meter.measure(self.child.as_ref().map(Child::id))
    }
}

impl Process {
    pub(super) fn new(launch: Launch, log: PathBuf, ledger: Arc<Ledger>) -> Self {
        let state = State {
            meter: UsageMeter::new(launch.has_subreaper),
            ..State::default()
        };
        Self {
            launch,
            log,
            ledger,
            state: Mutex::new(state),
        }
    }

    /// Starts it, unless it is running. Output is appended to its log, with secrets masked.
    pub fn start(&self) -> Result<()> {
        let mut state = self.state.lock();
        if state.live_pid().is_some() {
            return Ok(());
        }
        let (log_pipe, output) =
            LogPipe::open(&self.log).with_context(|| format!("cannot write {}", self.log.display()))?;
        state.log_pipe = Some(log_pipe);
        let child = self.launch.command(output).and_then(|mut command| command.spawn());
        let child =
            child.with_context(|| format!("cannot start {} ({})", self.launch.name, self.launch.program.display()))?;
        let pid = child.id();
        (state.child, state.exit) = (Some(child), None);
        match tree::start_time(pid) {
            Some(started) => self.ledger.record(&Entry::Process {
                pid,
                started,
                stop_signal: self.launch.stop_signal as i32,
            }),
            None => Ok(()),
        }
    }

    pub fn is_running(&self) -> bool {
        self.state.lock().live_pid().is_some()
    }

    /// How it ended, if it has ended since it was last started.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        let mut state = self.state.lock();
        state.live_pid();
        state.exit
    }

    pub async fn wait(&self) -> Option<ExitStatus> {
        while self.is_running() {
            tokio::time::sleep(POLL).await;
        }
        self.exit_status()
    }

    /// SIGKILL to the whole tree. On return all of it has gone, and its ports and locks are free.
    pub async fn kill(&self) {
        let members = self.begin_kill();
        self.wait().await;
        while members.iter().any(|&pid| tree::is_alive(pid)) {
            tokio::time::sleep(POLL).await;
        }
    }

    fn begin_kill(&self) -> Vec<u32> {
        let mut state = self.state.lock();
        state.usage();
        state.live_pid().map(tree::kill_all).unwrap_or_default()
    }

    /// Asks it to end, and kills it if it has not within `grace`.
    pub async fn stop(&self, grace: Duration) {
        self.resume();
        self.usage();
        if let Some(pid) = self.state.lock().live_pid() {
            if self.launch.children_leave_group {
                tree::signal_one(pid, self.launch.stop_signal);
            } else {
                self.signal_tree(pid, self.launch.stop_signal);
            }
        }
        if tokio::time::timeout(grace, self.wait()).await.is_err() {
            self.kill().await;
        }
    }

    pub fn pause(&self) {
        self.signal(Signal::SIGSTOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::SIGCONT);
    }

    fn signal(&self, signal: Signal) {
        if let Some(pid) = self.state.lock().live_pid() {
            self.signal_tree(pid, signal);
        }
    }

    fn signal_tree(&self, root: u32, signal: Signal) {
        if self.launch.children_leave_group || self.launch.has_subreaper {
            tree::signal_all(root, signal);
        } else {
            tree::signal_group(root, signal);
        }
    }

    /// Takes a fresh reading.
    pub fn usage(&self) -> Usage {
        self.state.lock().usage()
    }

    /// Polls `attempt` until it succeeds. If the process ends or `within` passes first, the error shows its log.
    pub async fn await_ready<T, F>(&self, within: Duration, mut attempt: impl FnMut() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let deadline = tokio::time::Instant::now() + within;
        let name = &self.launch.name;
        let mut last = anyhow::anyhow!("no answer");
        while let Ok(outcome) = tokio::time::timeout_at(deadline, attempt()).await {
            match outcome {
                Ok(ready) => return Ok(ready),
                Err(error) => last = error,
            }
            ensure!(
                self.is_running(),
                "{name} ended while starting; its log ends:\n{}",
                self.log_tail(15)
            );
            if tokio::time::Instant::now() >= deadline {
                break;
            }
            tokio::time::sleep(4 * POLL).await;
        }
        bail!(
            "{name} was not ready after {within:?} ({last:#}); its log ends:\n{}",
            self.log_tail(15)
        )
    }

    /// The last lines of its output; empty if the log cannot be read.
    pub fn log_tail(&self, lines: usize) -> String {
        self.state.lock().drain_output();
        let mut bytes = Vec::new();
        let _ = File::open(&self.log).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(LOG_TAIL_BYTES)))?;
            file.read_to_end(&mut bytes)
        });
        let text = String::from_utf8_lossy(&bytes);
        let all: Vec<_> = text.lines().collect();
        all[all.len().saturating_sub(lines)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        run_blocking(|| {
            // PostgreSQL gives back its shared memory segment only if it is let go by itself.
            if let Some(pid) = self
                .state
                .lock()
                .live_pid()
                .filter(|_| self.launch.children_leave_group)
            {
                tree::signal_all(pid, Signal::SIGCONT);
                tree::signal_one(pid, Signal::SIGQUIT);
                tree::await_end(|| tree::is_alive(pid));
            }
            self.begin_kill();
            if let Some(mut child) = self.state.lock().child.take() {
                let _ = child.wait();
            }
            self.state.lock().drain_output();
        });
    }
}
