//! The pipeline file as a stage's configuration, for the tools that read it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::{Connector, Document, Overlay};
use crate::input::BadInput;
use crate::model::{Binding, Contract, DeliveryMode, KafkaClient, MessageFeature, MessageFeatures, MessageFormat};
use crate::process::Supervisor;
use crate::stages::{
    BoundConfig, KafkaOutput, NodeAction, PipelineStage, StageConfig, StageContext, StageContract, StageRole, Tool,
    ToolDescription, ToolRequest,
};

/// What differs among the tools that are configured by a pipeline file.
pub(in crate::stages) trait PipelineFileTool: Send + Sync {
    fn describe(&self) -> ToolDescription;

    /// Checks the user's file before any edit.
    fn check_original(&self, document: &Document) -> Result<(), BadInput> {
        document.check_options()
    }

    /// Checks the edited settings, and adds the tool's defaults.
    fn adapt(&self, document: &mut Document, context: StageContext) -> Result<(), BadInput>;

    /// The copy of `document` that the tool runs.
    fn rebind(&self, document: &Document, binding: &Binding) -> Result<Document, BadInput> {
        document.rebind(binding)
    }

    fn get_timing(&self, copy: &Document) -> Timing;

    /// Whether the target tables have only the columns that the file gives them.
    fn follows_file_schema(&self) -> bool {
        true
    }

    /// What [`Document::set`] calls the setting that `--set` spells `TOOL.name`, if the tool has one.
    fn find_own_key(&self, _name: &str) -> Option<String> {
        None
    }

    /// What it writes as a capture stage, if its pipeline file does not decide that.
    fn describe_messages(&self) -> Option<(MessageFormat, MessageFeatures)> {
        None
    }

    fn check_action(&self, _document: &Document, _action: NodeAction) -> Result<(), BadInput> {
        Ok(())
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        copy: &Document,
    ) -> Result<Arc<dyn PipelineFileStage>>;
}

pub(in crate::stages) trait PipelineFileStage: PipelineStage {
    /// Replaces the file from which it next starts.
    fn redeploy(&self, copy: &Document) -> Result<()>;
}

/// See the fields of these names in [`Contract`] and [`DeliveryMode`].
pub(in crate::stages) struct Timing {
    pub max_delay: Option<Duration>,
    pub timer_period: Option<Duration>,
}

/// A tool together with the user's pipeline file, if there is one.
pub(in crate::stages) struct ToolWithFile {
    pub tool: Arc<dyn PipelineFileTool>,
    pub role: StageRole,
    pub users_file: Option<Document>,
}

impl ToolWithFile {
    pub fn read(tool: impl PipelineFileTool + 'static, request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
        Ok(Arc::new(Self {
            tool: Arc::new(tool),
            role: request.role,
            users_file: request.config_path.map(Document::read).transpose()?,
        }))
    }
}

impl Tool for ToolWithFile {
    fn describe(&self) -> ToolDescription {
        let mut description = self.tool.describe();
        description.reads_pipeline_file = true;
        if let Some(file) = &self.users_file {
            description.sources.retain(|&source| file.reads(source));
        }
        description
    }

    fn create_config(&self, context: StageContext) -> Result<Box<dyn StageConfig>, BadInput> {
        let mut document = self
            .users_file
            .clone()
            .unwrap_or_else(|| Document::default_for(context.source));
        self.tool.check_original(&document)?;
        if self.role != StageRole::Apply && document.connector() == Connector::Kafka {
            return Err(BadInput::new(
                "a file whose source has type `kafka` configures an apply stage; give `--pipeline CAPTURE+APPLY`",
            ));
        }
        if self.role != StageRole::Capture && document.writes_kafka() {
            return Err(BadInput::new(
                "a file whose sink has type `kafka` configures a capture stage; give `--pipeline CAPTURE+APPLY`",
            ));
        }
        match self.role {
            StageRole::Whole => {}
            StageRole::Capture => document.produce_to_kafka(),
            StageRole::Apply => document.consume_from_kafka(context.source),
        }
        Ok(Box::new(PipelineFileConfig {
            tool: self.tool.clone(),
            role: self.role,
            context,
            document,
            stages: Vec::new(),
        }))
    }
}

#[derive(Clone)]
struct PipelineFileConfig {
    tool: Arc<dyn PipelineFileTool>,
    role: StageRole,
    context: StageContext,
    /// Not rebound.
    document: Document,
    stages: Vec<(Arc<dyn PipelineFileStage>, Binding)>,
}

impl PipelineFileConfig {
    fn describe_copy(&self, copy: &Document) -> Result<BoundConfig, BadInput> {
        Ok(BoundConfig {
            contract: StageContract::Mapping(Box::new(self.build_contract(copy)?)),
            file_name: "pipeline.yaml",
            text: copy.to_yaml(),
            overrides: copy.get_overrides().to_vec(),
            notes: copy.list_notes(),
            target_statements: Vec::new(),
        })
    }

    fn build_contract(&self, copy: &Document) -> Result<Contract, BadInput> {
        let Timing {
            max_delay,
            timer_period,
        } = self.tool.get_timing(copy);
        let is_batch = copy.has_effective_value("scan.startup.mode", "snapshot");
        let semantics = self.document.read_semantics();
        Ok(Contract {
            plan: super::read_plan(&copy.to_effective_value())?,
            file_route_count: semantics.routes.len(),
            semantics,
            delivery_mode: if is_batch {
                DeliveryMode::Batch
            } else {
                DeliveryMode::Stream { max_delay }
            },
            timer_period,
            mirrors_schema: self.tool.follows_file_schema() && self.document.mirrors_schema(),
        })
    }
}

impl StageConfig for PipelineFileConfig {
    fn clone_box(&self) -> Box<dyn StageConfig> {
        Box::new(self.clone())
    }

    fn apply_overlay(&mut self, overlay: &Overlay) -> Result<(), BadInput> {
        self.document.merge(overlay)
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        let client = self.role.get_kafka_client();
        let key = client.map_or(key, |client| client.strip_stage_name(key.trim()));
        let own_name = key.trim().strip_prefix(&format!("{}.", self.tool.describe().name));
        let own_key = own_name.and_then(|name| self.tool.find_own_key(name));
        self.document.set(own_key.as_deref().unwrap_or(key), value)
    }

    fn set_bucket_count(&mut self, bucket_count: NonZeroU32) -> Result<(), BadInput> {
        if self.role == StageRole::Capture {
            return Ok(());
        }
        self.document.set_bucket_count(bucket_count)
    }

    fn finalize(&mut self) -> Result<(), BadInput> {
        self.document.expand_variables()?;
        self.tool.adapt(&mut self.document, self.context)
    }

    fn list_settings(&self) -> BTreeMap<String, String> {
        let settings = self.document.settings();
        if self.role != StageRole::Capture {
            return settings;
        }
        // The plain keys are the apply stage's.
        let tool_name = self.tool.describe().name;
        let qualify = |key: String| match key.strip_prefix("driver.") {
            Some(name) => format!("{tool_name}.{name}"),
            None => format!("{}.{key}", KafkaClient::Capture.get_stage_name()),
        };
        settings.into_iter().map(|(key, value)| (qualify(key), value)).collect()
    }

    fn request_features(&mut self, features: &[MessageFeature]) {
        self.document.request_features(features);
    }

    fn describe_output(&self) -> KafkaOutput {
        let output = self.document.describe_output();
        match self.tool.describe_messages() {
            Some((format, features)) => KafkaOutput {
                format,
                features,
                ..output
            },
            None => output,
        }
    }

    fn check_action(&self, action: NodeAction) -> Result<(), BadInput> {
        self.tool.check_action(&self.document, action)
    }

    fn bind_endpoints(&self, binding: &Binding) -> Result<BoundConfig, BadInput> {
        self.describe_copy(&self.tool.rebind(&self.document, binding)?)
    }

    fn create_stage(
        &mut self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> Result<(Arc<dyn PipelineStage>, BoundConfig)> {
        let copy = self.tool.rebind(&self.document, binding)?;
        let stage = self.tool.create_stage(supervisor, binding, &copy)?;
        self.stages.push((stage.clone(), binding.clone()));
        Ok((stage, self.describe_copy(&copy)?))
    }

    fn redeploy(&self) -> Result<()> {
        for (stage, binding) in &self.stages {
            stage.redeploy(&self.tool.rebind(&self.document, binding)?)?;
        }
        Ok(())
    }
}
