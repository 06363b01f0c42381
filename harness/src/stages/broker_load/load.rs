//! A LOAD LABEL statement of the run, and the job that it starts.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use secrecy::ExposeSecret;
use tokio::time::{sleep, timeout};

use super::export::Export;
use crate::engine::{Engine, Session};
use crate::model::S3Bucket;
use crate::stages::adapter::format_text;
use crate::stages::doris_sql::{SqlProperties, format_properties};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(20);
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// A fault can leave a connection silent.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(60);

/// One job, which commits all its tables at once.
pub(super) struct BoundLoad {
    pub database: String,
    pub file_groups: Vec<BoundFileGroup>,
    pub properties: SqlProperties,
}

pub(super) struct BoundFileGroup {
    pub merge_type: &'static str,
    pub table: String,
    /// All that follows the table's name.
    pub clauses: String,
    pub export: Export,
}

#[derive(Clone)]
pub(super) struct LoadJob {
    pub database: String,
    pub label: String,
}

/// The properties of `WITH S3`.
pub(super) fn list_storage_properties(bucket: &S3Bucket) -> SqlProperties {
    let properties = [
        ("s3.endpoint", bucket.endpoint.origin().ascii_serialization()),
        ("s3.region", bucket.region.clone()),
        ("s3.access_key", bucket.access_key.expose_secret().to_owned()),
        ("s3.secret_key", bucket.secret_key.expose_secret().to_owned()),
        ("use_path_style", bucket.uses_path_style.to_string()),
    ];
    properties
        .into_iter()
        .map(|(key, value)| (key.to_owned(), value))
        .collect()
}

/// Where the files of one group of the load `label` are, after the bucket's key prefix.
pub(super) fn format_directory(label: &str, group_index: usize) -> String {
    format!("{label}/{group_index}")
}

impl BoundLoad {
    pub fn format_statement(&self, label: &str, bucket: &S3Bucket, storage_properties: &SqlProperties) -> String {
        let format_group = |(index, group): (usize, &BoundFileGroup)| {
            let pattern = group.export.format_pattern(&format_directory(label, index));
            format!(
                "  {} DATA INFILE ({})\n  INTO TABLE {} {}",
                group.merge_type,
                format_text(&bucket.format_uri(&pattern)),
                Engine::Mysql.quote(&group.table),
                group.clauses
            )
        };
        let groups = Vec::from_iter(self.file_groups.iter().enumerate().map(format_group));
        let mut statement = format!(
            "LOAD LABEL {}.{} (\n{}\n) WITH S3 {}",
            Engine::Mysql.quote(&self.database),
            Engine::Mysql.quote(label),
            groups.join(",\n"),
            format_properties(storage_properties)
        );
        if !self.properties.is_empty() {
            statement += &format!(" PROPERTIES {}", format_properties(&self.properties));
        }
        statement
    }
}

impl LoadJob {
    /// Submits `statement`, and waits until the job has finished. The error of a cancelled job is Doris's.
    pub async fn run_to_end(&self, session: &mut Session, statement: &str) -> Result<()> {
        let submission = timeout(STATEMENT_TIMEOUT, session.execute(statement)).await;
        let submission = submission.context("Doris did not answer LOAD LABEL")?;
        submission.context("LOAD LABEL failed in Doris")?;

        let query = self.format_command("SHOW");
        let start_time = Instant::now();
        loop {
            let rows = timeout(STATEMENT_TIMEOUT, session.query(&query)).await;
            let rows = rows.context("Doris did not answer SHOW LOAD")?;
            let rows = rows.context("SHOW LOAD failed in Doris")?;
            let row = rows.last().context("SHOW LOAD does not list the job")?;
            match row.get("State") {
                Some("FINISHED") => return Ok(()),
                Some("CANCELLED") => bail!("Doris cancelled the load: {}", row.get("ErrorMsg").unwrap_or_default()),
                _ => sleep((start_time.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await,
            }
        }
    }

    /// Succeeds too if the job has ended, or was never submitted.
    pub async fn cancel(&self, session: &mut Session) -> Result<()> {
        let result = timeout(STATEMENT_TIMEOUT, session.execute(&self.format_command("CANCEL"))).await;
        let has_ended = |message: &str| message.contains("does not exist") || message.contains("no uncompleted job");
        match result.context("Doris did not answer CANCEL LOAD")? {
            Err(error) if !has_ended(&error.to_string()) => Err(error).context("CANCEL LOAD failed in Doris"),
            _ => Ok(()),
        }
    }

    fn format_command(&self, verb: &str) -> String {
        let database = Engine::Mysql.quote(&self.database);
        format!("{verb} LOAD FROM {database} WHERE LABEL = {}", format_text(&self.label))
    }
}
