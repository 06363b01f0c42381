//! Which topic and which stream a source table's changes go to, and what its messages call it.

use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use crate::config::{KafkaSink, Pipeline, Target};
use crate::kafka::protocol::StreamId;
use crate::model::TableName;
use crate::sink::DorisTable;
use crate::transform;

/// A target table as Flink CDC names it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableId {
    /// PostgreSQL's database, if table ids include it.
    pub namespace: Option<String>,
    pub schema_name: String,
    pub table_name: String,
}

impl TableId {
    pub fn new(pipeline: &Pipeline, target: &DorisTable) -> Self {
        let is_source_name = pipeline.source.tables.matches(&target.database, &target.table);
        let database = pipeline.source.engine.get_id_database().filter(|_| is_source_name);
        Self {
            namespace: database.map(str::to_owned),
            schema_name: target.database.clone(),
            table_name: target.table.clone(),
        }
    }

    pub fn choose_topic(&self, sink: &KafkaSink) -> String {
        let mapped_topic = sink
            .topic_mapping
            .iter()
            .find(|(pattern, _)| pattern.matches(&self.schema_name, &self.table_name))
            .map(|(_, topic)| topic);
        if let Some(topic) = sink.topic.as_ref().or(mapped_topic) {
            return topic.clone();
        }
        let is_forbidden = |character: char| !character.is_ascii_alphanumeric() && !"._-".contains(character);
        format!("{}{self}", sink.topic_prefix).replace(is_forbidden, "_")
    }
}

impl fmt::Display for TableId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(namespace) = &self.namespace {
            write!(formatter, "{namespace}.")?;
        }
        write!(formatter, "{}.{}", self.schema_name, self.table_name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct StreamName {
    pub id: StreamId,
    pub topic: String,
    pub table_id: TableId,
    /// The table's name in the stream's schema.
    pub table: TableName,
    /// The value of the shard member of each key and row, if the target may have other source tables.
    pub shard: Option<String>,
}

impl StreamName {
    /// `pipeline` must have a Kafka sink.
    pub fn new(pipeline: &Pipeline, source_table: &TableName, target: &DorisTable) -> Self {
        let sink = pipeline.sink.get_kafka().expect("only a Kafka sink has streams");
        let table_id = TableId::new(pipeline, target);
        let topic = table_id.choose_topic(sink);
        let shard = transform::shard(pipeline, source_table);
        let routed = Target {
            database: target.database.clone(),
            table: target.table.clone(),
        };
        let namespace = source_table.get_namespace();
        let may_merge = pipeline.routes.may_merge(namespace, &source_table.table, &routed);
        let is_renamed = namespace != target.database || source_table.table != target.table;
        let table = if is_renamed && !may_merge {
            TableName {
                database: routed.database,
                schema: None,
                table: routed.table,
            }
        } else {
            source_table.clone()
        };
        let is_shared = may_merge || pipeline.sink.shard_name.is_some();
        Self {
            // It is stored in the topic, so it must be the same in every build.
            id: StreamId(xxh3_64(format!("{topic}\0{shard}\0{target}").as_bytes())),
            topic,
            table_id,
            table,
            shard: (is_shared && !pipeline.sink.shards_are_disjoint).then_some(shard),
        }
    }
}
