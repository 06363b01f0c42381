//! doris-kafka-connector on Kafka Connect as an apply stage.

mod file;
mod keys;
mod mistakes;
mod rebind;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::Result;
use file::SinkFile;

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::file_format::FileFormat;
use super::kafka_connect::{ConnectStage, ConnectorKind, Deployment, SinkPlugin, WORKER_PREFIX};
use super::pipeline_file::Document;
use super::registry::Registration;
use super::tool_home::{Jar, ToolHome};
use super::{StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::input::BadInput;
use crate::model::{Binding, MessageFeature};
use crate::process::Supervisor;

const NAME: &str = "doris-connector";
const CONNECTOR_CLASS: &str = "org.apache.doris.kafka.connector.DorisSinkConnector";
const HOME: ToolHome = ToolHome {
    variable: "DORIS_CONNECTOR_HOME",
    description: "a directory with one `doris-kafka-connector-VERSION.jar`, from https://doris.apache.org/download",
};

pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Apply],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: is_sink_file,
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: Some(|| find_jar().map(drop)),
};

struct DorisConnector {
    jar: Jar,
    users_file: Option<SinkFile>,
}

/// Connect also accepts a class by its simple name, with or without `Connector`.
pub(super) fn is_sink_file(text: &str) -> bool {
    text.contains("connector.class") && text.contains("DorisSink")
}

fn find_jar() -> Result<Jar, BadInput> {
    HOME.find_jar("", "doris-kafka-connector-")
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    request.reject_argument()?;
    Ok(create_adapted_tool(DorisConnector {
        users_file: request.config_path.map(SinkFile::read).transpose()?,
        jar: find_jar()?,
    }))
}

impl ToolAdapter for DorisConnector {
    type Deployment = Deployment;
    type Stage = ConnectStage;

    const TRANSLATED_OPTIONS: &[&str] = &settings::TRANSLATED_OPTIONS;

    fn describe(&self) -> ToolDescription {
        let needs_schemas = self.users_file.as_ref().is_none_or(SinkFile::needs_schemas);
        let feature = if needs_schemas {
            MessageFeature::Schemas
        } else {
            MessageFeature::NoSchemas
        };
        ToolDescription {
            is_connector: true,
            input_directories: Vec::from_iter(self.jar.path.parent().map(Into::into)),
            requested_features: vec![feature],
            ..ToolDescription::new(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        self.users_file
            .as_ref()
            .map_or(FileMapping::NoFile, SinkFile::describe_mapping)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        keys::check_setting(name, value)
    }

    fn list_settings(&self, requested: &Settings, document: &Document, _context: StageContext) -> Settings {
        let connector = settings::edit_properties(self.users_file.as_ref(), requested, document);
        let mut settings = connector.map(|edited| edited.properties).unwrap_or_default();
        for (key, value) in settings::list_worker_settings(requested) {
            settings.insert(format!("{WORKER_PREFIX}{key}"), value);
        }
        let qualify = |(key, value): (String, String)| (format!("{NAME}.{key}"), value);
        settings.into_iter().map(qualify).collect()
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Deployment>, BadInput> {
        rebind::bind_connectors(self.users_file.as_ref(), request)
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        deployment: Deployment,
    ) -> Result<Arc<ConnectStage>> {
        let kind = ConnectorKind::Sink(SinkPlugin {
            jar: self.jar.clone(),
            connector_class: CONNECTOR_CLASS,
        });
        let stage = ConnectStage::new("doris-kafka-connector", kind, supervisor, binding, deployment)?;
        Ok(Arc::new(stage))
    }

    fn redeploy(stage: &ConnectStage, deployment: Deployment) -> Result<()> {
        stage.redeploy(deployment);
        Ok(())
    }
}
