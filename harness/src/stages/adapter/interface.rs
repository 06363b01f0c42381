//! What differs among the adapted tools.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cdcbench_checker::TableName;
use cdcbench_reports::history::Override;

use super::{DeclaredTransform, FileMapping, TargetTable};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode};
use crate::process::Supervisor;
use crate::stages::pipeline_file::Document;
use crate::stages::{NodeAction, PipelineStage, Publication, StageContext, ToolDescription};

/// A tool's own settings, without the prefix that names the tool.
pub type Settings = BTreeMap<String, String>;

/// An installed tool, with the user's file if one was given.
pub trait ToolAdapter: Send + Sync + 'static {
    /// All that a stage needs of a bound configuration.
    type Deployment;
    type Stage: PipelineStage + 'static;

    /// The options of a pipeline file that [`Self::bind`] translates, such as `parallelism`. A run notes that any other
    /// has no effect.
    const TRANSLATED_OPTIONS: &[&str] = &[];

    fn describe(&self) -> ToolDescription;

    /// What the user's file says about which rows land where.
    fn describe_mapping(&self) -> FileMapping;

    /// Used with [`FileMapping::Declared`]. A table without one keeps all its columns.
    fn list_transforms(&self) -> Vec<DeclaredTransform> {
        Vec::new()
    }

    /// See [`crate::stages::StageConfig::describe_publication`].
    fn describe_publication(&self, _source: Engine) -> Option<Publication> {
        None
    }

    /// Fails for a `--set TOOL.name=value` that the tool would reject or ignore, or that the run fills in.
    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput>;

    /// Every effective setting but the connections, by the key that `--set` takes. The caller masks secrets.
    fn list_settings(&self, requested: &Settings, document: &Document, context: StageContext) -> Settings;

    fn check_action(&self, _document: &Document, _action: NodeAction) -> Result<(), BadInput> {
        Ok(())
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Self::Deployment>, BadInput>;

    /// Repeatable statements that create Doris tables as the user's file defines them.
    fn list_target_statements(&self, _request: &BindRequest) -> Result<Vec<String>, BadInput> {
        Ok(Vec::new())
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        deployment: Self::Deployment,
    ) -> Result<Arc<Self::Stage>>;

    /// Replaces the configuration from which `stage` next starts.
    fn redeploy(stage: &Self::Stage, deployment: Self::Deployment) -> Result<()>;
}

pub struct BindRequest<'a> {
    pub binding: &'a Binding,
    pub context: StageContext,
    /// From the scenario and `--set`.
    pub requested: &'a Settings,
    /// The scenario's pipeline file, rebound. It has the `flink.*` settings and the translated options.
    pub document: &'a Document,
    /// In the run's names. Before the servers exist, it has only an example, or nothing for a user's file.
    pub tables: Vec<TargetTable>,
}

impl BindRequest<'_> {
    /// Whether the binding only stands for a run, whose tables are not known yet.
    pub fn is_preview(&self) -> bool {
        self.binding.source.definitions.is_none()
    }

    /// The zone in which Doris must hold instants.
    pub fn get_time_zone(&self) -> String {
        self.document.get("local-time-zone").unwrap_or_else(|| "UTC".to_owned())
    }

    /// The run's name for a Doris table that the user's file names.
    pub fn rebind_target_name(&self, name: &TableName) -> TableName {
        TableName::new(format!("{}{}", self.binding.namespace.prefix, name.schema), &name.name)
    }

    /// `name` is the run's.
    pub fn find_table(&self, name: &TableName) -> Option<&TargetTable> {
        self.tables.iter().find(|table| table.name == *name)
    }
}

/// A tool's configuration with the run's servers and names in place of the user's.
pub struct BoundTool<Deployment> {
    pub deployment: Deployment,
    /// The name under which `text` is saved with the run's logs.
    pub file_name: &'static str,
    /// In the tool's own format, with secrets masked.
    pub text: String,
    /// Where it departs from the user's file. Each becomes a note too.
    pub overrides: Vec<Override>,
    pub notes: Vec<String>,
    pub delivery_mode: DeliveryMode,
    /// See [`crate::model::Contract::timer_period`].
    pub timer_period: Option<Duration>,
    /// The harness creates those that do not exist. They are the request's, with any types that the tool needs.
    pub tables_to_create: Vec<TargetTable>,
}
