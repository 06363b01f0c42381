//! Makes the copy of a user's jobs that a run creates. It names no broker, topic or database but the run's own.

use std::collections::{BTreeMap, BTreeSet};

use cdcbench_checker::TableName;
use cdcbench_pipeline_config::secret::MASK;
use cdcbench_reports::history::{Override, OverrideKind};

use super::NAME;
use super::file::{CREATION_KEYWORDS, JobDefinition, JobFile};
use super::job::{Job, JobPlan};
use super::keys::{self, OFFSET_BEGINNING, OFFSETS_KEY, START_KEY, TIME_ZONE_KEY};
use crate::input::BadInput;
use crate::model::{KafkaLink, MessageFeature, MessageFormat};
use crate::stages::adapter::{BindRequest, DeclaredRoute, FileMapping};
use crate::stages::overrides::{BINDING_REASON, REQUESTED_REASON, build_override};

/// Rejects what Doris would reject, since the copy could lack the mistake and pass.
pub(super) fn check_runnable(file: JobFile) -> Result<JobFile, BadInput> {
    if file.jobs.is_empty() {
        return Err(BadInput::new("it has no CREATE ROUTINE LOAD statement"));
    }
    for job in &file.jobs {
        let subject = job.format_subject();
        if let Some(reason) = job.list_rejections().first() {
            return Err(BadInput(format!("{subject} is not valid: {reason}")));
        }
        if job.table.is_none() {
            return Err(BadInput(format!(
                "{subject} expects each message to start with its table's name, which no capture stage writes; give \
                 each table a job with ON"
            )));
        }
    }
    Ok(file)
}

pub(super) fn describe_mapping(file: &JobFile) -> FileMapping {
    let mut routes = Vec::new();
    for job in &file.jobs {
        let Some((source, target)) = job.find_source_table().zip(job.table.clone()) else {
            let (name, topic) = (&job.name, job.get_topic());
            return FileMapping::Undeclared {
                reason: format!("job `{name}` reads the topic `{topic}`, whose name does not end with DATABASE.TABLE"),
            };
        };
        let route = DeclaredRoute::from_table(&source, target);
        if !routes.contains(&route) {
            routes.push(route);
        }
    }
    FileMapping::Declared(routes)
}

pub(super) fn plan_jobs(file: &JobFile, request: &BindRequest, kafka: &KafkaLink) -> Result<JobPlan, BadInput> {
    let mut plan = JobPlan::default();
    // The file's topic that each pair of a source and a target stands for.
    let mut file_topics = BTreeMap::new();
    for definition in &file.jobs {
        check_messages(definition, kafka)?;
        check_time_zone(definition, &request.get_time_zone())?;
        if !request.requested.contains_key(START_KEY) {
            check_start(definition)?;
        }
        let Some(file_table) = &definition.table else { continue };
        let target = request.rebind_target_name(file_table);
        let mut sources = select_sources(definition, &target, request);
        sources.retain(|source| {
            let pair = (source.clone(), target.clone());
            *file_topics.entry(pair).or_insert(definition.get_topic()) == definition.get_topic()
        });
        let jobs = Vec::from_iter(
            sources
                .iter()
                .map(|source| rebind_job(definition, source, &target, request, kafka)),
        );
        match jobs.first() {
            Some(job) => plan.overrides.extend(list_overrides(definition, job, request)),
            None => plan.overrides.push(describe_omission(
                &format!("job {}", definition.name),
                definition.get_topic(),
                "the run has no further source table for its target table",
            )),
        }
        plan.deployment.jobs.extend(jobs);
    }
    plan_tables(file, request, &mut plan)?;
    if kafka.format == MessageFormat::DebeziumJson && kafka.has_feature(MessageFeature::TextTemporals) {
        let note =
            "the capture stage writes dates and times as text, so a job that decodes Debezium's counts gets NULL";
        plan.notes.push(note.to_owned());
    }
    let statements = file.script.statements.iter().map(|statement| &statement.sql);
    for sql in statements.filter(|sql| !sql.starts_with(&CREATION_KEYWORDS)) {
        let key = format!("statement on line {}", sql.line);
        let reason = "a run executes only CREATE TABLE and CREATE ROUTINE LOAD";
        plan.overrides.push(describe_omission(&key, sql.get_text(0..1), reason));
    }
    Ok(plan)
}

/// The harness creates the tables that the file does not define.
fn plan_tables(file: &JobFile, request: &BindRequest, plan: &mut JobPlan) -> Result<(), BadInput> {
    plan.tables_to_create.clone_from(&request.tables);
    for table in &file.script.tables {
        let name = request.rebind_target_name(&table.name);
        if request.is_preview() || request.find_table(&name).is_some() {
            let statements = table.rebind(request, &mut plan.overrides)?;
            plan.deployment.table_statements.extend(statements);
            plan.tables_to_create.retain(|target| target.name != name);
        } else {
            let key = format!("table {}", table.name);
            let reason = "no source table of the run feeds it";
            plan.overrides.push(describe_omission(&key, "CREATE TABLE", reason));
        }
    }
    Ok(())
}

fn describe_omission(key: &str, file_value: &str, reason: &str) -> Override {
    build_override(key, [Some(file_value.to_owned()), None], OverrideKind::Behavior, reason)
}

fn check_messages(job: &JobDefinition, kafka: &KafkaLink) -> Result<(), BadInput> {
    let reads_envelope = ["after", "before", "payload"].iter().any(|name| job.reads_member(name));
    if kafka.format == MessageFormat::DebeziumJson && !reads_envelope {
        return Err(BadInput(format!(
            "{} does not read Debezium's envelope, which the capture stage writes; a run cannot flatten it, so read \
             `$.op`, `$.after` and `$.before` with `jsonpaths`, as `--dry-run` prints without --config",
            job.format_subject()
        )));
    }
    Ok(())
}

/// Which rows such a job misses depends on when Doris schedules it, so a run could pass by chance.
fn check_start(job: &JobDefinition) -> Result<(), BadInput> {
    if job.starts_at_end() {
        return Err(BadInput(format!(
            "{} starts at the end of its topic, so it skips whatever part of the snapshot arrives before Doris \
             schedules it; --set {NAME}.{START_KEY}={OFFSET_BEGINNING} tests the rest of the file",
            job.format_subject()
        )));
    }
    Ok(())
}

/// The checker expects instants in `zone`, and replacing the job's zone could hide a shifted time.
fn check_time_zone(job: &JobDefinition, zone: &str) -> Result<(), BadInput> {
    let is_utc = |name: &str| ["UTC", "Etc/UTC", "GMT", "+00:00"].contains(&name);
    match job.get_value(TIME_ZONE_KEY) {
        Some(job_zone) if job_zone != zone && !(is_utc(job_zone) && is_utc(zone)) => Err(BadInput(format!(
            "{} has `{TIME_ZONE_KEY}` {job_zone}, but the rows are checked in {zone}; add --set \
             local-time-zone={job_zone}",
            job.format_subject()
        ))),
        _ => Ok(()),
    }
}

/// The run's tables whose topics stand for the job's: those that feed `target`, narrowed by the topic's name.
fn select_sources(job: &JobDefinition, target: &TableName, request: &BindRequest) -> Vec<TableName> {
    let named_source = job.find_source_table();
    let namespace = &request.binding.namespace;
    if request.is_preview() {
        let source = named_source.unwrap_or_else(|| TableName::new("DATABASE", "TABLE"));
        return vec![source];
    }
    let table_sources = request.find_table(target).into_iter().flat_map(|table| &table.sources);
    let mut sources = Vec::from_iter(table_sources.map(|source| source.name.clone()));
    let Some(named_source) = named_source else {
        return sources;
    };
    if sources.iter().any(|source| source.name == named_source.name) {
        sources.retain(|source| source.name == named_source.name);
    }
    let is_in_named_database = |source: &TableName| namespace.plain(&source.schema) == named_source.schema;
    if sources.iter().any(is_in_named_database) {
        sources.retain(is_in_named_database);
    }
    sources
}

fn rebind_job(
    definition: &JobDefinition,
    source: &TableName,
    target: &TableName,
    request: &BindRequest,
    kafka: &KafkaLink,
) -> Job {
    let mut job = Job::new(&definition.name, source, target, definition.load_clauses.clone(), kafka);
    job.set_property(TIME_ZONE_KEY, &request.get_time_zone());
    let file_properties = definition.properties.iter().chain(&definition.source_properties);
    for (key, value) in file_properties.filter(|(key, _)| keys::is_portable(key)) {
        job.set_property(key, value);
    }
    // An offset or a time is a position in another cluster.
    job.set_property(START_KEY, OFFSET_BEGINNING);
    request
        .requested
        .iter()
        .for_each(|(key, value)| job.set_property(key, value));
    job
}

/// Compares the copy with the file's job, so that no edit can go unlisted.
fn list_overrides(definition: &JobDefinition, job: &Job, request: &BindRequest) -> Vec<Override> {
    let file_keys = definition.properties.keys().chain(definition.source_properties.keys());
    let written_keys = file_keys.chain(request.requested.keys()).map(String::as_str);
    let compared_keys = BTreeSet::from_iter(written_keys.chain([START_KEY, TIME_ZONE_KEY]));
    let compare_property = |key: &str| {
        let values = [definition.get_value(key), job.get_value(key)];
        let (kind, reason) = match key {
            _ if request.requested.contains_key(key) => (OverrideKind::Requested, REQUESTED_REASON),
            _ if values[0] == values[1] => return None,
            TIME_ZONE_KEY => (OverrideKind::Behavior, "the rows are checked in that zone"),
            START_KEY | OFFSETS_KEY | keys::PARTITIONS_KEY => (
                OverrideKind::Behavior,
                "the run's topics have their own partitions and offsets",
            ),
            keys::IGNORED_START_KEY => (OverrideKind::Behavior, "Doris ignores it without `property.`"),
            _ if is_binding_key(key) => (OverrideKind::Binding, BINDING_REASON),
            _ => (OverrideKind::Behavior, "it may refer to the file's own servers"),
        };
        let qualified_key = format!("{NAME}.{key} of {}", definition.name);
        let values = values.map(|value| value.map(|value| mask_credential(key, value)));
        Some(build_override(&qualified_key, values, kind, reason))
    };
    compared_keys.into_iter().filter_map(compare_property).collect()
}

fn is_security_key(key: &str) -> bool {
    const PREFIXES: [&str; 4] = ["property.sasl.", "property.ssl.", "property.security.", "aws."];
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

fn is_binding_key(key: &str) -> bool {
    [
        keys::BROKERS_KEY,
        keys::TOPIC_KEY,
        keys::GROUP_KEY,
        "property.client.id",
    ]
    .contains(&key)
        || is_security_key(key)
}

fn mask_credential(key: &str, value: &str) -> String {
    if is_security_key(key) { MASK } else { value }.to_owned()
}
