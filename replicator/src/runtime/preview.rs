//! What a start would do, with nothing changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::unmatched::find_unmatched_patterns;
use crate::blocking::run_blocking;
use crate::config::{Destination, KafkaSink, Pipeline};
use crate::model::{Error, PipelineId, Result, TableSchema};
use crate::schema_change::estimate_table_size;
use crate::sink::changelog::TableId;
use crate::sink::kafka::list_topics;
use crate::sink::names::list_name_errors;
use crate::sink::signature::{digest_source_tables, format_source_address};
use crate::sink::{
    Action, Catalog, Claim, Claimant, Client, DorisTable, Ownership, Release, RemovalGuard, Signature, Step,
    TableCatalog, plan, same_name,
};
use crate::source::{Finding, OpenRequest, Takeover};
use crate::state::{SavedTarget, Store};
use crate::table::planning::{self, TargetContext, TargetPlan};
use crate::transform;

/// A running replicator waits for Doris for ever, and a preview must not.
const DORIS_TIMEOUT: Duration = Duration::from_secs(8);

#[derive(Debug, Default)]
pub struct Preview {
    routes: Vec<String>,
    statements: Vec<String>,
    pub findings: Vec<Finding>,
    /// One sentence for each entry of `tables` that matches nothing. A start goes on, and waits for such tables.
    pub unmatched_selections: Vec<String>,
}

impl Preview {
    /// Whether a start would stop.
    pub fn has_problems(&self) -> bool {
        self.findings
            .iter()
            .any(|finding| matches!(finding, Finding::Problem(_)))
    }
}

/// What the previewed start has in common for all of its tables.
#[derive(Clone, Copy)]
struct PreviewContext<'a> {
    pipeline: &'a Pipeline,
    catalog: &'a Catalog,
    release: Release,
    pipeline_id: PipelineId,
    takeover: Takeover,
}

pub async fn preview(pipeline: &Pipeline, state_dir: &Path, takeover: Takeover) -> Result<Preview> {
    transform::check(pipeline)?;
    let state_dir_copy = state_dir.to_owned();
    let mut state = run_blocking(move || Store::peek(&state_dir_copy)).await?;
    let mut request = OpenRequest::in_memory(state.checkpoint());
    request.pipeline_id = state.pipeline_id.unwrap_or(request.pipeline_id);
    request.takeover = takeover;
    request.claims.save_claims(state.source_claims.clone()).await?;
    let pipeline_id = request.pipeline_id;
    let source = super::connect(pipeline, None);
    let inspection = source.inspect_start(request).await?;
    let table_names = Vec::from_iter(inspection.tables.iter().map(|schema| &schema.name));
    let unmatched = find_unmatched_patterns(pipeline, &*source, &table_names).await?;
    let mut preview = Preview {
        findings: inspection.findings,
        unmatched_selections: unmatched.selections,
        ..Preview::default()
    };
    preview.findings.extend(unmatched.rules.into_iter().map(Finding::Note));
    let mut targets = BTreeMap::<_, Vec<Arc<TableSchema>>>::new();
    for schema in &inspection.tables {
        let routed = transform::targets(pipeline, &schema.name);
        if routed.is_empty() {
            preview.findings.push(Finding::Note(format!(
                "{} is passed over as a working table",
                schema.name
            )));
            continue;
        }
        let schema = match planning::as_replicated(pipeline, schema) {
            Ok(schema) => schema,
            Err(flaw) => {
                preview.findings.push(Finding::Problem(flaw.to_string()));
                continue;
            }
        };
        let format_route = |target| format!("{} -> {}", schema.name, describe_target(pipeline, target));
        preview.routes.extend(routed.iter().map(format_route));
        routed
            .into_iter()
            .for_each(|target| targets.entry(target).or_default().push(schema.clone()));
    }
    let doris = match &pipeline.sink.destination {
        Destination::Doris(doris) => doris,
        Destination::Kafka(kafka) => {
            preview
                .findings
                .extend(list_new_topics(pipeline, kafka, targets.keys()).await?);
            return Ok(preview);
        }
    };
    let catalog = Catalog::new(Arc::new(Client::new(doris)?), Arc::default());
    let release = if targets.is_empty() {
        Release::Unknown
    } else {
        with_timeout(catalog.fetch_release()).await??
    };
    let context = PreviewContext {
        pipeline,
        catalog: &catalog,
        release,
        pipeline_id,
        takeover,
    };
    for (target, feeders) in targets {
        let feeders: Vec<_> = feeders.iter().map(|schema| &**schema).collect();
        let name_errors = Vec::from_iter(
            feeders
                .iter()
                .flat_map(|schema| list_name_errors(release, &target, schema)),
        );
        // A table that exists shows that this Doris accepts more than its defaults.
        if !name_errors.is_empty() && !with_timeout(has_all_columns(&catalog, &target, &feeders)).await? {
            preview
                .findings
                .extend(name_errors.iter().map(|error| Finding::Problem(error.to_string())));
            continue;
        }
        let saved = state.targets.remove(&target).unwrap_or_default();
        let estimated_bytes = estimate_table_size(pipeline, &*source, &feeders).await?;
        match with_timeout(list_statements(context, &target, &feeders, estimated_bytes, &saved)).await? {
            Ok(statements) => preview.statements.extend(statements),
            Err(stop) => preview.findings.push(Finding::Problem(stop.to_string())),
        }
    }
    preview.findings.dedup();
    Ok(preview)
}

fn describe_target(pipeline: &Pipeline, target: &DorisTable) -> String {
    let Some(kafka) = pipeline.sink.get_kafka() else {
        return target.to_string();
    };
    let table_id = TableId::new(pipeline, target);
    format!("{table_id} in topic {}", table_id.choose_topic(kafka))
}

async fn list_new_topics(
    pipeline: &Pipeline,
    kafka: &KafkaSink,
    targets: impl Iterator<Item = &DorisTable>,
) -> Result<Vec<Finding>> {
    let topics = BTreeSet::from_iter(targets.map(|target| TableId::new(pipeline, target).choose_topic(kafka)));
    let existing_topics = list_topics(kafka).await?;
    let describe_creation = |topic| Finding::Change(format!("topic {topic} will be created"));
    Ok(topics.difference(&existing_topics).map(describe_creation).collect())
}

async fn with_timeout<T>(call: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(DORIS_TIMEOUT, call)
        .await
        .map_err(|_| Error::stop("Doris does not answer", "check `fenodes`"))
}

async fn has_all_columns(catalog: &Catalog, target: &DorisTable, feeders: &[&TableSchema]) -> bool {
    let Ok(Some(description)) = catalog.describe(target).await else {
        return false;
    };
    let is_in_doris = |name: &str| {
        description
            .layout
            .columns
            .iter()
            .any(|column| same_name(&column.name, name))
    };
    feeders
        .iter()
        .flat_map(|schema| &schema.columns)
        .all(|column| is_in_doris(&column.name))
}

async fn list_statements(
    PreviewContext {
        pipeline,
        catalog,
        release,
        pipeline_id,
        takeover,
    }: PreviewContext<'_>,
    target: &DorisTable,
    feeders: &[&TableSchema],
    estimated_bytes: Option<u64>,
    saved: &SavedTarget,
) -> Result<indexmap::IndexSet<String>> {
    let description = catalog.describe(target).await?;
    let claimant = Claimant {
        pipeline,
        pipeline_id,
        source_tables: digest_source_tables(pipeline, feeders.iter().map(|schema| &schema.name)),
        format_1_record: saved.table.get_format_1_record(),
        takeover,
    };
    let mut own_columns = saved.table.own_columns.clone();
    let mut existing = None;
    if let Some(description) = &description {
        let ownership = match claimant.assess(target, description)? {
            Claim::Settled(ownership) => ownership,
            Claim::Inherited(_) => {
                own_columns = description.layout.collect_names();
                Ownership::Pipeline
            }
        };
        description.check_model(target, pipeline)?;
        let layout = &description.layout;
        existing = Some(RemovalGuard {
            pipeline,
            layout,
            ownership,
            own_columns: &own_columns,
            history: &saved.table.history,
        });
    }
    let is_shared = feeders.len() > 1 || pipeline.sink.shard_name.is_some();
    let context = TargetContext {
        pipeline,
        target,
        existing,
        is_shared,
        feeders: feeders.to_vec(),
    };
    // The rest of a signature is known only when the table is made.
    let signature = Signature {
        source_address: format_source_address(pipeline),
        details: None,
    };
    let create = |layout| plan::create_table(target, &layout, &signature, pipeline, estimated_bytes);
    let mut statements = indexmap::IndexSet::new();
    for schema in feeders {
        // Today's schema has no column ids in common with a saved one, so columns are matched by name.
        match context.plan(None, schema)? {
            TargetPlan::Create(layout) => statements.extend([plan::create_database(target), create(layout)]),
            TargetPlan::Rebuild { layout, reason, .. } => {
                if let Some(obstacle) = catalog.fetch_definition(target).await?.describe_additions() {
                    return Err(planning::describe_blocked_rebuild(
                        pipeline, schema, target, &reason, &obstacle,
                    ));
                }
                statements.insert(format!("/* in place of the old */ {}", create(layout)));
            }
            TargetPlan::Alter { actions, .. } => {
                // A column that seems to be gone may only have been renamed.
                let certain_actions = actions
                    .into_iter()
                    .filter(|action| !matches!(action, Action::DropColumn(_)));
                for action in certain_actions {
                    let step = Step {
                        table: target.clone(),
                        action,
                    };
                    statements.insert(catalog.build_statement(&step, release).await?);
                }
            }
        }
    }
    Ok(statements)
}

impl fmt::Display for Preview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statements: indexmap::IndexSet<_> = self
            .statements
            .iter()
            .map(|statement| format!("{statement};"))
            .collect();
        let findings = self.findings.iter().map(|finding| match finding {
            Finding::Change(text) | Finding::Note(text) => format!("note: {text}"),
            Finding::Problem(text) => format!("problem: {text}"),
        });
        let unmatched = self
            .unmatched_selections
            .iter()
            .map(|text| format!("not checked: {text}"));
        let sections = [
            ("Tables", self.routes.clone()),
            ("Statements", statements.into_iter().collect()),
            ("Findings", findings.chain(unmatched).collect()),
        ];
        for (title, lines) in sections {
            writeln!(f, "{title}:{}", if lines.is_empty() { " none" } else { "" })?;
            lines.iter().try_for_each(|line| writeln!(f, "  {line}"))?;
        }
        Ok(())
    }
}
