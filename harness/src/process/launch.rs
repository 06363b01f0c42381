//! How to start a program.

use std::ffi::OsString;
use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use cdcbench_pipeline_config::secret;

use super::{ServerUser, Signal};

/// A command line that can be started again and again. Secrets go in `env`, never in arguments.
#[derive(Clone)]
pub struct Launch {
    /// Names the process in messages, and its log file.
    pub(super) name: String,
    pub(super) program: PathBuf,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    dir: Option<PathBuf>,
    user: Option<ServerUser>,
    pub(super) stop_signal: Signal,
    pub(super) children_leave_group: bool,
    /// The first process is the harness's subreaper, and the program is its child.
    pub(super) has_subreaper: bool,
}

impl Launch {
    pub fn new(name: impl Into<String>, program: impl Into<PathBuf>) -> Self {
        Self {
            name: name.into(),
            program: program.into(),
            args: Vec::new(),
            env: Vec::new(),
            dir: None,
            user: None,
            stop_signal: Signal::SIGTERM,
            children_leave_group: false,
            has_subreaper: false,
        }
    }

    pub fn arg(mut self, arg: impl Into<OsString>) -> Self {
        self.args.push(arg.into());
        self
    }

    pub fn args<A: Into<OsString>>(mut self, args: impl IntoIterator<Item = A>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// A secret in `value` is masked in all output from now on.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        let name = name.into();
        let value = value.into();
        secret::register_setting(&name.to_string_lossy(), &value.to_string_lossy());
        self.env.push((name, value));
        self
    }

    pub fn dir(mut self, dir: impl AsRef<Path>) -> Self {
        self.dir = Some(dir.as_ref().to_owned());
        self
    }

    pub fn user(mut self, user: Option<ServerUser>) -> Self {
        self.user = user;
        self
    }

    /// The signal that asks it to end; SIGTERM unless set.
    pub fn stop_signal(mut self, signal: Signal) -> Self {
        self.stop_signal = signal;
        self
    }

    /// Its children start sessions of their own, as PostgreSQL's do, so a signal to its group misses them.
    pub fn children_leave_group(mut self) -> Self {
        self.children_leave_group = true;
        self
    }

    /// Keeps processes that go to the background in the tree, which then runs until the last of them has ended.
    /// `binary` is the `cdcbench` program.
    pub fn with_subreaper(mut self, binary: &Path) -> Self {
        let program = std::mem::replace(&mut self.program, binary.to_owned());
        self.args
            .splice(0..0, ["subreaper".into(), "--".into(), program.into()]);
        self.has_subreaper = true;
        self
    }

    pub(super) fn command(&self, output: PipeWriter) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(&self.args).envs(self.env.iter().cloned());
        // Its own group keeps Ctrl-C from reaching it before the harness has saved the run.
        command
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .process_group(0);
        if let Some(dir) = &self.dir {
            command.current_dir(dir);
        }
        if let Some(user) = self.user {
            command.uid(user.uid).gid(user.gid);
        }
        Ok(command)
    }
}
