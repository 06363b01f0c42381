//! What a tool supplies so that its job can be submitted.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;

use super::{FlinkSettings, find_fatal_exception};
use crate::stages::tool_home::Jar;

#[derive(Clone)]
pub struct Deployment {
    pub settings: FlinkSettings,
    pub submitter: Arc<dyn JobSubmitter>,
    /// Of the connectors in `FLINK_HOME/lib`, only these are loaded. A redeploy cannot change them.
    pub connectors: Vec<Jar>,
    /// Such as `Flink CDC 3.7.0`. The versions of Flink and Java are appended.
    pub tool_version: String,
    /// Why a job with these settings must stall while its state is RUNNING, if it must.
    pub stall_reason: Option<String>,
}

#[async_trait]
pub trait JobSubmitter: Send + Sync {
    /// Called before each start of the stage, for work such as building the job's jar.
    async fn prepare_job(&self) -> Result<()> {
        Ok(())
    }

    /// Writes the files of one submission, and returns the program that makes it.
    fn prepare_client(&self, submission: &Submission) -> Result<ClientCommand>;
}

pub struct Submission<'a> {
    /// Private to the run, and the client's working directory.
    pub directory: &'a Path,
    pub settings: &'a FlinkSettings,
    /// The savepoint or checkpoint from which the job must resume.
    pub restore_path: Option<&'a str>,
    /// Its `conf/` directory names the cluster. `FLINK_CONF_DIR` is set to that directory.
    pub flink_home: &'a Path,
    /// The Flink options that the client must set, such as the job's id.
    pub options: BTreeMap<String, String>,
}

impl Submission<'_> {
    /// As each of Flink's clients takes them.
    pub fn format_options(&self) -> impl Iterator<Item = OsString> {
        let options = self.options.iter();
        options.map(|(key, value)| format!("-D{key}={value}").into())
    }
}

/// A Java program that submits one job and exits.
pub struct ClientCommand {
    /// Follows Flink's own jars and the job's connectors.
    pub class_path: Vec<PathBuf>,
    pub main_class: &'static str,
    pub arguments: Vec<OsString>,
    /// Unlike the arguments, these may hold passwords.
    pub environment: Vec<(String, String)>,
    /// Takes the end of the client's output, and finds why it submitted no job.
    pub find_failure: fn(&str) -> Option<String>,
}

impl ClientCommand {
    /// `flink run` for a jar whose manifest names its main class.
    pub fn run_jar(submission: &Submission, jar: &Path, job_arguments: Vec<OsString>) -> Self {
        let mut arguments = Vec::from(["run", "--detached"].map(OsString::from));
        arguments.extend(submission.format_options());
        if let Some(path) = submission.restore_path {
            arguments.extend(["--fromSavepoint", path].map(OsString::from));
        }
        arguments.push(jar.into());
        arguments.extend(job_arguments);
        Self {
            class_path: Vec::new(),
            main_class: "org.apache.flink.client.cli.CliFrontend",
            arguments,
            environment: Vec::new(),
            find_failure: find_fatal_exception,
        }
    }
}
