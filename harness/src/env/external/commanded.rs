//! Nodes that are acted on through the environment file's commands.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::file::Commands;
use crate::env::ServerNode;
use crate::model::Node;
use crate::process::{Entry, Launch, Supervisor, Usage};

type Variables = [(&'static str, String)];

/// Runs the file's commands. Values reach them as variables, so that they stay text.
#[derive(Clone)]
pub struct Shell {
    supervisor: Arc<Supervisor>,
    folder: PathBuf,
}

impl Shell {
    pub fn new(supervisor: &Arc<Supervisor>, folder: &Path) -> Self {
        Self {
            supervisor: supervisor.clone(),
            folder: folder.to_owned(),
        }
    }

    fn words(&self, command: &str, variables: &Variables) -> Vec<String> {
        let variables = variables.iter().map(|(name, value)| format!("{name}={value}"));
        let shell = [
            "sh",
            "-ec",
            &format!("cd \"$1\"\n{command}"),
            "sh",
            &self.folder.to_string_lossy(),
        ]
        .map(str::to_owned);
        ["env".to_owned()].into_iter().chain(variables).chain(shell).collect()
    }

    pub async fn run(&self, command: &str, variables: &Variables) -> Result<()> {
        let words = self.words(command, variables);
        self.supervisor
            .run(Launch::new("environment-command", &words[0]).args(&words[1..]))
            .await
    }

    /// Runs it when the run ends, however it ends.
    pub fn at_the_end(&self, command: &str, variables: &Variables) -> Result<()> {
        self.supervisor
            .ledger()
            .record(&Entry::Cleanup(self.words(command, variables)))
    }
}

pub struct Commanded {
    shell: Shell,
    commands: Commands,
    variables: [(&'static str, String); 3],
}

impl Commanded {
    pub fn new(shell: &Shell, commands: &Commands, index: usize, host: &str) -> Self {
        let variables = [
            ("INDEX", index.to_string()),
            ("NUMBER", (index + 1).to_string()),
            ("HOST", host.to_owned()),
        ];
        Self {
            shell: shell.clone(),
            commands: commands.clone(),
            variables,
        }
    }

    async fn run(&self, command: Option<&String>, undo: Option<&String>) -> Result<()> {
        let command = command.context("the environment file has no command for this")?;
        undo.map_or(Ok(()), |undo| self.shell.at_the_end(undo, &self.variables))?;
        self.shell.run(command, &self.variables).await
    }
}

#[async_trait]
impl Node for Commanded {
    async fn kill(&self) -> Result<()> {
        self.run(self.commands.kill.as_ref(), self.commands.start.as_ref())
            .await
    }

    async fn stop(&self) -> Result<()> {
        self.run(
            self.commands.stop.as_ref().or(self.commands.kill.as_ref()),
            self.commands.start.as_ref(),
        )
        .await
    }

    async fn start(&self) -> Result<()> {
        self.run(self.commands.start.as_ref(), None).await
    }

    async fn pause(&self) -> Result<()> {
        self.run(self.commands.pause.as_ref(), self.commands.resume.as_ref())
            .await
    }

    async fn resume(&self) -> Result<()> {
        self.run(self.commands.resume.as_ref(), None).await
    }
}

#[async_trait]
impl ServerNode for Commanded {
    async fn read_exit_log(&self) -> Option<String> {
        None
    }

    async fn usage(&self) -> Option<Usage> {
        None
    }
}
