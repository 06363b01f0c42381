//! Shared fixtures.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use cdcbench::engine::{Account, Doris, DorisTls, Engine, Frontend, Server};
use cdcbench::run::RunSpec;
use cdcbench::scenario::Scenario;
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_cdcbench");
/// A variable that keeps a short-lived JVM from spending CPU on its optimizing compiler.
pub const QUICK_JVM: (&str, &str) = ("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");

/// The program under test, or the one that `CDCBENCH_TEST_BINARY` names, such as an earlier release.
pub fn cdcbench() -> Command {
    Command::new(std::env::var_os("CDCBENCH_TEST_BINARY").unwrap_or(BINARY.into()))
}

/// A command that has ended.
pub struct Finished {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stdout, self.stderr);
        self
    }
}

pub fn finish(command: &mut Command) -> Finished {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

/// An empty working folder.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.path().join(name);
        std::fs::write(&path, text).unwrap();
        path
    }

    /// `cdcbench` with these arguments, to be run in the folder.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = cdcbench();
        command.args(arguments).current_dir(self.path());
        command
    }

    /// Runs the scenario with this text.
    pub fn run(&self, scenario: &str, arguments: &[&str]) -> Finished {
        self.write("scenario.yaml", scenario);
        self.finish_run(self.command(&["run", "scenario.yaml"]).args(arguments))
    }

    /// Repeats a run that is inconclusive only because a loaded machine kept the generator under its rate.
    pub fn finish_run(&self, command: &mut Command) -> Finished {
        const MAX_REPEATS: usize = 2;
        let mut finished = finish(command);
        for _ in 0..MAX_REPEATS {
            if finished.code != Some(3) || !self.has_missed_only_the_rate() {
                break;
            }
            finished = finish(command);
        }
        finished
    }

    fn has_missed_only_the_rate(&self) -> bool {
        if !self.path().join("cdcbench-results").exists() || !self.get_output_directory().join("result.json").exists() {
            return false;
        }
        let result = self.result();
        let runs = result["runs"].as_array().unwrap();
        let reasons = Vec::from_iter(runs.iter().flat_map(|run| run["reasons"].as_array().unwrap()));
        !reasons.is_empty() && reasons.iter().all(|reason| reason["rule"] == "rate")
    }

    /// The output directory of the last command that had no `--out`.
    pub fn get_output_directory(&self) -> PathBuf {
        let parent = self.path().join("cdcbench-results");
        let entries = std::fs::read_dir(&parent).unwrap().map(|entry| entry.unwrap().path());
        let result_files = entries
            .map(|path| path.join("result.json"))
            .filter(|path| path.exists());
        let newest = result_files.max_by_key(|path| path.metadata().unwrap().modified().unwrap());
        // Earlier releases write to the parent itself.
        newest.map_or(parent, |path| path.parent().unwrap().to_owned())
    }

    /// The `result.json` of the last run.
    pub fn result(&self) -> Value {
        serde_json::from_slice(&std::fs::read(self.get_output_directory().join("result.json")).unwrap()).unwrap()
    }
}

/// A quiet run of the scenario with this text, for `run::execute`.
pub fn spec(scenario: &str, engine: Engine) -> RunSpec {
    let scenario = Scenario::parse(scenario, Path::new("test.yaml"), &cdcbench::input::read_text).unwrap();
    RunSpec {
        quiet: true,
        ..RunSpec::new(scenario, engine, BINARY.into())
    }
}

/// A source server that `ci/setup` installs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    Mariadb,
    Mysql,
    /// The distribution's release.
    Postgres,
    Postgres13,
    Postgres18,
}

impl SourceKind {
    pub const ALL: [Self; 5] = [
        Self::Mariadb,
        Self::Mysql,
        Self::Postgres,
        Self::Postgres13,
        Self::Postgres18,
    ];

    pub fn engine(self) -> Engine {
        match self {
            Self::Mariadb => Engine::Mariadb,
            Self::Mysql => Engine::Mysql,
            Self::Postgres | Self::Postgres13 | Self::Postgres18 => Engine::Postgres,
        }
    }

    /// Adds `up` and its source to a command that runs `cdcbench`.
    fn add_up_arguments(self, command: &mut Command) -> &mut Command {
        let installation = match self {
            Self::Postgres13 => Some("postgres-13"),
            Self::Postgres18 => Some("postgres-18"),
            Self::Mariadb | Self::Mysql | Self::Postgres => None,
        };
        if let Some(name) = installation {
            let home =
                cdcbench::env::installed_home(name).unwrap_or_else(|| panic!("ci/setup --tests installs {name}"));
            command.env("CDCBENCH_POSTGRES_HOME", home);
        }
        command.args(["up", "--source", self.engine().name()])
    }
}

/// A running `cdcbench up`. Dropping it removes the servers.
pub struct Up {
    process: Child,
    /// The line that it printed.
    pub line: Value,
}

impl Up {
    /// `sources` as `--source` takes them.
    pub fn start(sources: &str) -> Self {
        Self::with(Command::new(BINARY).args(["up", "--source", sources]))
    }

    /// Servers for one test, which may change their global settings.
    pub fn start_private(kind: SourceKind) -> Self {
        Self::with(kind.add_up_arguments(&mut Command::new(BINARY)))
    }

    /// Servers that all tests of this process share.
    pub fn get_shared(kind: SourceKind) -> &'static Self {
        static SHARED: [OnceLock<Up>; SourceKind::ALL.len()] = [const { OnceLock::new() }; _];
        SHARED[kind as usize].get_or_init(|| Self::with(kind.add_up_arguments(&mut Self::build_supervised_command())))
    }

    /// Like `get_shared` for MariaDB, with a broker.
    pub fn get_shared_with_kafka() -> &'static Self {
        static SHARED: OnceLock<Up> = OnceLock::new();
        SHARED.get_or_init(|| {
            let mut command = Self::build_supervised_command();
            command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1");
            Self::with(SourceKind::Mariadb.add_up_arguments(&mut command).arg("--kafka"))
        })
    }

    /// A static is never dropped, so a shell ends `up` when this process exits and closes the shell's input.
    fn build_supervised_command() -> Command {
        const SUPERVISOR: &str = r#""$0" "$@" & exec >&-; read -r _; kill $!"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", SUPERVISOR, BINARY]).stdin(Stdio::piped());
        shell
    }

    pub fn with(command: &mut Command) -> Self {
        let mut process = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        Self {
            line: serde_json::from_str(&line).expect("`up` prints one JSON line"),
            process,
        }
    }

    /// Such as `mariadb` or `doris`.
    pub fn url(&self, name: &str) -> &str {
        self.line[name].as_str().unwrap()
    }

    fn parts(&self, name: &str) -> (cdcbench::engine::Address, Account) {
        let url = url::Url::parse(self.url(name)).unwrap();
        let account = Account {
            user: url.username().into(),
            password: url.password().unwrap_or_default().into(),
        };
        (
            format!("{}:{}", url.host_str().unwrap(), url.port().unwrap())
                .parse()
                .unwrap(),
            account,
        )
    }

    pub fn server(&self, engine: Engine) -> Server {
        let (address, account) = self.parts(engine.name());
        Server {
            engine,
            address,
            account,
            tls: None,
        }
    }

    pub fn doris(&self) -> Doris {
        let (query, account) = self.parts("doris");
        let http = self.url("doris_http").trim_start_matches("https://").parse().unwrap();
        Doris {
            frontends: vec![Frontend { query, http }],
            backends: Vec::new(),
            account,
            tls: DorisTls::default(),
        }
    }
}

impl Drop for Up {
    fn drop(&mut self) {
        signal(&self.process, nix::sys::signal::SIGTERM);
        let _ = self.process.wait();
    }
}

/// Fails unless Maven succeeds in `directory`.
pub fn run_maven(directory: &Path, arguments: &[&str]) {
    let installed_home = cdcbench::env::installed_home("java");
    let program = installed_home
        .as_ref()
        .map_or("mvn".into(), |home| home.join("bin/mvn"));
    let mut maven = Command::new(program);
    maven
        .args(["--batch-mode", "--quiet", "--strict-checksums"])
        .args(arguments)
        .envs([QUICK_JVM])
        .envs(installed_home.map(|home| ("JAVA_HOME", home)))
        .current_dir(directory);
    finish(&mut maven).exits(0);
}

pub fn signal(process: &Child, signal: nix::sys::signal::Signal) {
    let _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(process.id() as i32), signal);
}
