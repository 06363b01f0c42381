//! The record of all that a run created, from which it is removed again, also after the harness was killed.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Signal, tree};

const COMMAND_WITHIN: Duration = Duration::from_secs(300);

/// One thing to remove.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Process {
        pid: u32,
        started: u64,
        stop_signal: i32,
    },
    Directory(PathBuf),
    /// A program and its arguments that undo something. It may be run when there is nothing left to undo.
    Command(Vec<String>),
    /// The same, but it must succeed, or the ledger is kept for `cdcbench clean`.
    Cleanup(Vec<String>),
}

/// A file of entries, one JSON line each, locked for as long as its run lives.
pub struct Ledger {
    path: PathBuf,
    file: File,
}

impl Ledger {
    fn folder() -> Result<PathBuf> {
        let state = std::env::var_os("XDG_STATE_HOME").map(PathBuf::from);
        let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state")));
        Ok(state
            .context("set HOME or XDG_STATE_HOME: runs keep a list of what they create there")?
            .join("cdcbench"))
    }

    pub(super) fn create(run_id: &str) -> Result<Self> {
        let folder = Self::folder()?;
        let path = folder.join(format!("{run_id}.jsonl"));
        let create = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let file = File::options().create_new(true).append(true).open(&path)?;
            file.lock().map(|()| file)
        };
        let file = create().with_context(|| format!("cannot create {}", path.display()))?;
        Ok(Self { path, file })
    }

    /// Waits for the ledger's run to end. `None` if the run removed everything itself.
    pub fn inherit(path: &Path) -> Result<Option<Self>> {
        let file = match File::options().append(true).open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        file.lock()?;
        Ok(path.exists().then(|| Self {
            path: path.to_owned(),
            file,
        }))
    }

    /// The ledgers of runs that were killed together with their reapers.
    pub fn abandoned() -> Result<Vec<Self>> {
        let Ok(entries) = fs::read_dir(Self::folder()?) else {
            return Ok(Vec::new());
        };
        let unlocked = |path: PathBuf| {
            let file = File::options().append(true).open(&path).ok()?;
            // A new ledger is empty until it is locked.
            (file.metadata().ok()?.len() > 0 && file.try_lock().is_ok() && path.exists()).then_some(Self { path, file })
        };
        Ok(entries.flatten().filter_map(|entry| unlocked(entry.path())).collect())
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn record(&self, entry: &Entry) -> Result<()> {
        let line = serde_json::to_string(entry)? + "\n";
        (&self.file)
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Removes everything recorded, newest first, and then the ledger itself. One failure does not hold up the rest.
    pub fn sweep(&self) -> Result<()> {
        let text = fs::read_to_string(&self.path)?;
        let mut done = HashSet::new();
        // A line cut short by a kill names nothing that exists yet.
        let entries = text
            .lines()
            .rev()
            .filter(|line| done.insert(*line))
            .filter_map(|line| serde_json::from_str(line).ok());
        let outcomes: Vec<_> = entries.map(remove).collect();
        outcomes.into_iter().collect::<Result<()>>()?;
        Ok(fs::remove_file(&self.path)?)
    }
}

fn remove(entry: Entry) -> Result<()> {
    match entry {
        Entry::Process {
            pid,
            started,
            stop_signal,
        } => end(pid, started, stop_signal),
        Entry::Directory(dir) if dir.exists() => {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot remove {}", dir.display()))?;
        }
        Entry::Directory(_) => {}
        Entry::Command(words) => drop(execute(&words, Stdio::null())),
        Entry::Cleanup(words) => execute(&words, Stdio::inherit())?,
    }
    Ok(())
}

fn execute(words: &[String], errors: Stdio) -> Result<()> {
    let (program, arguments) = words.split_first().context("an empty command")?;
    let mut command = Command::new(program);
    command
        .args(arguments)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors)
        .process_group(0);
    let (mut child, began) = (
        command.spawn().with_context(|| format!("cannot run {program}"))?,
        Instant::now(),
    );
    while child.try_wait()?.is_none() {
        if began.elapsed() > COMMAND_WITHIN {
            child.kill()?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    ensure!(child.wait()?.success(), "a clean-up command failed");
    Ok(())
}

fn end(pid: u32, started: u64, stop_signal: i32) {
    let alive = || tree::start_time(pid) == Some(started);
    if alive() {
        tree::signal_all(pid, Signal::SIGCONT);
        tree::signal_group(pid, Signal::try_from(stop_signal).unwrap_or(Signal::SIGTERM));
        tree::await_end(alive);
    }
    if alive() {
        tree::kill_all(pid);
        tree::await_end(alive);
    }
}
