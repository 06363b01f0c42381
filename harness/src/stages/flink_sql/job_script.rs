//! The script that a run submits, and Flink's SQL client, which submits it.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::Result;
use cdcbench_pipeline_config::secret::{self, redact_setting};

use super::table::CONNECTOR_KEY;
use crate::model::Binding;
use crate::stages::adapter::Settings;
use crate::stages::flink::{ClientCommand, JobSubmitter, Submission, find_fatal_exception};
use crate::stages::write_private;

pub(super) const FILE_NAME: &str = "pipeline.sql";

/// It names no server but the run's own. A password is a `${NAME}` reference.
#[derive(Clone, Default)]
pub(super) struct JobScript {
    pub session_options: Settings,
    pub statements: Vec<JobStatement>,
    /// They form one statement set, and so one job.
    pub inserts: Vec<String>,
}

#[derive(Clone)]
pub(super) enum JobStatement {
    Table {
        /// The statement up to `WITH`.
        head: String,
        connector: &'static str,
        options: Settings,
    },
    Text(String),
}

/// A string literal of Flink.
pub(super) fn quote_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(super) fn quote_name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl JobScript {
    /// With secrets masked.
    pub fn format_masked(&self) -> String {
        self.format_text(&redact_setting)
    }

    /// `resolve_value` takes the key and the value of each option, and returns the value to write.
    fn format_text(&self, resolve_value: &dyn Fn(&str, &str) -> String) -> String {
        let format_option = |(key, value): (&String, &String)| {
            format!("{} = {}", quote_text(key), quote_text(&resolve_value(key, value)))
        };
        let format_statement = |statement: &JobStatement| match statement {
            JobStatement::Text(text) => text.clone(),
            JobStatement::Table {
                head,
                connector,
                options,
            } => {
                let mut lines = vec![format!("'{CONNECTOR_KEY}' = '{connector}'")];
                lines.extend(options.iter().map(format_option));
                format!("{} WITH (\n  {}\n)", head.trim_end(), lines.join(",\n  "))
            }
        };
        let mut text = String::new();
        for option in &self.session_options {
            text += &format!("SET {};\n", format_option(option));
        }
        for statement in &self.statements {
            text += &format!("\n{};\n", format_statement(statement));
        }
        text + &format!("\nBEGIN STATEMENT SET;\n{};\nEND;\n", self.inserts.join(";\n"))
    }
}

pub(super) struct SqlSubmitter {
    pub script: JobScript,
    pub binding: Binding,
    /// The SQL client's own jars.
    pub class_path: Vec<PathBuf>,
}

impl SqlSubmitter {
    fn resolve_password(&self, key: &str, value: &str) -> String {
        let mut passwords = self.binding.passwords().into_iter();
        match passwords.find(|(variable, _)| key == "password" && value == format!("${{{variable}}}")) {
            Some((_, password)) => {
                // The client echoes each statement into its log.
                secret::register(&password.replace('\'', "''"));
                password.to_owned()
            }
            None => value.to_owned(),
        }
    }
}

impl JobSubmitter for SqlSubmitter {
    fn prepare_client(&self, submission: &Submission) -> Result<ClientCommand> {
        let mut script = self.script.clone();
        script.session_options.extend(submission.options.clone());
        if let Some(path) = submission.restore_path {
            let key = "execution.state-recovery.path".to_owned();
            script.session_options.insert(key, path.to_owned());
        }
        let script_path = submission.directory.join(FILE_NAME);
        let text = script.format_text(&|key, value| self.resolve_password(key, value));
        write_private(&script_path, &text)?;

        let arguments: [OsString; 6] = [
            "embedded".into(),
            "-Dsql-gateway.endpoint.rest.bind-address=127.0.0.1".into(),
            // The default is a file in the user's home directory, which would get the passwords.
            "--history".into(),
            submission.directory.join("sql-history").into(),
            "--file".into(),
            script_path.into(),
        ];
        Ok(ClientCommand {
            class_path: self.class_path.clone(),
            main_class: "org.apache.flink.table.client.SqlClient",
            arguments: arguments.into(),
            environment: Vec::new(),
            find_failure: |log| find_statement_error(log).or_else(|| find_fatal_exception(log)),
        })
    }
}

/// The client prints the reason below a marker, up to an empty line.
pub(super) fn find_statement_error(log: &str) -> Option<String> {
    let (_, rest) = log.rsplit_once("Could not execute SQL statement. Reason:")?;
    let lines = rest.lines().skip(1).take_while(|line| !line.trim().is_empty());
    let reason = Vec::from_iter(lines).join(" ");
    Some(reason.replace("\u{1b}[0m", "").replace("\u{1b}[m", ""))
}
