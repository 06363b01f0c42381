//! What the sink's parts know of their pipeline.

use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use crate::config::{KafkaSink, Pipeline};
use crate::kafka::protocol::{StreamId, StreamSchema};
use crate::model::PipelineId;
use crate::sink::changelog::StreamName;
use crate::transform;

pub struct Settings {
    pub pipeline: Arc<Pipeline>,
    pub pipeline_id: PipelineId,
    pub transactional_id: String,
}

impl Settings {
    /// `pipeline` must have a Kafka sink.
    pub fn new(pipeline: Arc<Pipeline>, pipeline_id: PipelineId) -> Self {
        let named_id = pipeline.sink.get_kafka().and_then(|sink| sink.transactional_id.clone());
        Self {
            transactional_id: named_id.unwrap_or_else(|| derive_transactional_id(&pipeline)),
            pipeline,
            pipeline_id,
        }
    }

    pub fn get_sink(&self) -> &KafkaSink {
        self.pipeline.sink.get_kafka().expect("the pipeline has a Kafka sink")
    }

    /// Whether this pipeline has written to the stream, or would.
    pub fn is_own_stream(&self, id: StreamId, schema: &StreamSchema) -> bool {
        let table = &schema.origin.source_table;
        let is_selected = self.pipeline.source.tables.matches(table.get_namespace(), &table.table);
        let targets = transform::targets(&self.pipeline, table);
        let mut ids = targets
            .iter()
            .map(|target| StreamName::new(&self.pipeline, table, target).id);
        schema.origin.pipeline_id == self.pipeline_id.to_string() || (is_selected && ids.any(|own_id| own_id == id))
    }
}

/// From the file, so that an instance with a new state directory fences its predecessor.
fn derive_transactional_id(pipeline: &Pipeline) -> String {
    let tables = &pipeline.source.tables;
    let identity = [
        &pipeline.source.describe_address(),
        tables.include.as_str(),
        tables.exclude.as_str(),
        &pipeline.describe_destination(),
    ];
    format!("cdcbench-{:016x}", xxh3_64(identity.join("\0").as_bytes()))
}
