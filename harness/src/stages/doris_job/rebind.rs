//! A user's jobs, with the run's source and names.

use cdcbench_checker::TableName;
use cdcbench_reports::history::{Override, OverrideKind};

use super::INTERVAL_KEY;
use super::default_jobs::TABLE_PROPERTY_PREFIX;
use super::file::{FileJob, JobFile, JobForm, is_job_creation};
use super::job::{Deployment, Job, list_schema_properties};
use crate::input::BadInput;
use crate::stages::adapter::{BindRequest, DeclaredRoute, FileMapping, TargetTable, format_name};
use crate::stages::doris_setting::select_portable;
use crate::stages::doris_sql::{SqlProperties, rebind_table_properties};
use crate::stages::jdbc_source::{CONNECTION_KEYS, find_source_table, rebind_connection};
use crate::stages::overrides::{BINDING_REASON, build_override};

/// Besides those that start with `table.`, the source's properties that name no server, file or replication slot.
const PORTABLE_SOURCE_KEYS: [&str; 9] = [
    "exclude_tables",
    "include_delete_sign",
    "include_tables",
    "offset",
    "snapshot_parallelism",
    "snapshot_split_key",
    "snapshot_split_size",
    "table",
    "type",
];
const SCHEMA_KEYS: [&str; 2] = ["database", "schema"];
const PORTABLE_JOB_KEYS: [&str; 5] = [
    INTERVAL_KEY,
    "session.enable_insert_strict",
    "session.insert_max_filter_ratio",
    "session.insert_timeout",
    "session.time_zone",
];

/// Fails if a run cannot rebind the file.
pub(super) fn check_runnable(file: JobFile) -> Result<JobFile, BadInput> {
    for job in &file.jobs {
        if job.find_engine().is_none() || job.find_engine() != file.jobs[0].find_engine() {
            return Err(job
                .statement
                .describe_problem("the jobs must all read MYSQL, or all read POSTGRES"));
        }
        if job
            .get_source_property("offset")
            .contains(|c: char| !c.is_ascii_alphabetic())
        {
            let problem = "`offset` is a position in the file's own log; write `initial`";
            return Err(job.statement.describe_problem(problem));
        }
        if let JobForm::Insert { insert, tail_start, .. } = &job.form {
            insert.check_single_relation(*tail_start)?;
        }
    }
    Ok(file)
}

pub(super) fn describe_mapping(file: &JobFile) -> FileMapping {
    let mut routes = Vec::new();
    for job in &file.jobs {
        let tables = job.list_tables();
        let changes_rows = match &job.form {
            JobForm::Database { .. } => job
                .source_properties
                .keys()
                .any(|key| key.ends_with(".exclude_columns")),
            JobForm::Insert { insert, .. } => !insert.copies_rows_unchanged(),
        };
        if tables.is_empty() || changes_rows {
            let line = job.statement.sql.line;
            let gap = if changes_rows {
                "filters or changes rows"
            } else {
                "has no `include_tables`"
            };
            let reason = format!("the job on line {line} of the file {gap}");
            return FileMapping::Undeclared { reason };
        }
        let declare_route = |(source, target): (TableName, TableName)| DeclaredRoute::from_table(&source, target);
        routes.extend(tables.into_iter().map(declare_route));
    }
    FileMapping::Declared(routes)
}

/// Also returns the tables that neither the file nor its jobs create.
pub(super) fn rebind_file(
    file: &JobFile,
    request: &BindRequest,
    overrides: &mut Vec<Override>,
) -> Result<(Deployment, Vec<TargetTable>), BadInput> {
    let mut deployment = Deployment::new(request.binding);
    for table in &file.script.tables {
        deployment.table_statements.extend(table.rebind(request, overrides)?);
    }
    for statement in file
        .script
        .statements
        .iter()
        .filter(|statement| !is_job_creation(statement))
    {
        let key = format!("the statement on line {}", statement.sql.line);
        let reason = "it creates no table and no streaming job";
        overrides.push(build_override(&key, [None, None], OverrideKind::Behavior, reason));
    }

    let mut tables_to_create = Vec::new();
    for job in &file.jobs {
        let table_to_create = match &job.form {
            JobForm::Insert { insert, .. } if file.script.find_table(&insert.target).is_none() => {
                request.find_table(&request.rebind_target_name(&insert.target))
            }
            _ => None,
        };
        deployment
            .jobs
            .push(rebind_job(job, table_to_create, request, overrides)?);
        tables_to_create.extend(table_to_create.cloned());
    }
    Ok((deployment, tables_to_create))
}

fn rebind_job(
    job: &FileJob,
    table_to_create: Option<&TargetTable>,
    request: &BindRequest,
    overrides: &mut Vec<Override>,
) -> Result<Job, BadInput> {
    let properties = select_portable(&job.properties, |key| PORTABLE_JOB_KEYS.contains(&key), &[], overrides);
    let source_properties = rebind_source(job, request, overrides)?;
    match &job.form {
        JobForm::Database {
            name,
            properties: target_properties,
        } => {
            let database = format!("{}{name}", request.binding.namespace.prefix);
            let target_properties = rebind_target(name, target_properties, request, overrides);
            Ok(Job {
                properties,
                source_properties,
                ..Job::for_database(request.binding.source.engine, database, &target_properties)
            })
        }
        JobForm::Insert {
            insert,
            head_range,
            tail_start,
        } => {
            insert.check_columns(request, &insert.target)?;
            let sql = &job.statement.sql;
            let target = request.rebind_target_name(&insert.target);
            let mut replacements = vec![
                (0..head_range.start, String::new()),
                (insert.target_range.clone(), format_name(&target)),
                (head_range.end..sql.tokens.len(), String::new()),
            ];
            if let Some(table) = table_to_create {
                replacements.extend(insert.bind_columns(table)?);
            }
            let head = sql.replace_ranges(replacements);
            let tail = sql.replace_ranges(vec![(0..*tail_start, String::new())]);
            Ok(Job {
                database: target.schema,
                properties,
                source_properties,
                head: head.trim().to_owned(),
                tail: tail.trim().to_owned(),
            })
        }
    }
}

fn rebind_source(
    job: &FileJob,
    request: &BindRequest,
    overrides: &mut Vec<Override>,
) -> Result<SqlProperties, BadInput> {
    let binding = request.binding;
    let file_properties = &job.source_properties;
    let mut properties = rebind_connection(binding, file_properties, overrides)?;
    for (key, value) in list_schema_properties(binding, &find_schema(job, request)?) {
        let values = [file_properties.get(&key).cloned(), Some(value.clone())];
        if values[0] != values[1] {
            overrides.push(build_override(&key, values, OverrideKind::Binding, BINDING_REASON));
        }
        properties.insert(key, value);
    }
    let is_portable = |key: &str| PORTABLE_SOURCE_KEYS.contains(&key) || key.starts_with("table.");
    let replaced_keys = [&CONNECTION_KEYS[..], &SCHEMA_KEYS[..]].concat();
    properties.extend(select_portable(file_properties, is_portable, &replaced_keys, overrides));
    Ok(properties)
}

/// The run's database or schema that the job reads.
fn find_schema(job: &FileJob, request: &BindRequest) -> Result<String, BadInput> {
    let mut tables = job.list_tables();
    if let JobForm::Database { name: database, .. } = &job.form {
        // A job that names no table takes those that the scenario routes to its database.
        let pair_with_source = |table: &TargetTable| {
            let source = TableName::new(job.get_schema(), &table.sources[0].name.name);
            (source, TableName::new(database, &table.name.name))
        };
        tables.extend(request.tables.iter().map(pair_with_source));
    }
    let mut sources = tables
        .iter()
        .map(|(source, target)| find_source_table(request, source, target));
    match sources.find_map(Result::ok) {
        Some(source) => Ok(source.schema),
        None if request.is_preview() => Ok(job.get_schema().to_owned()),
        None => Err(job
            .statement
            .describe_problem("the scenario has none of the tables that this job reads")),
    }
}

fn rebind_target(
    database: &str,
    properties: &SqlProperties,
    request: &BindRequest,
    overrides: &mut Vec<Override>,
) -> SqlProperties {
    let remove_prefix =
        |(key, value): (&String, &String)| Some((key.strip_prefix(TABLE_PROPERTY_PREFIX)?.to_owned(), value.clone()));
    let table_properties = properties.iter().filter_map(remove_prefix).collect();
    let replica_count = request.binding.doris.replicas;
    let table_properties = rebind_table_properties(database, &table_properties, replica_count, overrides);

    let mut other_properties = properties.clone();
    other_properties.retain(|key, _| !key.starts_with(TABLE_PROPERTY_PREFIX));
    let mut rebound = select_portable(&other_properties, |key| key.starts_with("load."), &[], overrides);
    for (key, value) in table_properties {
        rebound.insert(format!("{TABLE_PROPERTY_PREFIX}{key}"), value);
    }
    rebound
}
