//! Compiles the job's embedded source against the user's Flink, once, and submits the jar.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use include_dir::{Dir, include_dir};
use secrecy::{ExposeSecret, SecretString};
use xxhash_rust::xxh3::Xxh3;

use super::NAME;
use crate::env::kafka::{build_once, get_cache_path};
use crate::input::BadInput;
use crate::model::DORIS_PASSWORD_VARIABLE;
use crate::stages::flink::{ClientCommand, JobSubmitter, Submission, get_file_name};
use crate::stages::tool_home::HostJava;
use crate::stages::write_private;

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples/flink-stream/src/main/java/flinkstream");

pub(super) const PROPERTIES_FILE_NAME: &str = "job.properties";
const JAR_NAME: &str = "flink-stream.jar";
const MAIN_CLASS: &str = "flinkstream.KafkaToDorisJob";
const JAVA_RELEASE: u32 = 25;

#[derive(Clone)]
pub(super) struct JobJar {
    java: PathBuf,
    class_path: Vec<PathBuf>,
    /// In the cache. Its name depends on the source and on the versions that it is compiled against.
    directory: PathBuf,
}

impl JobJar {
    pub fn locate(class_path: Vec<PathBuf>) -> Result<Self, BadInput> {
        let java = HostJava::find(NAME)?;
        let release = java
            .version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok());
        if release.is_some_and(|release| release < JAVA_RELEASE) {
            return Err(BadInput(format!(
                "{NAME} needs JDK {JAVA_RELEASE}, but found Java {}; set JAVA_HOME",
                java.version
            )));
        }
        let mut hasher = Xxh3::new();
        SOURCES.files().for_each(|file| hasher.update(file.contents()));
        class_path
            .iter()
            .for_each(|jar| hasher.update(get_file_name(jar).as_bytes()));
        let directory = get_cache_path(&format!("{NAME}-{:016x}", hasher.digest())).map_err(BadInput::new)?;
        Ok(Self {
            java: java.program,
            class_path,
            directory,
        })
    }

    async fn compile(&self, directory: PathBuf) -> Result<()> {
        let options = [
            "-proc:none",
            "-nowarn",
            "--release",
            &JAVA_RELEASE.to_string(),
            "-d",
            "classes",
            "-cp",
        ]
        .map(OsString::from);
        let mut arguments = Vec::from(options);
        arguments.push(std::env::join_paths(&self.class_path)?);
        for file in SOURCES.files() {
            fs::write(directory.join(file.path()), file.contents())?;
            arguments.push(file.path().into());
        }
        self.run_tool("jdk.compiler/com.sun.tools.javac.Main", &arguments, &directory)
            .await?;

        let arguments = [
            "--create",
            "--file",
            JAR_NAME,
            "--main-class",
            MAIN_CLASS,
            "-C",
            "classes",
            ".",
        ];
        self.run_tool("jdk.jartool", &arguments.map(OsString::from), &directory)
            .await
    }

    /// `module` is one of the JDK's, followed by its main class unless it declares one.
    async fn run_tool(&self, module: &str, arguments: &[OsString], directory: &Path) -> Result<()> {
        let mut command = tokio::process::Command::new(&self.java);
        command.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "--module", module]);
        let output = command
            .args(arguments)
            .current_dir(directory)
            .kill_on_drop(true)
            .output()
            .await?;
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        let first_lines = Vec::from_iter(text.lines().take(10)).join("\n");
        ensure!(output.status.success(), "`{module}` failed: {first_lines}");
        Ok(())
    }
}

pub(super) struct Submitter {
    pub job_jar: JobJar,
    /// The text of the job's file, which names the password only as a variable.
    pub properties: String,
    pub doris_password: SecretString,
}

#[async_trait]
impl JobSubmitter for Submitter {
    async fn prepare_job(&self) -> Result<()> {
        let job_jar = &self.job_jar;
        let result = build_once(&job_jar.directory, |directory| job_jar.compile(directory)).await;
        result.with_context(|| {
            format!("cannot compile the job of {NAME}, which needs a full JDK {JAVA_RELEASE} and Doris connector 26")
        })
    }

    fn prepare_client(&self, submission: &Submission) -> Result<ClientCommand> {
        let path = submission.directory.join(PROPERTIES_FILE_NAME);
        write_private(&path, &self.properties)?;
        let jar = self.job_jar.directory.join(JAR_NAME);
        let password = self.doris_password.expose_secret().to_owned();
        Ok(ClientCommand {
            environment: vec![(DORIS_PASSWORD_VARIABLE.to_owned(), password)],
            ..ClientCommand::run_jar(submission, &jar, vec![path.into()])
        })
    }
}
