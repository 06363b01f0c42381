//! Canal as a capture stage.

mod config;
mod keys;
mod log;
mod mistakes;
mod rebind;
mod stage;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::sync::Arc;

use config::{CanalConfig, InstanceFile};

use super::file_format::FileFormat;
use super::registry::Registration;
use super::tool_home::{HostJava, ToolHome};
use super::{StageConfig, StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::engine::Engine;
use crate::input::BadInput;

const NAME: &str = "canal";
const HOME: ToolHome = ToolHome {
    variable: "CANAL_HOME",
    description: "an unpacked `canal.deployer-1.1.8.tar.gz`, from https://github.com/alibaba/canal/releases",
};

pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Capture],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: is_canal_file,
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: Some(|| Installation::find().map(drop)),
};

#[derive(Clone)]
struct Installation {
    home: PathBuf,
    version: String,
}

impl Installation {
    fn find() -> Result<Self, BadInput> {
        let deployer_jar = HOME.find_jar("lib", "canal.deployer-")?;
        HOME.find_jar("plugin", "connector.kafka-")?;
        Ok(Self {
            home: HOME.find_directory()?,
            version: deployer_jar.version,
        })
    }
}

struct Canal {
    installation: Installation,
    users_file: Option<Arc<InstanceFile>>,
}

fn is_canal_file(text: &str) -> bool {
    let is_canal_key = |line: &str| line.starts_with("canal.instance.") || line.starts_with("canal.mq.");
    text.lines().map(str::trim_start).any(is_canal_key)
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    request.reject_argument()?;
    let users_file = request.config_path.map(InstanceFile::read).transpose()?;
    Ok(Arc::new(Canal {
        installation: Installation::find()?,
        users_file: users_file.map(Arc::new),
    }))
}

impl Tool for Canal {
    fn describe(&self) -> ToolDescription {
        let home = &self.installation.home;
        ToolDescription {
            sources: vec![Engine::Mariadb, Engine::Mysql],
            input_directories: vec![home.join("lib"), home.join("plugin")],
            missing_java: HostJava::find(NAME).err(),
            ..ToolDescription::new(NAME)
        }
    }

    fn create_config(&self, context: StageContext) -> Result<Box<dyn StageConfig>, BadInput> {
        let config = CanalConfig::new(self.installation.clone(), self.users_file.clone(), context);
        Ok(Box::new(config))
    }
}
