//! Debezium on Kafka Connect as a capture stage.

mod config;
mod file;
mod flavor;
mod keys;
mod message_features;
mod mistakes;
mod rebind;
mod table_lists;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use config::DebeziumConfig;
use file::ConnectorFile;
use flavor::Flavor;

use super::doris_connector::is_sink_file;
use super::file_format::FileFormat;
use super::kafka_connect::{CLASS_KEY, WORKER_NODE};
use super::registry::Registration;
use super::{SourceRequirements, StageConfig, StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::NodeName;

const NAME: &str = "debezium";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Capture],
    construct: create_tool,
    file_format: Some(FileFormat {
        // A file with any other class is then rejected with the classes that exist.
        recognizes: |text| text.contains(CLASS_KEY) && !is_sink_file(text),
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: None,
};

struct Debezium {
    users_file: Option<Arc<ConnectorFile>>,
}

pub fn find_connector_class(source: Engine) -> Option<&'static str> {
    Flavor::for_engine(source).ok().map(|flavor| flavor.connector_class)
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    request.reject_argument()?;
    let users_file = request.config_path.map(ConnectorFile::read).transpose()?;
    Ok(Arc::new(Debezium {
        users_file: users_file.map(Arc::new),
    }))
}

impl Tool for Debezium {
    fn describe(&self) -> ToolDescription {
        let mut description = ToolDescription {
            // Without it, an update lacks each unchanged TOAST value.
            requirements: SourceRequirements {
                full_replica_identity: true,
            },
            inner_nodes: vec![NodeName::new(WORKER_NODE)],
            is_connector: true,
            ..ToolDescription::new(NAME)
        };
        if let Some(file) = &self.users_file {
            description.sources = vec![file.flavor.engine];
        }
        description
    }

    fn create_config(&self, context: StageContext) -> Result<Box<dyn StageConfig>, BadInput> {
        Ok(Box::new(DebeziumConfig::new(self.users_file.clone(), context)?))
    }
}
