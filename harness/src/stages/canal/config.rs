//! Canal's settings for one run.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cdcbench_pipeline_config::secret::{redact_setting, register_setting};

use super::keys::{GET_TIMEOUT_KEY, HASH_KEY, LINGER_KEY, PARTITIONS_KEY, format_setting_key, parse_setting_key};
use super::rebind::{build_table_filter, connect_servers, edit_properties, filter_statements, move_databases};
use super::stage::CanalStage;
use super::{Installation, is_canal_file};
use crate::env::kafka::format_properties;
use crate::input::{self, BadInput};
use crate::model::{Binding, MessageFeature, MessageFormat};
use crate::process::Supervisor;
use crate::stages::edited_properties::{EditedProperties, mask_secrets};
use crate::stages::kafka_connect::{Properties, parse_properties, trim_and_register_values};
use crate::stages::overrides::describe_overrides;
use crate::stages::pipeline_file::Overlay;
use crate::stages::{BoundConfig, KafkaOutput, PipelineStage, StageConfig, StageContext, StageContract};

/// Canal sleeps this long after it finds no change.
const IDLE_SLEEP: Duration = Duration::from_millis(100);
/// The timers that hold a change back, with Canal's and its producer's defaults in milliseconds.
const DELAY_KEYS: [(&str, u64); 2] = [(GET_TIMEOUT_KEY, 100), (LINGER_KEY, 0)];

/// The user's `instance.properties`.
pub(super) struct InstanceFile {
    /// Names it in messages.
    pub origin: String,
    pub properties: Properties,
}

impl InstanceFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let origin = path.display().to_string();
        let properties = parse_instance_file(&input::read_text(path)?);
        Ok(Self {
            properties: properties.map_err(|error| BadInput(format!("{origin}: {error}")))?,
            origin,
        })
    }
}

/// Leaves out the properties with empty values, which Canal treats as absent.
pub(super) fn parse_instance_file(text: &str) -> Result<Properties, BadInput> {
    if !is_canal_file(text) {
        return Err(BadInput::new(
            "expected Canal's `instance.properties`, but no key starts with `canal.instance.` or `canal.mq.`",
        ));
    }
    let mut properties = parse_properties(text).map_err(BadInput)?;
    trim_and_register_values(&mut properties);
    properties.retain(|_, value| !value.is_empty());
    Ok(properties)
}

#[derive(Clone)]
pub(super) struct CanalConfig {
    installation: Installation,
    users_file: Option<Arc<InstanceFile>>,
    is_private_source: bool,
    /// From the scenario and `--set`.
    requested: Properties,
    stages: Vec<(Arc<CanalStage>, Binding)>,
}

impl CanalConfig {
    pub fn new(installation: Installation, users_file: Option<Arc<InstanceFile>>, context: StageContext) -> Self {
        Self {
            installation,
            users_file,
            is_private_source: context.is_private_source,
            requested: Properties::new(),
            stages: Vec::new(),
        }
    }

    fn get_file_properties(&self) -> Option<&Properties> {
        self.users_file.as_ref().map(|file| &file.properties)
    }

    fn get_file_value(&self, key: &str) -> Option<&str> {
        self.get_file_properties()?.get(key).map(String::as_str)
    }

    fn add_origin(&self, error: BadInput) -> BadInput {
        match &self.users_file {
            Some(file) => BadInput(format!("{}: {error}", file.origin)),
            None => error,
        }
    }

    fn edit_properties(&self) -> Result<EditedProperties, BadInput> {
        let edited = edit_properties(self.get_file_properties(), &self.requested);
        let mut edited = edited.map_err(|error| self.add_origin(error))?;
        if !self.is_private_source {
            filter_statements(&mut edited);
        }
        Ok(edited)
    }

    fn bind(&self, binding: &Binding) -> Result<(BoundConfig, Properties), BadInput> {
        let mut edited = self.edit_properties()?;
        connect_servers(&mut edited, binding)?;
        let find_overrides = |file| edited.find_overrides(file, format_setting_key);
        let mut overrides = self.get_file_properties().map_or_else(Vec::new, find_overrides);
        let mut properties = edited.properties;
        properties.retain(|_, value| !value.is_empty());
        let database_overrides = move_databases(&mut properties, &binding.namespace);
        overrides.extend(database_overrides.map_err(|error| self.add_origin(error))?);
        let bound_config = BoundConfig {
            contract: StageContract::PassThrough {
                max_delay: read_max_delay(&properties),
                table_filter: Some(build_table_filter(&properties)?),
            },
            file_name: "instance.properties",
            text: format_properties(mask_secrets(&properties)),
            notes: describe_overrides(&overrides),
            overrides,
            target_statements: Vec::new(),
        };
        Ok((bound_config, properties))
    }
}

fn read_max_delay(properties: &Properties) -> Option<Duration> {
    let mut max_delay = IDLE_SLEEP;
    for (key, default) in DELAY_KEYS {
        let milliseconds = properties.get(key).map_or(Some(default), |value| value.parse().ok())?;
        max_delay += Duration::from_millis(milliseconds);
    }
    Some(max_delay)
}

impl StageConfig for CanalConfig {
    fn clone_box(&self) -> Box<dyn StageConfig> {
        Box::new(self.clone())
    }

    /// It is a part of a pipeline file, which configures the apply stage.
    fn apply_overlay(&mut self, _overlay: &Overlay) -> Result<(), BadInput> {
        Ok(())
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        register_setting(key, value);
        let property = parse_setting_key(key.trim(), value.trim())?;
        self.requested.insert(property, value.trim().to_owned());
        Ok(())
    }

    fn finalize(&mut self) -> Result<(), BadInput> {
        self.edit_properties().map(drop)
    }

    fn list_settings(&self) -> BTreeMap<String, String> {
        let properties = self.edit_properties().map(|edited| edited.properties);
        let properties = properties.unwrap_or_default();
        let format_setting = |(key, value): (&String, &String)| (format_setting_key(key), redact_setting(key, value));
        let settings = properties.iter().filter(|(_, value)| !value.is_empty());
        settings.map(format_setting).collect()
    }

    /// One partition is the default, since nothing in a message orders it against those of other partitions.
    fn describe_output(&self) -> KafkaOutput {
        let hashed_count = self.get_file_value(HASH_KEY).and(self.get_file_value(PARTITIONS_KEY));
        let hashed_count = hashed_count.and_then(|count| count.parse().ok());
        let features = [
            MessageFeature::NoSchemas,
            MessageFeature::PlainDecimals,
            MessageFeature::TextTemporals,
            MessageFeature::UnderscoredTopics,
            MessageFeature::NoSnapshot,
            MessageFeature::CanalValues,
        ];
        KafkaOutput {
            format: MessageFormat::CanalJson,
            features: features.into(),
            partition_count: hashed_count.or(Some(NonZeroU32::MIN)),
            ..KafkaOutput::default()
        }
    }

    fn bind_endpoints(&self, binding: &Binding) -> Result<BoundConfig, BadInput> {
        self.bind(binding).map(|(bound_config, _)| bound_config)
    }

    fn create_stage(
        &mut self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> Result<(Arc<dyn PipelineStage>, BoundConfig)> {
        let (bound_config, properties) = self.bind(binding)?;
        let stage = Arc::new(CanalStage::new(supervisor, &self.installation, binding)?);
        stage.write_properties(&properties)?;
        self.stages.push((stage.clone(), binding.clone()));
        Ok((stage, bound_config))
    }

    fn redeploy(&self) -> Result<()> {
        for (stage, binding) in &self.stages {
            let (_, properties) = self.bind(binding)?;
            stage.write_properties(&properties)?;
        }
        Ok(())
    }
}
