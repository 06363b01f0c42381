//! Runs a command as the parent of every process that it leaves in the background.
//!
//! Linux gives an orphan to its nearest subreaper, whatever its session or process group. So a daemon stays in the tree
//! that the harness measures, signals and kills.

use std::ffi::{OsStr, OsString};
use std::process::Command;

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::wait::{WaitStatus, wait};
use nix::unistd::Pid;

use super::{Signal, tree};

/// Whether this system has subreapers. Without one, a tree's usage may omit its background processes.
pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

/// Blocks until the last descendant has ended. Returns the command's exit code, or if that is 0, the code of the last
/// process that failed after it.
///
/// A command that fails takes its background processes with it, unless SIGTERM ended it: they are then stopping too.
pub fn supervise_command(program: &OsStr, arguments: &[OsString]) -> Result<i32> {
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_child_subreaper(true).context("cannot become a subreaper")?;
    let command = Command::new(program).args(arguments).spawn();
    let command_pid = command
        .with_context(|| format!("cannot start {}", program.display()))?
        .id();

    let mut command_code = None;
    let mut background_code = 0;
    while let Some((pid, code)) = wait_for_child()? {
        if pid.as_raw() as u32 == command_pid {
            command_code = Some(code);
        } else if command_code.is_some() && code != 0 {
            background_code = code;
        }
        let has_failed = command_code.is_some_and(|code| code != 0 && code != to_exit_code(Signal::SIGTERM));
        if has_failed {
            kill_descendants();
        }
    }
    Ok(command_code.filter(|&code| code != 0).unwrap_or(background_code))
}

/// The id and exit code of the next child to end. `None` if there is no child.
fn wait_for_child() -> Result<Option<(Pid, i32)>> {
    loop {
        match wait() {
            Ok(WaitStatus::Exited(pid, code)) => return Ok(Some((pid, code))),
            Ok(WaitStatus::Signaled(pid, signal, _)) => return Ok(Some((pid, to_exit_code(signal)))),
            Ok(_) | Err(Errno::EINTR) => {}
            Err(Errno::ECHILD) => return Ok(None),
            Err(error) => return Err(error).context("cannot wait for a child process"),
        }
    }
}

/// As a shell reports a process that a signal ended.
fn to_exit_code(signal: Signal) -> i32 {
    128 + signal as i32
}

fn kill_descendants() {
    for &pid in &tree::members(std::process::id())[1..] {
        tree::signal_one(pid, Signal::SIGKILL);
    }
}
