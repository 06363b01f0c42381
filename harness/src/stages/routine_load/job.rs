//! The jobs that a run creates, in the run's own names.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use cdcbench_checker::TableName;
use cdcbench_reports::history::Override;

use super::keys::{
    BROKERS_KEY, CLIENT_PREFIX, DEFAULT_INTERVAL_SECONDS, GROUP_KEY, INTERVAL_KEY, MERGE_TYPE_KEY, OFFSETS_KEY,
    PARTITIONS_KEY, TOPIC_KEY,
};
use crate::engine::Engine;
use crate::model::{KafkaClient, KafkaLink};
use crate::stages::adapter::{TargetTable, format_name};
use crate::stages::doris_sql::{SqlProperties, format_properties, format_script};

/// Doris allows 64 characters, and a suffix may follow.
const MAX_NAME_LENGTH: usize = 56;

/// The next offset to read in each partition.
pub(super) type Offsets = BTreeMap<u32, u64>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Job {
    /// Its schema is the database of both the job and its table.
    pub name: TableName,
    pub table: String,
    pub topic: String,
    /// What stands between the table and `PROPERTIES`.
    load_clauses: String,
    properties: SqlProperties,
    source_properties: SqlProperties,
}

#[derive(Clone, Default)]
pub(in crate::stages) struct Deployment {
    /// They create the tables that the user's file defines.
    pub(super) table_statements: Vec<String>,
    pub(super) jobs: Vec<Job>,
}

/// A deployment, and what a run must do and say besides.
#[derive(Default)]
pub(super) struct JobPlan {
    pub deployment: Deployment,
    pub tables_to_create: Vec<TargetTable>,
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
}

impl Job {
    /// The job reads the topic of `source` into `target`.
    pub fn new(name: &str, source: &TableName, target: &TableName, load_clauses: String, kafka: &KafkaLink) -> Self {
        let replace_illegal = |character: char| match character {
            'a'..='z' | 'A'..='Z' | '0'..='9' | '-' => character,
            _ => '_',
        };
        let legal_name: String = name.chars().map(replace_illegal).take(MAX_NAME_LENGTH).collect();
        let topic = kafka.get_row_topic(source);
        let source_properties = [
            (BROKERS_KEY, kafka.format_bootstrap_servers(KafkaClient::Apply)),
            (TOPIC_KEY, topic.clone()),
            (GROUP_KEY, kafka.get_group_id()),
        ];
        Self {
            name: TableName::new(&target.schema, legal_name),
            table: target.name.clone(),
            topic,
            load_clauses,
            properties: SqlProperties::new(),
            source_properties: source_properties.map(|(key, value)| (key.to_owned(), value)).into(),
        }
    }

    /// Puts the property into the list that takes it.
    pub fn set_property(&mut self, key: &str, value: &str) {
        if key.starts_with(CLIENT_PREFIX) {
            self.source_properties.insert(key.to_owned(), value.to_owned());
        } else if key != MERGE_TYPE_KEY {
            self.properties.insert(key.to_owned(), value.to_owned());
        }
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        let value = self.properties.get(key).or(self.source_properties.get(key));
        value.map(String::as_str)
    }

    pub fn get_interval(&self) -> Duration {
        let seconds = self.get_value(INTERVAL_KEY).and_then(|seconds| seconds.parse().ok());
        Duration::from_secs(seconds.unwrap_or(DEFAULT_INTERVAL_SECONDS).into())
    }

    /// With `offsets`, the job goes on where an earlier one ended.
    pub fn format_creation(&self, offsets: &Offsets) -> String {
        let mut source_properties = self.source_properties.clone();
        if !offsets.is_empty() {
            let partitions = Vec::from_iter(offsets.keys().map(u32::to_string));
            let next_offsets = Vec::from_iter(offsets.values().map(u64::to_string));
            source_properties.insert(PARTITIONS_KEY.to_owned(), partitions.join(","));
            source_properties.insert(OFFSETS_KEY.to_owned(), next_offsets.join(","));
        }
        format!(
            "CREATE ROUTINE LOAD {} ON {}\n{}\nPROPERTIES {}\nFROM KAFKA {}",
            format_name(&self.name),
            Engine::Mysql.quote(&self.table),
            self.load_clauses,
            format_properties(&self.properties),
            format_properties(&source_properties)
        )
    }
}

impl Deployment {
    pub(super) fn make_names_unique(&mut self) {
        let mut used_names = BTreeSet::new();
        for job in &mut self.jobs {
            let base_name = job.name.name.clone();
            let mut suffix = 1;
            while !used_names.insert(job.name.clone()) {
                suffix += 1;
                job.name.name = format!("{base_name}_{suffix}");
            }
        }
    }

    pub(super) fn format_script(&self) -> String {
        let creations = self.jobs.iter().map(|job| job.format_creation(&Offsets::new()));
        let statements = Vec::from_iter(self.table_statements.iter().cloned().chain(creations));
        format_script(&statements)
    }
}
