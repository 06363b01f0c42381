//! SHOW ROUTINE LOAD.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::json;

use super::job::{Job, JobState};
use crate::error::{Outcome, require};
use crate::sql::{Privilege, TableName};
use crate::store::Store;
use crate::store::predicate::like;
use crate::store::query::{Command, Grid, Reply, Session};

const COLUMN_NAMES: &str = "Id Name CreateTime PauseTime EndTime DbName TableName IsMultiTable State DataSourceType \
    CurrentTaskNum JobProperties DataSourceProperties CustomProperties Statistic Progress Lag ReasonOfStateChanged \
    ErrorLogUrls OtherMsg User Comment ComputeGroup";

pub struct ShowJobs {
    pub includes_ended: bool,
    pub name: Option<TableName>,
    pub pattern: Option<String>,
}

impl Command for ShowJobs {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let database = session.database_or(self.name.as_ref().and_then(|name| name.database.as_deref()))?;
        let name = self.name.as_ref().map(|name| name.table.as_str());
        let pattern = Vec::from_iter(self.pattern.as_deref().unwrap_or("%").chars());
        let mut state = store.at_master()?;
        let database_id = state.catalog.database(database)?.id;
        let mut jobs = Vec::from_iter(state.routine_loads.values());
        jobs.retain(|job| job.database_id == database_id && (self.includes_ended || !job.status.state.is_final()));
        jobs.retain(|job| name.is_none_or(|name| name == job.name) && like(&job.name, &pattern));
        jobs.retain(|job| {
            state
                .accounts
                .has_privilege(&session.user, Privilege::Load, &job.get_scope())
        });
        if let Some(name) = name {
            require!(
                !jobs.is_empty(),
                "There is no job named {name} in db {database}. Include history? {}",
                self.includes_ended
            );
        }
        let mut grid = Grid::new(COLUMN_NAMES);
        jobs.iter().for_each(|job| push_job(&mut grid, job));
        Ok(Reply::Rows(grid))
    }
}

fn push_job(grid: &mut Grid, job: &Job) {
    let status = &job.status;
    let source = &job.definition.source;
    let pause_time = status.state.is_paused().then_some(&status.state_change_time);
    let end_time = status.state.is_final().then_some(&status.state_change_time);
    let mut job_properties = job.definition.list_format_properties();
    job_properties.insert("merge_type".into(), job.definition.clauses.merge_type.into());
    let partitions = Vec::from_iter(job.offsets.keys().map(i32::to_string)).join(",");
    let source_properties = json!({
        "topic": source.topic,
        "currentKafkaPartitions": partitions,
        "brokerList": source.brokers,
    });
    let reason = match &status.state {
        JobState::Paused(reason) | JobState::Cancelled(reason) => {
            format!(
                "ErrorReason{{code=errCode = {}, msg='{}'}}",
                reason.code as u32, reason.message
            )
        }
        _ => String::new(),
    };
    let error_log_urls = Vec::from_iter(status.error_log_urls.iter().cloned()).join(", ");
    #[rustfmt::skip]
    grid.push(&[
        &job.id, &job.name, &job.create_time, &pause_time, &end_time, &job.database, &job.table, &false,
        &status.state.get_name(), &"KAFKA", &status.task_count, &json!(job_properties).to_string(),
        &source_properties.to_string(), &json!(source.custom_properties).to_string(), &format_statistics(job),
        &format_progress(job), &format_lag(job), &reason, &error_log_urls, &status.other_message, &job.user,
        &job.comment, &"",
    ]);
}

/// It leaves out Doris's rates, since doris-sim imitates no speed.
fn format_statistics(job: &Job) -> String {
    let statistics = &job.status.statistics;
    let rows = statistics.rows;
    let summary = json!({
        "totalRows": rows.total,
        "loadedRows": rows.total - rows.errors - rows.unselected,
        "errorRows": rows.errors,
        "unselectedRows": rows.unselected,
        "receivedBytes": statistics.byte_count,
        "committedTaskNum": statistics.committed_task_count,
        "abortedTaskNum": statistics.aborted_task_count,
    });
    summary.to_string()
}

/// The last offset that was consumed in each partition.
fn format_progress(job: &Job) -> String {
    let format_entry = |(&partition, &next_offset): (&i32, &i64)| match next_offset {
        0 => (partition, "OFFSET_ZERO".to_owned()),
        _ => (partition, (next_offset - 1).to_string()),
    };
    json!(BTreeMap::from_iter(job.offsets.iter().map(format_entry))).to_string()
}

/// -1 for a partition whose end is not known yet.
fn format_lag(job: &Job) -> String {
    let compute_lag = |(&partition, &next_offset): (&i32, &i64)| {
        let end_offset = job.status.end_offsets.get(&partition);
        (partition, end_offset.map_or(-1, |end_offset| end_offset - next_offset))
    };
    json!(BTreeMap::from_iter(job.offsets.iter().map(compute_lag))).to_string()
}
