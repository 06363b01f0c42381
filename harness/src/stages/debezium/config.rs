//! Debezium's settings for one run.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cdcbench_pipeline_config::secret::{redact_setting, register_setting};

use super::NAME;
use super::file::ConnectorFile;
use super::flavor::{Flavor, Log};
use super::keys::{PARTITIONS_KEY, check_settable};
use super::message_features::{detect_features, list_feature_properties};
use super::rebind::{edit_properties, rebind_properties};
use super::table_lists::build_table_filter;
use crate::input::BadInput;
use crate::model::{Binding, MessageFeature, MessageFormat};
use crate::process::Supervisor;
use crate::stages::edited_properties::{EditedProperties, collect_properties, has_value};
use crate::stages::kafka_connect::{
    ConnectStage, ConnectorKind, Deployment, Properties, WORKER_DEFAULTS, WORKER_PREFIX, format_connector,
    is_reserved_worker_key,
};
use crate::stages::overrides::describe_overrides;
use crate::stages::pipeline_file::Overlay;
use crate::stages::{
    BoundConfig, KafkaOutput, NodeAction, PipelineStage, Publication, StageConfig, StageContext, StageContract,
};

/// The timers that hold a change back, with Debezium's and Kafka's defaults in milliseconds.
const DELAY_KEYS: [(&str, u64); 2] = [("poll.interval.ms", 500), ("producer.override.linger.ms", 5)];

#[derive(Clone)]
pub(super) struct DebeziumConfig {
    flavor: &'static Flavor,
    users_file: Option<Arc<ConnectorFile>>,
    has_external_connect: bool,
    /// Used if there is no `users_file`.
    default_properties: Properties,
    /// From the scenario and `--set`.
    requested: Properties,
    worker_settings: Properties,
    stages: Vec<(Arc<ConnectStage>, Binding)>,
}

impl DebeziumConfig {
    pub fn new(users_file: Option<Arc<ConnectorFile>>, context: StageContext) -> Result<Self, BadInput> {
        let flavor = Flavor::for_engine(context.source)?;
        if let Some(file) = users_file.as_ref().filter(|file| file.flavor.engine != context.source) {
            return Err(BadInput(format!(
                "{}: its connector reads {}, but this run needs {}; use --source",
                file.origin, file.flavor.engine, context.source
            )));
        }
        let worker_defaults = WORKER_DEFAULTS.into_iter().filter(|_| !context.has_external_connect);
        Ok(Self {
            flavor,
            users_file,
            has_external_connect: context.has_external_connect,
            default_properties: collect_properties(flavor.list_defaults()),
            requested: Properties::new(),
            worker_settings: collect_properties(worker_defaults),
            stages: Vec::new(),
        })
    }

    fn add_origin(&self, error: BadInput) -> BadInput {
        match &self.users_file {
            Some(file) => BadInput(format!("{}: {error}", file.origin)),
            None => error,
        }
    }

    fn edit_properties(&self) -> Result<EditedProperties, BadInput> {
        let properties = match &self.users_file {
            Some(file) => file.properties.clone(),
            None => self.default_properties.clone(),
        };
        edit_properties(self.flavor, properties, &self.requested).map_err(|error| self.add_origin(error))
    }

    fn set_worker_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        let reason = if self.has_external_connect {
            "settings of your own Connect workers are never changed"
        } else if is_reserved_worker_key(key) {
            "the run fills it in from its own environment"
        } else {
            self.worker_settings.insert(key.to_owned(), value.to_owned());
            return Ok(());
        };
        Err(BadInput(format!(
            "`{NAME}.{WORKER_PREFIX}{key}` cannot be set: {reason}"
        )))
    }

    fn bind(&self, binding: &Binding) -> Result<(BoundConfig, Deployment), BadInput> {
        let file = self.users_file.as_ref().map(|file| &file.properties);
        let rebound = rebind_properties(self.edit_properties()?, self.flavor, file, binding);
        let (properties, overrides) = rebound.map_err(|error| self.add_origin(error))?;
        let table_filter = build_table_filter(&properties, self.flavor.log).map_err(|error| self.add_origin(error))?;
        let bound_config = BoundConfig {
            contract: StageContract::PassThrough {
                max_delay: read_max_delay(&properties),
                table_filter: Some(table_filter),
            },
            file_name: "connector.json",
            text: format_connector(&properties),
            notes: describe_overrides(&overrides),
            overrides,
            target_statements: Vec::new(),
        };
        let deployment = Deployment {
            connectors: vec![properties],
            worker: self.worker_settings.clone(),
        };
        Ok((bound_config, deployment))
    }
}

fn read_max_delay(properties: &Properties) -> Option<Duration> {
    let read_milliseconds = |(key, default)| properties.get(key).map_or(Some(default), |value| value.parse().ok());
    let delays = DELAY_KEYS.map(read_milliseconds);
    delays.into_iter().map(|delay| delay.map(Duration::from_millis)).sum()
}

impl StageConfig for DebeziumConfig {
    fn clone_box(&self) -> Box<dyn StageConfig> {
        Box::new(self.clone())
    }

    /// It is a part of a pipeline file, which configures the apply stage.
    fn apply_overlay(&mut self, _overlay: &Overlay) -> Result<(), BadInput> {
        Ok(())
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        register_setting(key, value);
        let name = key
            .trim()
            .split_once('.')
            .map(|(_, name)| name)
            .filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| BadInput(format!("write `{key}` as `{NAME}.PROPERTY`")))?;
        if let Some(worker_key) = name.strip_prefix(WORKER_PREFIX) {
            return self.set_worker_option(worker_key, value.trim());
        }
        check_settable(name)?;
        self.requested.insert(name.to_owned(), value.trim().to_owned());
        Ok(())
    }

    fn finalize(&mut self) -> Result<(), BadInput> {
        self.edit_properties().map(drop)
    }

    fn list_settings(&self) -> BTreeMap<String, String> {
        let mut settings = self
            .edit_properties()
            .map(|edited| edited.properties)
            .unwrap_or_default();
        settings.remove(PARTITIONS_KEY);
        for (key, value) in &self.worker_settings {
            settings.insert(format!("{WORKER_PREFIX}{key}"), value.clone());
        }
        let qualify = |(key, value): (&String, &String)| (format!("{NAME}.{key}"), redact_setting(key, value));
        settings.iter().map(qualify).collect()
    }

    fn request_features(&mut self, features: &[MessageFeature]) {
        let pairs = features.iter().flat_map(|&feature| list_feature_properties(feature));
        self.default_properties.extend(collect_properties(pairs.copied()));
    }

    fn describe_output(&self) -> KafkaOutput {
        let partition_count = self
            .users_file
            .as_ref()
            .and_then(|file| file.properties.get(PARTITIONS_KEY));
        let features = self
            .edit_properties()
            .map(|edited| detect_features(&edited.properties, self.flavor.log));
        KafkaOutput {
            format: MessageFormat::DebeziumJson,
            features: features.unwrap_or_default(),
            partition_count: partition_count.and_then(|count| count.parse().ok()),
            routed_databases: Vec::new(),
        }
    }

    /// In the mode `filtered`, Debezium creates a publication of the tables that exist when it starts.
    fn describe_publication(&self) -> Option<Publication> {
        let properties = self.edit_properties().ok()?.properties;
        let is_needed =
            self.flavor.log == Log::WriteAhead && !has_value(&properties, "publication.autocreate.mode", "filtered");
        is_needed.then(|| Publication {
            publishes_via_root: has_value(&properties, "publish.via.partition.root", "true"),
        })
    }

    fn check_action(&self, action: NodeAction) -> Result<(), BadInput> {
        if self.has_external_connect && action == NodeAction::Kill {
            return Err(BadInput::new(
                "a connector on your own Connect cluster cannot be killed; without `kafka.connect` in the environment \
                 file, the run starts a worker of its own",
            ));
        }
        Ok(())
    }

    fn bind_endpoints(&self, binding: &Binding) -> Result<BoundConfig, BadInput> {
        self.bind(binding).map(|(bound_config, _)| bound_config)
    }

    fn create_stage(
        &mut self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> Result<(Arc<dyn PipelineStage>, BoundConfig)> {
        let (bound_config, deployment) = self.bind(binding)?;
        let stage = Arc::new(ConnectStage::new(
            "Debezium",
            ConnectorKind::Source,
            supervisor,
            binding,
            deployment,
        )?);
        self.stages.push((stage.clone(), binding.clone()));
        Ok((stage, bound_config))
    }

    fn redeploy(&self) -> Result<()> {
        for (stage, binding) in &self.stages {
            let (_, deployment) = self.bind(binding)?;
            stage.redeploy(deployment);
        }
        Ok(())
    }
}
