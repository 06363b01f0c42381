//! The configurations of all stages, edited and bound as one.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use cdcbench_checker::Plan;
use cdcbench_reports::history::Override;

use super::pipeline_file::Overlay;
use super::setting_router::SettingRouter;
use super::{BoundConfig, NodeAction, Publication, StageConfig, StageContract};
use crate::input::BadInput;
use crate::model::{Binding, Contract, MessageFeature, MessageFeatures, MessageFormat, NodeName};

const PARTITIONS_KEY: &str = "kafka.partitions";
const DEFAULT_PARTITION_COUNT: NonZeroU32 = NonZeroU32::new(3).unwrap();
const MAX_PARTITION_COUNT: u32 = 1000;

#[derive(Clone)]
pub struct PipelineConfig {
    pipeline_name: String,
    /// In the order that rows pass them. Never empty.
    pub(super) stages: Vec<ConfiguredStage>,
    hop: Hop,
    setting_router: SettingRouter,
    requested_partition_count: Option<NonZeroU32>,
}

#[derive(Clone)]
pub(super) struct ConfiguredStage {
    pub name: NodeName,
    pub tool_name: String,
    pub inner_nodes: Vec<NodeName>,
    pub config: Box<dyn StageConfig>,
}

impl Clone for Box<dyn StageConfig> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}

impl ConfiguredStage {
    fn has_node(&self, node: &NodeName) -> bool {
        node.is_pipeline() || *node == self.name || self.inner_nodes.contains(node)
    }
}

/// A pipeline's configuration with the run's servers and names in place of the user's.
#[derive(Clone)]
pub struct BoundPipeline {
    pub contract: Contract,
    /// Each stage's configuration in its tool's own format, with secrets masked.
    pub texts: Vec<String>,
    /// Where they depart from the user's.
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
    /// See [`BoundConfig::target_statements`].
    pub target_statements: Vec<String>,
}

impl PipelineConfig {
    pub(super) fn new(
        pipeline_name: String,
        stages: Vec<ConfiguredStage>,
        hop: Hop,
        setting_router: SettingRouter,
    ) -> Self {
        Self {
            pipeline_name,
            stages,
            hop,
            setting_router,
            requested_partition_count: None,
        }
    }

    pub fn has_kafka(&self) -> bool {
        self.hop == Hop::Kafka
    }

    pub fn has_tool(&self, tool_name: &str) -> bool {
        self.stages.iter().any(|stage| stage.tool_name == tool_name)
    }

    pub fn get_partition_count(&self) -> NonZeroU32 {
        let configured_count = self.stages[0].config.describe_output().partition_count;
        self.requested_partition_count
            .or(configured_count)
            .unwrap_or(DEFAULT_PARTITION_COUNT)
    }

    pub fn get_message_format(&self) -> MessageFormat {
        self.stages[0].config.describe_output().format
    }

    pub fn list_message_features(&self) -> MessageFeatures {
        self.stages[0].config.describe_output().features
    }

    pub fn takes_snapshot(&self) -> bool {
        !self.list_message_features().contains(&MessageFeature::NoSnapshot)
    }

    pub fn list_routed_databases(&self) -> Vec<String> {
        self.stages[0].config.describe_output().routed_databases
    }

    pub fn describe_publication(&self) -> Option<Publication> {
        self.stages[0].config.describe_publication()
    }

    /// In the order that rows pass them.
    pub fn list_stage_names(&self) -> Vec<NodeName> {
        self.stages.iter().map(|stage| stage.name.clone()).collect()
    }

    pub fn apply_overlay(&mut self, overlay: &Overlay) -> Result<(), BadInput> {
        let stage_overlays = if self.setting_router.splits_pipeline_file {
            overlay.split_by_stage().to_vec()
        } else {
            vec![overlay.clone(); self.stages.len()]
        };
        let mut stages = self.stages.iter_mut().zip(&stage_overlays);
        stages.try_for_each(|(stage, overlay)| stage.config.apply_overlay(overlay))
    }

    pub fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        if key.trim().split('.').next() == Some("kafka") {
            return self.set_kafka_option(key.trim(), value.trim());
        }
        let stages = &mut self.stages[self.setting_router.select_stages(key)];
        stages
            .iter_mut()
            .try_for_each(|stage| stage.config.set_option(key, value))
    }

    /// A pipeline without Kafka accepts and ignores it, so that one scenario serves every pipeline.
    fn set_kafka_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        if key != PARTITIONS_KEY {
            return Err(BadInput::unknown("setting", key, [PARTITIONS_KEY]));
        }
        let count = value.parse::<NonZeroU32>().ok();
        let count = count
            .filter(|count| count.get() <= MAX_PARTITION_COUNT)
            .ok_or_else(|| {
                BadInput(format!(
                    "`{key}: {value}` is not valid: give a number from 1 to {MAX_PARTITION_COUNT}"
                ))
            })?;
        self.requested_partition_count = Some(count);
        Ok(())
    }

    pub fn set_bucket_count(&mut self, bucket_count: NonZeroU32) -> Result<(), BadInput> {
        self.stages
            .iter_mut()
            .try_for_each(|stage| stage.config.set_bucket_count(bucket_count))
    }

    /// Call it after the last edit, and before [`Self::bind_endpoints`].
    pub fn finalize(&mut self) -> Result<(), BadInput> {
        self.stages.iter_mut().try_for_each(|stage| stage.config.finalize())
    }

    /// Every effective setting but the connections, with secrets masked.
    pub fn list_settings(&self) -> BTreeMap<String, String> {
        let mut settings = BTreeMap::from_iter(self.stages.iter().flat_map(|stage| stage.config.list_settings()));
        if self.has_kafka() {
            settings.insert(PARTITIONS_KEY.to_owned(), self.get_partition_count().to_string());
        }
        settings
    }

    /// The stage that `node` is or belongs to. For `pipeline`, and for an unknown name, it is `pipeline`.
    pub fn find_stage_name(&self, node: &NodeName) -> NodeName {
        let owner = self
            .stages
            .iter()
            .find(|stage| !node.is_pipeline() && stage.has_node(node));
        owner.map_or_else(NodeName::for_pipeline, |stage| stage.name.clone())
    }

    /// Fails if the pipeline has no such node, or the node cannot undergo `action`.
    pub fn check_action(&self, node: &NodeName, action: NodeAction) -> Result<(), BadInput> {
        let mut affected_stages = self.stages.iter().filter(|stage| stage.has_node(node)).peekable();
        if affected_stages.peek().is_none() {
            return Err(self.describe_unknown_node(node));
        }
        affected_stages.try_for_each(|stage| stage.config.check_action(action))
    }

    fn describe_unknown_node(&self, node: &NodeName) -> BadInput {
        let mut names = indexmap::indexset!["pipeline"];
        for stage in &self.stages {
            names.insert(stage.name.as_str());
            names.extend(stage.inner_nodes.iter().map(NodeName::as_str));
        }
        let unknown = BadInput::unknown(
            "node",
            node.as_str(),
            names.iter().copied().chain(["source", "fe1", "be1"]),
        );
        BadInput(format!(
            "{unknown} (the pipeline {} has {})",
            self.pipeline_name,
            Vec::from_iter(names).join(", ")
        ))
    }

    pub fn bind_endpoints(&self, binding: &Binding) -> Result<BoundPipeline, BadInput> {
        let bound_configs = self.stages.iter().map(|stage| stage.config.bind_endpoints(binding));
        self.merge_bound_configs(bound_configs.collect::<Result<_, _>>()?)
    }

    /// `bound_configs` has one entry for each stage.
    pub(super) fn merge_bound_configs(&self, bound_configs: Vec<BoundConfig>) -> Result<BoundPipeline, BadInput> {
        let mut mappings = Vec::new();
        let mut added_delays = Vec::new();
        let mut table_filters = Vec::new();
        let mut texts = Vec::new();
        let mut all_overrides = Vec::new();
        let mut all_notes = Vec::new();
        let mut all_statements = Vec::new();
        for bound_config in bound_configs {
            let BoundConfig {
                contract,
                text,
                overrides,
                notes,
                target_statements,
                ..
            } = bound_config;
            match contract {
                StageContract::Mapping(contract) => mappings.push(*contract),
                StageContract::PassThrough {
                    max_delay,
                    table_filter,
                } => {
                    added_delays.push(max_delay);
                    table_filters.extend(table_filter);
                }
            }
            texts.push(text);
            all_overrides.extend(overrides);
            all_notes.extend(notes);
            all_statements.extend(target_statements);
        }
        let missing_mapping = || BadInput(format!("no stage of {} says which rows land where", self.pipeline_name));
        let mut contract = mappings.pop().ok_or_else(missing_mapping)?;
        if let Some(earlier) = mappings.pop() {
            contract = contract.prepend_stage(earlier)?;
        }
        added_delays.into_iter().for_each(|delay| contract.add_delay(delay));
        contract.plan = table_filters.into_iter().fold(contract.plan, Plan::restrict_tables);
        Ok(BoundPipeline {
            contract,
            texts,
            overrides: all_overrides,
            notes: all_notes,
            target_statements: all_statements,
        })
    }
}

/// How rows get from one stage to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hop {
    /// By the tools' own means, which the harness neither provides nor observes.
    Direct,
    Kafka,
}
