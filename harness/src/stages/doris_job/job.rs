//! The jobs of a run, as statements.

use std::time::Duration;

use super::INTERVAL_KEY;
use crate::engine::Engine;
use crate::model::Binding;
use crate::stages::doris_sql::{SqlProperties, format_properties, format_script, mask_secrets};

const DEFAULT_INTERVAL_SECONDS: u64 = 10;

pub(super) struct Deployment {
    /// What each job's name starts with. Names are global in a cluster.
    pub name_prefix: String,
    /// They create the tables of a user's file.
    pub table_statements: Vec<String>,
    pub jobs: Vec<Job>,
}

pub(super) struct Job {
    /// The database that it loads.
    pub database: String,
    pub properties: SqlProperties,
    pub source_properties: SqlProperties,
    /// What stands between `ON STREAMING` and the source's properties.
    pub head: String,
    /// What follows those properties.
    pub tail: String,
}

impl Deployment {
    pub fn new(binding: &Binding) -> Self {
        Self {
            name_prefix: format!("{}_job_", binding.label_prefix),
            table_statements: Vec::new(),
            jobs: Vec::new(),
        }
    }

    /// The statements that create everything. Each job's passes through `filter_secrets`.
    pub fn list_statements(&self, filter_secrets: fn(&SqlProperties) -> SqlProperties) -> Vec<String> {
        let mut statements = self.table_statements.clone();
        for (index, job) in self.jobs.iter().enumerate() {
            let database = Engine::Mysql.quote(&job.database);
            let properties_clause = if job.properties.is_empty() {
                String::new()
            } else {
                format!(" PROPERTIES {}", format_properties(&job.properties))
            };
            statements.push(format!("CREATE DATABASE IF NOT EXISTS {database}"));
            statements.push(format!("USE {database}"));
            statements.push(format!(
                "CREATE JOB {}{}{properties_clause}\nON STREAMING {} {} {}",
                self.name_prefix,
                index + 1,
                job.head,
                format_properties(&filter_secrets(&job.source_properties)),
                job.tail
            ));
        }
        statements
    }

    /// With passwords masked.
    pub fn format_script(&self) -> String {
        format_script(&self.list_statements(mask_secrets))
    }
}

impl Job {
    /// A job that creates its tables in `database`, and keeps them in step with the source's.
    pub fn for_database(engine: Engine, database: String, target_properties: &SqlProperties) -> Self {
        let source_type = if engine == Engine::Postgres {
            "POSTGRES"
        } else {
            "MYSQL"
        };
        let mut tail = format!("TO DATABASE {}", Engine::Mysql.quote(&database));
        if !target_properties.is_empty() {
            tail += &format!(" {}", format_properties(target_properties));
        }
        Self {
            database,
            properties: SqlProperties::new(),
            source_properties: SqlProperties::new(),
            head: format!("FROM {source_type}"),
            tail,
        }
    }

    pub fn get_interval(&self) -> Duration {
        let seconds = self.properties.get(INTERVAL_KEY).and_then(|text| text.parse().ok());
        Duration::from_secs(seconds.unwrap_or(DEFAULT_INTERVAL_SECONDS))
    }
}

/// The properties that name `schema`, which is a database of MySQL.
pub(super) fn list_schema_properties(binding: &Binding, schema: &str) -> SqlProperties {
    let mut properties = SqlProperties::new();
    if binding.source.engine.has_nested_schemas() {
        properties.insert("database".to_owned(), binding.namespace.main_database());
        properties.insert("schema".to_owned(), schema.to_owned());
    } else {
        properties.insert("database".to_owned(), schema.to_owned());
    }
    properties
}
