//! Which tool runs each stage of a pipeline.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Arc;

use super::config::{ConfiguredStage, Hop};
use super::setting_router::SettingRouter;
use super::{PipelineConfig, SourceRequirements, StageContext, TargetFeature, Tool, ToolDescription, reference};
use crate::engine::Engine;
use crate::env::kafka::KafkaRequest;
use crate::input::BadInput;
use crate::model::{KafkaClient, NodeName};

#[derive(Clone)]
pub struct Topology {
    /// In the order that rows pass them. Never empty.
    stages: Vec<(NodeName, Arc<dyn Tool>)>,
    hop: Hop,
}

/// This build's replicator, with its default configuration.
impl Default for Topology {
    fn default() -> Self {
        Self::with_one_stage(reference::create_default_tool())
    }
}

impl Topology {
    pub fn with_one_stage(tool: Arc<dyn Tool>) -> Self {
        Self::starting_with(NodeName::for_pipeline(), tool)
    }

    /// `tool` reads the source.
    pub fn starting_with(name: NodeName, tool: Arc<dyn Tool>) -> Self {
        Self {
            stages: vec![(name, tool)],
            hop: Hop::Direct,
        }
    }

    pub fn through_kafka(capture: Arc<dyn Tool>, apply: Arc<dyn Tool>) -> Self {
        Self {
            stages: vec![
                (KafkaClient::Capture.get_stage_name(), capture),
                (KafkaClient::Apply.get_stage_name(), apply),
            ],
            hop: Hop::Kafka,
        }
    }

    /// `None` for a pipeline without Kafka.
    pub fn build_kafka_request(&self, is_proxied: bool, partition_count: NonZeroU32) -> Option<KafkaRequest> {
        (self.hop == Hop::Kafka).then(|| KafkaRequest {
            is_proxied,
            partition_count: Some(partition_count),
            needs_connect: self.describe_tools().any(|tool| tool.is_connector),
        })
    }

    /// Adds a stage nearer to Doris.
    pub fn followed_by(mut self, name: NodeName, tool: Arc<dyn Tool>) -> Self {
        self.stages.push((name, tool));
        self
    }

    fn describe_tools(&self) -> impl Iterator<Item = ToolDescription> {
        self.stages.iter().map(|(_, tool)| tool.describe())
    }

    /// The tools' names, joined by `+`.
    pub fn get_name(&self) -> String {
        Vec::from_iter(self.describe_tools().map(|tool| tool.name)).join("+")
    }

    /// Whether `part` is `kafka` and the pipeline has it, or is the name of one of its tools.
    pub fn has_part(&self, part: &str) -> bool {
        let is_kafka = part == "kafka" && self.hop == Hop::Kafka;
        is_kafka || self.describe_tools().any(|tool| tool.name == part)
    }

    /// The setting `key` as the last stage's file spells it. `None` if it is also for Kafka or an earlier stage.
    pub fn find_last_stage_key<'a>(&self, key: &'a str) -> Option<&'a str> {
        let first_index = *self.build_setting_router().select_stages(key).start();
        let is_own = first_index == self.stages.len() - 1 && !key.starts_with("kafka.");
        is_own.then(|| KafkaClient::Apply.strip_stage_name(key))
    }

    fn build_setting_router(&self) -> SettingRouter {
        let get_names = |(name, tool): &(NodeName, Arc<dyn Tool>)| (name.clone(), tool.describe().name);
        let (_, first_tool) = &self.stages[0];
        SettingRouter {
            stage_names: self.stages.iter().map(get_names).collect(),
            splits_pipeline_file: self.hop == Hop::Kafka && first_tool.describe().reads_pipeline_file,
        }
    }

    pub fn can_read(&self, source: Engine) -> bool {
        self.describe_tools().all(|tool| tool.sources.contains(&source))
    }

    pub fn get_source_requirements(&self) -> SourceRequirements {
        let full_replica_identity = self
            .describe_tools()
            .any(|tool| tool.requirements.full_replica_identity);
        SourceRequirements { full_replica_identity }
    }

    pub fn reads_pipeline_file(&self) -> bool {
        self.describe_tools().any(|tool| tool.reads_pipeline_file)
    }

    pub fn needs_definitions(&self) -> bool {
        self.describe_tools().any(|tool| tool.needs_definitions)
    }

    /// See [`ToolDescription::runs_in_target`].
    pub fn runs_in_target(&self) -> bool {
        self.describe_tools().any(|tool| tool.runs_in_target)
    }

    pub fn find_target_feature(&self) -> Option<TargetFeature> {
        self.describe_tools().find_map(|tool| tool.target_feature)
    }

    /// Fails if a tool runs on Java and this machine has none.
    pub fn check_host_java(&self) -> Result<(), BadInput> {
        self.describe_tools()
            .find_map(|tool| tool.missing_java)
            .map_or(Ok(()), Err)
    }

    pub fn list_input_directories(&self) -> Vec<PathBuf> {
        self.describe_tools().flat_map(|tool| tool.input_directories).collect()
    }

    pub fn create_config(&self, context: StageContext) -> Result<PipelineConfig, BadInput> {
        let mut stages = Vec::new();
        for (name, tool) in &self.stages {
            let ToolDescription {
                name: tool_name,
                inner_nodes,
                ..
            } = tool.describe();
            let config = tool.create_config(context)?;
            stages.push(ConfiguredStage {
                name: name.clone(),
                tool_name,
                inner_nodes,
                config,
            });
        }
        let requested_features = Vec::from_iter(self.describe_tools().flat_map(|tool| tool.requested_features));
        stages[0].config.request_features(&requested_features);
        Ok(PipelineConfig::new(
            self.get_name(),
            stages,
            self.hop,
            self.build_setting_router(),
        ))
    }
}
