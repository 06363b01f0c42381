//! The default configuration: one job for each pair of a source database and a Doris database.

use indexmap::IndexMap;

use super::job::{Deployment, Job, list_schema_properties};
use super::{JOB_SETTINGS, NAME};
use crate::input::BadInput;
use crate::stages::adapter::BindRequest;
use crate::stages::doris_setting::DorisSetting;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::jdbc_source::build_connection_properties;
use crate::stages::pipeline_file::BUCKETS_KEY;

pub(super) const TABLE_PROPERTY_PREFIX: &str = "table.create.properties.";

/// The Doris table's name, by the source table's.
type TargetNames<'a> = IndexMap<&'a str, &'a str>;

pub(super) fn plan_jobs(request: &BindRequest) -> Result<Deployment, BadInput> {
    if request.document.is_requested(BUCKETS_KEY) {
        return Err(BadInput(format!(
            "{NAME} creates its tables with automatic buckets; remove the number of buckets"
        )));
    }
    let binding = request.binding;
    let mut target_properties = SqlProperties::from_iter(request.document.settings());
    target_properties.retain(|key, _| key.starts_with(TABLE_PROPERTY_PREFIX));
    target_properties.insert("load.strict_mode".to_owned(), "true".to_owned());

    let mut deployment = Deployment::new(binding);
    for ((schema, database), target_names) in group_tables(request)? {
        let mut source_properties = build_connection_properties(binding, &[])?;
        source_properties.extend(list_schema_properties(binding, schema));
        source_properties.insert("offset".to_owned(), "initial".to_owned());
        let table_list = Vec::from_iter(target_names.keys().copied()).join(",");
        source_properties.insert("include_tables".to_owned(), table_list);
        for (source_name, target_name) in target_names {
            if source_name != target_name {
                source_properties.insert(format!("table.{source_name}.target_table"), target_name.to_owned());
            }
        }
        deployment.jobs.push(Job {
            properties: DorisSetting::list_defaults(JOB_SETTINGS),
            source_properties,
            ..Job::for_database(binding.source.engine, database.to_owned(), &target_properties)
        });
    }
    Ok(deployment)
}

/// By the source's schema and the Doris database.
fn group_tables<'a>(request: &'a BindRequest) -> Result<IndexMap<(&'a str, &'a str), TargetNames<'a>>, BadInput> {
    let mut groups = IndexMap::<_, TargetNames>::new();
    for table in &request.tables {
        for source in table.sources.iter().map(|source| &source.name) {
            let target_names = groups
                .entry((source.schema.as_str(), table.name.schema.as_str()))
                .or_default();
            let is_repeated = target_names.insert(&source.name, &table.name.name).is_some();
            if is_repeated || source.name.contains([',', '.']) {
                return Err(BadInput(format!(
                    "{NAME} cannot replicate `{source}`: a job has one target for each table, and no `,` or `.` in a \
                     table's name"
                )));
            }
        }
    }
    Ok(groups)
}
