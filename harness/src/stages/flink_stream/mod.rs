//! The DataStream job of `examples/flink-stream` as an apply stage.

mod jar;
mod job_file;
mod keys;
mod mistakes;
mod project_files;
mod rebind;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cdcbench_pipeline_config::secret::redact_setting;
use jar::{JobJar, PROPERTIES_FILE_NAME, Submitter};
use job_file::JobFile;
use keys::CHECKPOINT_INTERVAL;

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, TargetTable, ToolAdapter, create_adapted_tool};
use super::file_format::FileFormat;
use super::flink::{self, Connector, Deployment, FlinkSettings, FlinkStage, Installation};
use super::flink_doris::CheckpointSettings;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::tool_home::Jar;
use super::{NodeAction, StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::env::kafka::format_properties;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode, MessageFeature};
use crate::process::Supervisor;

const NAME: &str = "flink-stream";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Apply],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: mistakes::recognizes,
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: Some(|| FlinkStream::find(JobFile::build_default()).map(drop)),
};

struct FlinkStream {
    installation: Arc<Installation>,
    doris_connector: Jar,
    kafka_connector: Jar,
    job_jar: JobJar,
    file: JobFile,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    if let Some(argument) = request.get_argument() {
        return Err(BadInput(format!(
            "`{NAME}` takes no argument, but has `{argument}`; run a jar of your own through a driver file"
        )));
    }
    let file = match request.config_path {
        Some(path) => JobFile::read(path)?,
        None => JobFile::build_default(),
    };
    Ok(create_adapted_tool(FlinkStream::find(file)?))
}

impl FlinkStream {
    fn find(file: JobFile) -> Result<Self, BadInput> {
        let installation = Installation::find()?;
        let doris_connector = installation.find_connector(Connector::Doris)?;
        Ok(Self {
            kafka_connector: installation.find_connector(Connector::Kafka)?,
            job_jar: JobJar::locate(flink::list_jars(&doris_connector))?,
            installation: Arc::new(installation),
            doris_connector,
            file,
        })
    }

    fn resolve_flink_settings(&self, document: &Document) -> Result<FlinkSettings, BadInput> {
        FlinkSettings::resolve(&self.installation, document, &self.file.list_flink_settings())
    }
}

impl ToolAdapter for FlinkStream {
    type Deployment = Deployment;
    type Stage = FlinkStage;

    const TRANSLATED_OPTIONS: &[&str] = keys::TRANSLATED_OPTIONS;

    fn describe(&self) -> ToolDescription {
        ToolDescription {
            requested_features: vec![MessageFeature::Schemas],
            ..self.installation.describe_tool(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        self.file.describe_mapping()
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        keys::check_setting(name, value)
    }

    fn list_settings(&self, requested: &Settings, document: &Document, _context: StageContext) -> Settings {
        let job_settings = self.file.list_effective(requested, document).into_iter();
        let mut settings = Settings::from_iter(job_settings.map(|(key, value)| (format!("{NAME}.{key}"), value)));
        // `bind` reports an error.
        if let Ok(flink_settings) = self.resolve_flink_settings(document) {
            settings.extend(flink_settings.list_settings());
        }
        settings
    }

    fn check_action(&self, document: &Document, _action: NodeAction) -> Result<(), BadInput> {
        flink::check_action(document)
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Deployment>, BadInput> {
        let settings = self.resolve_flink_settings(request.document)?;
        if !settings.has_checkpoints() {
            return Err(BadInput(format!(
                "{NAME} saves offsets and commits loads only at checkpoints; set `{CHECKPOINT_INTERVAL}`"
            )));
        }
        let checkpoints = CheckpointSettings {
            interval: settings.find_checkpoint_interval(),
            min_pause: settings.get_min_pause(),
        };
        let job = self.file.rebind(request, &settings.list_settings())?;
        let shown_properties = job
            .properties
            .iter()
            .map(|(key, value)| (key, redact_setting(key, value)));
        let submitter = Submitter {
            job_jar: self.job_jar.clone(),
            properties: format_properties(&job.properties),
            doris_password: request.binding.doris.account.password.clone(),
        };
        Ok(BoundTool {
            file_name: PROPERTIES_FILE_NAME,
            text: format_properties(shown_properties),
            overrides: job.overrides,
            notes: [job.notes, settings.list_notes()].concat(),
            delivery_mode: DeliveryMode::Stream {
                max_delay: job.sink.compute_max_delay(checkpoints),
            },
            timer_period: job.sink.find_timer_period(checkpoints),
            tables_to_create: request.tables.iter().map(TargetTable::with_shard_column).collect(),
            deployment: Deployment {
                settings,
                submitter: Arc::new(submitter),
                connectors: vec![self.doris_connector.clone(), self.kafka_connector.clone()],
                tool_version: format!(
                    "{NAME} {} with Doris connector {} and Kafka connector {}",
                    env!("CARGO_PKG_VERSION"),
                    self.doris_connector.version,
                    self.kafka_connector.version
                ),
                stall_reason: None,
            },
        })
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        _binding: &Binding,
        deployment: Deployment,
    ) -> anyhow::Result<Arc<FlinkStage>> {
        Ok(Arc::new(FlinkStage::new(supervisor, &self.installation, deployment)?))
    }

    fn redeploy(stage: &FlinkStage, deployment: Deployment) -> anyhow::Result<()> {
        stage.redeploy(deployment)
    }
}
