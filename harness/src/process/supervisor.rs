//! Starts a run's processes, and sees that none outlives it.

use std::fs::{self, DirBuilder};
use std::net::SocketAddr;
use std::os::unix::fs::DirBuilderExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;

use super::blocking::run_blocking;
use super::ports::{self, Reservation};
use super::{Entry, Launch, Ledger, Process};

/// Owns a run's scratch folder, ports and ledger. Dropping it removes all that the ledger lists; if the harness is
/// killed instead, a reaper process that waits on the ledger's lock does.
pub struct Supervisor {
    run_id: String,
    binary: PathBuf,
    scratch: PathBuf,
    logs: PathBuf,
    ledger: Arc<Ledger>,
    ports: Mutex<Vec<Reservation>>,
    reaper: Child,
}

impl Supervisor {
    /// `binary` is the `cdcbench` program. Logs go to `logs`, or to the scratch folder if there is none.
    pub fn new(binary: &Path, logs: Option<&Path>) -> Result<Arc<Self>> {
        run_blocking(|| Self::create(binary, logs))
    }

    fn create(binary: &Path, logs: Option<&Path>) -> Result<Arc<Self>> {
        if !Ledger::abandoned()?.is_empty() {
            tracing::warn!("an earlier run left processes, files or databases behind; `cdcbench clean` removes them");
        }
        let run_id = format!("{:010x}", rand::random::<u64>() >> 24);
        let ledger = Arc::new(Ledger::create(&run_id)?);
        let mut reaper = Command::new(binary);
        reaper.arg("reap").arg(ledger.path()).process_group(0);
        let reaper = reaper
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let reaper = reaper.with_context(|| format!("cannot start {}", binary.display()))?;

        let scratch = std::env::temp_dir().join(format!("cdcbench-{run_id}"));
        let logs = std::path::absolute(logs.unwrap_or(&scratch.join("logs")))?;
        let this = Self {
            run_id,
            binary: binary.to_owned(),
            scratch,
            logs,
            ledger,
            ports: Mutex::default(),
            reaper,
        };
        this.ledger.record(&Entry::Directory(this.scratch.clone()))?;
        // Servers that run as another user must be able to pass through it.
        DirBuilder::new()
            .create(&this.scratch)
            .with_context(|| format!("cannot create {}", this.scratch.display()))?;
        fs::set_permissions(&this.scratch, std::os::unix::fs::PermissionsExt::from_mode(0o711))?;
        fs::create_dir_all(&this.logs).with_context(|| format!("cannot create {}", this.logs.display()))?;
        // Logs are appended to, and an earlier run's last error must not be taken for this one's.
        for entry in fs::read_dir(&this.logs)? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "log") {
                fs::remove_file(path)?;
            }
        }
        Ok(Arc::new(this))
    }

    /// Ten hexadecimal digits that no other run shares.
    pub fn run_id(&self) -> &str {
        &self.run_id
    }

    /// The `cdcbench` program.
    pub fn binary(&self) -> &Path {
        &self.binary
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    /// Where logs go. It is kept with the results, so it must hold no secret.
    pub fn logs(&self) -> &Path {
        &self.logs
    }

    /// A private folder that goes when the run ends.
    pub fn scratch(&self, name: &str) -> Result<PathBuf> {
        let dir = self.scratch.join(name);
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&dir);
        created.with_context(|| format!("cannot create {}", dir.display()))?;
        Ok(dir)
    }

    /// A free loopback address that no other run will take while this one lives.
    pub fn free_address(&self) -> Result<SocketAddr> {
        let reservation = ports::reserve()?;
        let address = reservation.address;
        self.ports.lock().push(reservation);
        Ok(address)
    }

    /// A process that is not started yet.
    pub fn prepare(&self, launch: Launch) -> Process {
        let log = self.logs.join(format!("{}.log", launch.name));
        Process::new(launch, log, self.ledger.clone())
    }

    pub fn spawn(&self, launch: Launch) -> Result<Process> {
        let process = self.prepare(launch);
        process.start()?;
        Ok(process)
    }

    /// Runs a program to its end. Anything but success is an error that shows the end of its output.
    pub async fn run(&self, launch: Launch) -> Result<()> {
        let name = launch.name.clone();
        let process = self.spawn(launch)?;
        let exit = process.wait().await;
        ensure!(
            exit.is_some_and(|exit| exit.success()),
            "{name} failed; its log ends:\n{}",
            process.log_tail(15)
        );
        Ok(())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        run_blocking(|| {
            if let Err(error) = self.ledger.sweep() {
                tracing::warn!("{error:#}; `cdcbench clean` tries again");
            }
            let _ = self.reaper.kill();
            let _ = self.reaper.wait();
        });
    }
}
