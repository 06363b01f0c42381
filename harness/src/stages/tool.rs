//! What a tool implements in order to run a stage. The format of its configuration stays private to it.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cdcbench_checker::TableFilter;
use cdcbench_pipeline_config::variables::Variables;
use cdcbench_reports::history::Override;
use schemars::JsonSchema;
use serde::Deserialize;

use super::PipelineStage;
use super::pipeline_file::Overlay;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, Contract, KafkaClient, MessageFeature, MessageFeatures, MessageFormat, NodeName};
use crate::process::Supervisor;

/// An installed program, with the user's own configuration file if one was given.
pub trait Tool: Send + Sync {
    fn describe(&self) -> ToolDescription;

    /// The user's configuration, or else the tool's default for this source.
    fn create_config(&self, context: StageContext) -> Result<Box<dyn StageConfig>, BadInput>;
}

/// What is known of a tool before any setting is applied.
pub struct ToolDescription {
    /// Names it in results, and is the prefix of its settings in a pipeline of several stages.
    pub name: String,
    pub sources: Vec<Engine>,
    pub requirements: SourceRequirements,
    /// The processes that a fault can name, besides the stage as a whole.
    pub inner_nodes: Vec<NodeName>,
    /// Directories of its installation whose contents decide what a run measures.
    pub input_directories: Vec<PathBuf>,
    /// Whether it runs on Kafka Connect, which the environment then provides.
    pub is_connector: bool,
    /// Whether its configuration is a pipeline file.
    pub reads_pipeline_file: bool,
    /// Whether its configuration depends on [`crate::model::SourceLink::definitions`].
    pub needs_definitions: bool,
    /// The error to report, if it runs on Java and this machine has none.
    pub missing_java: Option<BadInput>,
    /// Whether Doris itself moves the rows. doris-sim then stands in for the tool too, so a run checks only rows.
    pub runs_in_target: bool,
    /// The feature of Doris that it is made of, if that asks more of the environment than a load does.
    pub target_feature: Option<TargetFeature>,
    /// What it asks of the capture stage's default configuration. [`crate::model::KafkaLink::features`] has the result.
    pub requested_features: Vec<MessageFeature>,
}

impl ToolDescription {
    /// Of a tool that reads every source and requires nothing.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            sources: Engine::ALL.to_vec(),
            requirements: SourceRequirements::default(),
            inner_nodes: Vec::new(),
            input_directories: Vec::new(),
            is_connector: false,
            reads_pipeline_file: false,
            needs_definitions: false,
            missing_java: None,
            runs_in_target: false,
            target_feature: None,
            requested_features: Vec::new(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetFeature {
    /// Doris reads the source's tables through a catalog.
    JdbcCatalog,
    /// Doris reads files from S3.
    BrokerLoad,
    /// Doris reads the source's log.
    StreamingJob,
}

/// What a pipeline asks of the source, beyond a log that it may read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SourceRequirements {
    /// `REPLICA IDENTITY FULL` on every PostgreSQL table.
    pub full_replica_identity: bool,
}

/// A PostgreSQL publication of all tables. A tool cannot create it, since the run's account is no superuser.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Publication {
    /// Whether a partition's changes are published as those of its root table.
    pub publishes_via_root: bool,
}

impl Publication {
    /// It is in the run's own database. This is Debezium's default, which Doris's streaming jobs cannot change.
    pub const NAME: &str = "dbz_publication";
}

/// The servers of the run that a configuration is for.
#[derive(Clone, Copy, Debug)]
pub struct StageContext {
    pub source: Engine,
    /// Whether the harness started the source, so that defaults may trust it.
    pub is_private_source: bool,
    /// Whether connectors run on the user's own Connect cluster.
    pub has_external_connect: bool,
}

impl StageContext {
    pub fn for_private_servers(source: Engine) -> Self {
        Self {
            source,
            is_private_source: true,
            has_external_connect: false,
        }
    }
}

/// The part of the path from the source to Doris that a stage covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageRole {
    Whole,
    /// From the source to Kafka.
    Capture,
    /// From Kafka to Doris.
    Apply,
}

impl StageRole {
    pub fn get_kafka_client(self) -> Option<KafkaClient> {
        match self {
            Self::Whole => None,
            Self::Capture => Some(KafkaClient::Capture),
            Self::Apply => Some(KafkaClient::Apply),
        }
    }
}

/// What a capture stage writes.
#[derive(Clone, Debug, Default)]
pub struct KafkaOutput {
    pub format: MessageFormat,
    pub features: MessageFeatures,
    /// Present if the user's configuration gives it.
    pub partition_count: Option<NonZeroU32>,
    /// See [`crate::model::KafkaLink::routed_databases`].
    pub routed_databases: Vec<String>,
}

/// One stage's configuration. It is edited, finalized, and then bound to servers; a redeploy repeats that.
pub trait StageConfig: Send + Sync {
    fn clone_box(&self) -> Box<dyn StageConfig>;

    /// Applies a scenario's `pipeline` block.
    fn apply_overlay(&mut self, overlay: &Overlay) -> Result<(), BadInput>;

    /// Applies one `--set KEY=VALUE`.
    fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput>;

    /// Applies `cluster.buckets`. A stage that creates no Doris table ignores it.
    fn set_bucket_count(&mut self, _bucket_count: NonZeroU32) -> Result<(), BadInput> {
        Ok(())
    }

    /// Checks the settings against the tool, and adds its defaults.
    fn finalize(&mut self) -> Result<(), BadInput>;

    /// Every effective setting but the connections, with secrets masked.
    fn list_settings(&self) -> BTreeMap<String, String>;

    /// Gives the default configuration those of `features` that the tool can write, and never changes a user's file.
    /// Only a capture stage is asked, before any other edit.
    fn request_features(&mut self, _features: &[MessageFeature]) {}

    /// Only a capture stage is asked.
    fn describe_output(&self) -> KafkaOutput {
        KafkaOutput::default()
    }

    /// The publication that the run must provide. Only the first stage is asked.
    fn describe_publication(&self) -> Option<Publication> {
        None
    }

    /// The error says why the stage's nodes cannot undergo `action`.
    fn check_action(&self, _action: NodeAction) -> Result<(), BadInput> {
        Ok(())
    }

    /// Fails unless the tool accepts the result, and the rows that it delivers can be checked.
    fn bind_endpoints(&self, binding: &Binding) -> Result<BoundConfig, BadInput>;

    /// Creates a stage that is not started yet. It is called once for each source server, and also returns what
    /// [`Self::bind_endpoints`] would.
    fn create_stage(
        &mut self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> anyhow::Result<(Arc<dyn PipelineStage>, BoundConfig)>;

    /// Gives the current settings to the stages that this created, which are stopped.
    fn redeploy(&self) -> anyhow::Result<()>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeAction {
    Kill,
    /// Also a hold, and a throttle.
    Pause,
}

/// A stage's configuration with the run's servers and names in place of the user's.
pub struct BoundConfig {
    pub contract: StageContract,
    /// The name under which `text` is saved with the run's logs.
    pub file_name: &'static str,
    /// In the tool's own format, with secrets masked.
    pub text: String,
    /// Where it departs from the user's configuration.
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
    /// They create the Doris tables, if the tool does not. Each can be repeated.
    pub target_statements: Vec<String>,
}

/// One stage's part of the pipeline's [`Contract`].
pub enum StageContract {
    /// It decides which rows land where. A pipeline has one or two such stages.
    Mapping(Box<Contract>),
    /// It forwards every change, after at most `max_delay` if that is known.
    PassThrough {
        max_delay: Option<Duration>,
        /// Present if it forwards the changes of only some tables.
        table_filter: Option<TableFilter>,
    },
}

/// What the command line says about one stage.
#[derive(Clone, Copy)]
pub struct ToolRequest<'a> {
    /// A tool's name, `NAME:ARGUMENT`, or the path of a driver file.
    pub choice: &'a str,
    pub role: StageRole,
    /// The user's own configuration, in the tool's format.
    pub config_path: Option<&'a Path>,
    pub reference_reader: ReferenceReader,
}

impl ToolRequest<'_> {
    pub(super) fn get_name(&self) -> String {
        let name = self.choice.split_once(':').map_or(self.choice, |(name, _)| name);
        name.trim().to_lowercase().replace('_', "-")
    }

    pub(super) fn get_argument(&self) -> Option<&str> {
        self.choice.split_once(':').map(|(_, argument)| argument)
    }
}

/// Fails if `cdcbench replicate` would reject this text of a pipeline file. The path names it in the error.
/// Only `cli` may depend on the replicator, so it supplies this.
pub type ReferenceReader = fn(&str, &Path, Variables) -> Result<(), BadInput>;
