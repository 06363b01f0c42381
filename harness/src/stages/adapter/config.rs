//! An adapted tool's configuration: its own settings, and a pipeline file that says which rows land where.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::Result;
use cdcbench_checker::TableName;
use cdcbench_pipeline_config::secret::{redact_setting, register_setting};
use cdcbench_reports::history::{Override, OverrideKind};

use super::create_table::{TABLE_OPTION_PREFIX, format_creations};
use super::mapping::{build_overlay, describe_unmapped_tables};
use super::target_table::plan_tables;
use super::{BindRequest, FileMapping, Settings, ToolAdapter};
use crate::input::BadInput;
use crate::model::{Binding, ColumnType, Contract, KafkaClient, SourceColumn, SourceTable};
use crate::process::Supervisor;
use crate::stages::overrides::{build_override, describe_overrides};
use crate::stages::pipeline_file::{Document, Overlay, read_plan};
use crate::stages::{
    BoundConfig, NodeAction, PipelineStage, Publication, StageConfig, StageContext, StageContract, Tool,
    ToolDescription,
};

/// The options of a pipeline file that hold for every tool, besides those that create tables.
const MAPPING_OPTIONS: [&str; 4] = ["tables", "tables.exclude", "route-mode", "local-time-zone"];

pub fn create_adapted_tool(adapter: impl ToolAdapter) -> Arc<dyn Tool> {
    Arc::new(AdaptedTool(Arc::new(adapter)))
}

struct AdaptedTool<A>(Arc<A>);

impl<A: ToolAdapter> Tool for AdaptedTool<A> {
    fn describe(&self) -> ToolDescription {
        ToolDescription {
            needs_definitions: true,
            ..self.0.describe()
        }
    }

    fn create_config(&self, context: StageContext) -> Result<Box<dyn StageConfig>, BadInput> {
        let mut document = Document::default_for(context.source);
        match self.0.describe_mapping() {
            FileMapping::Declared(routes) => {
                document.merge(&build_overlay(&routes, &self.0.list_transforms(), context.source)?)?;
            }
            FileMapping::Overlay(overlay) => document.merge(&overlay)?,
            FileMapping::NoFile | FileMapping::Undeclared { .. } => {}
        }
        Ok(Box::new(AdaptedConfig {
            adapter: self.0.clone(),
            tool_name: self.0.describe().name,
            context,
            document,
            requested: Settings::new(),
            stages: Vec::new(),
        }))
    }
}

struct AdaptedConfig<A: ToolAdapter> {
    adapter: Arc<A>,
    tool_name: String,
    context: StageContext,
    /// Not rebound.
    document: Document,
    requested: Settings,
    stages: Vec<(Arc<A::Stage>, Binding)>,
}

impl<A: ToolAdapter> AdaptedConfig<A> {
    fn has_effect(option: &str) -> bool {
        MAPPING_OPTIONS.contains(&option)
            || option.starts_with(TABLE_OPTION_PREFIX)
            || A::TRANSLATED_OPTIONS.contains(&option)
    }

    fn list_ignored_options(&self) -> Vec<Override> {
        let reason = format!("{} has no such option", self.tool_name);
        let options = self.document.settings().into_iter();
        options
            .filter(|(key, _)| self.document.is_requested(key) && !Self::has_effect(key))
            .map(|(key, value)| build_override(&key, [Some(value), None], OverrideKind::Behavior, &reason))
            .collect()
    }

    fn bind(&self, binding: &Binding) -> Result<(BoundConfig, A::Deployment), BadInput> {
        let has_capture_routes = binding.kafka.iter().any(|kafka| !kafka.routed_databases.is_empty());
        if has_capture_routes {
            return Err(BadInput(format!(
                "{} expects each table's topic under the table's own name; move the capture stage's routes to the \
                 scenario's `pipeline` block",
                self.tool_name
            )));
        }
        let copy = self.document.rebind(binding)?;
        let plan = read_plan(&copy.to_effective_value())?;
        let mapping = self.adapter.describe_mapping();
        let tables = match (&binding.source.definitions, &mapping) {
            (Some(definitions), _) => plan_tables(&plan, definitions),
            (None, FileMapping::NoFile) => plan_tables(&plan, &[build_example_table(binding)]),
            (None, _) => Vec::new(),
        };
        let request = BindRequest {
            binding,
            context: self.context,
            requested: &self.requested,
            document: &copy,
            tables,
        };
        let bound_tool = self.adapter.bind(&request)?;
        let mut target_statements = self.adapter.list_target_statements(&request)?;
        target_statements.extend(format_creations(&bound_tool.tables_to_create, &copy));

        let mut notes = bound_tool.notes;
        if matches!(mapping, FileMapping::Declared(_)) {
            notes.extend(describe_unmapped_tables(&plan, binding));
        }
        let semantics = self.document.read_semantics();
        let contract = Contract {
            plan,
            file_route_count: semantics.routes.len(),
            semantics,
            delivery_mode: bound_tool.delivery_mode,
            timer_period: bound_tool.timer_period,
            mirrors_schema: false,
        };
        let overrides = [bound_tool.overrides, self.list_ignored_options()].concat();
        let bound_config = BoundConfig {
            contract: StageContract::Mapping(Box::new(contract)),
            file_name: bound_tool.file_name,
            text: bound_tool.text,
            notes: [describe_overrides(&overrides), notes].concat(),
            overrides,
            target_statements,
        };
        Ok((bound_config, bound_tool.deployment))
    }
}

/// Stands for the run's tables in `--dry-run`.
fn build_example_table(binding: &Binding) -> SourceTable {
    let schema = if binding.source.engine.has_nested_schemas() {
        "public".to_owned()
    } else {
        binding.namespace.main_database()
    };
    let key_column = SourceColumn {
        name: "id".into(),
        column_type: ColumnType::Integer {
            bit_count: 64,
            is_signed: true,
        },
        base_type: "bigint".into(),
        is_nullable: false,
    };
    let text_column = SourceColumn {
        name: "note".into(),
        column_type: ColumnType::Text { max_length: None },
        base_type: "text".into(),
        is_nullable: true,
    };
    SourceTable {
        name: TableName::new(schema, "example"),
        key: vec![key_column.name.clone()],
        columns: vec![key_column, text_column],
        is_inheritable: binding.source.engine.get_dialect().has_table_inheritance,
    }
}

impl<A: ToolAdapter> StageConfig for AdaptedConfig<A> {
    fn clone_box(&self) -> Box<dyn StageConfig> {
        Box::new(Self {
            adapter: self.adapter.clone(),
            tool_name: self.tool_name.clone(),
            context: self.context,
            document: self.document.clone(),
            requested: self.requested.clone(),
            stages: self.stages.clone(),
        })
    }

    fn apply_overlay(&mut self, overlay: &Overlay) -> Result<(), BadInput> {
        self.document.merge(overlay)
    }

    fn set_option(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        let key = KafkaClient::Apply.strip_stage_name(key.trim());
        let Some(name) = key.strip_prefix(&format!("{}.", self.tool_name)) else {
            return self.document.set(key, value);
        };
        register_setting(key, value);
        self.adapter.check_setting(name, value.trim())?;
        self.requested.insert(name.to_owned(), value.trim().to_owned());
        Ok(())
    }

    fn set_bucket_count(&mut self, bucket_count: NonZeroU32) -> Result<(), BadInput> {
        self.document.set_bucket_count(bucket_count)
    }

    fn finalize(&mut self) -> Result<(), BadInput> {
        self.document.reject_driver_settings(&self.tool_name)?;
        let semantics = self.document.read_semantics();
        match self.adapter.describe_mapping() {
            FileMapping::NoFile if !semantics.transforms.is_empty() => Err(BadInput(format!(
                "the default configuration of {} cannot run a `transform`; give a file that does with --config",
                self.tool_name
            ))),
            FileMapping::Undeclared { reason } if semantics.routes.is_empty() => Err(BadInput(format!(
                "{reason}; say which rows must land where with `route` in the scenario's `pipeline` block"
            ))),
            _ => Ok(()),
        }
    }

    fn list_settings(&self) -> BTreeMap<String, String> {
        let mut settings = self.document.settings();
        settings.retain(|key, _| Self::has_effect(key) && self.document.is_requested(key));
        let tool_settings = self
            .adapter
            .list_settings(&self.requested, &self.document, self.context);
        for (key, value) in tool_settings {
            let shown_value = redact_setting(&key, &value);
            settings.insert(key, shown_value);
        }
        settings
    }

    fn describe_publication(&self) -> Option<Publication> {
        self.adapter.describe_publication(self.context.source)
    }

    fn check_action(&self, action: NodeAction) -> Result<(), BadInput> {
        self.adapter.check_action(&self.document, action)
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
        let stage = self.adapter.create_stage(supervisor, binding, deployment)?;
        self.stages.push((stage.clone(), binding.clone()));
        Ok((stage, bound_config))
    }

    fn redeploy(&self) -> Result<()> {
        for (stage, binding) in &self.stages {
            let (_, deployment) = self.bind(binding)?;
            A::redeploy(stage, deployment)?;
        }
        Ok(())
    }
}
