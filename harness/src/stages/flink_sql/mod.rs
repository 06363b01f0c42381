//! Real Flink SQL as a stage: from the source with Flink CDC's SQL connectors, or from Kafka.

mod column_types;
mod declared_mapping;
mod default_script;
mod doris_table;
mod insert;
mod job_script;
mod mistakes;
mod rebind;
mod script;
mod settings;
mod shard_mistakes;
mod source_binder;
mod source_options;
mod table;
#[cfg(test)]
mod tests;
mod users_file;

use std::path::PathBuf;
use std::sync::Arc;

use cdcbench_reports::history::Override;
use job_script::{JobScript, SqlSubmitter};
use script::Script;
use settings::ScriptSettings;
use source_options::SourceKind;
use users_file::UsersFile;

use super::adapter::{
    BindRequest, BoundTool, DeclaredTransform, FileMapping, Settings, TargetTable, ToolAdapter, create_adapted_tool,
};
use super::file_format::FileFormat;
use super::flink::{self, CheckpointUse, Connector, Deployment, FlinkSettings, FlinkStage, Installation};
use super::flink_doris::{CheckpointSettings, DorisSinkOptions};
use super::pipeline_file::Document;
use super::registry::Registration;
use super::tool_home::Jar;
use super::{NodeAction, Publication, StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode, MessageFeature};
use crate::process::Supervisor;

const NAME: &str = "flink-sql";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole, StageRole::Apply],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: Script::recognizes,
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: Some(|| {
        let installation = Installation::find()?;
        installation.find_connector(Connector::Doris)?;
        list_client_jars(&installation).map(drop)
    }),
};

struct FlinkSql {
    installation: Arc<Installation>,
    role: StageRole,
    users_file: Option<UsersFile>,
}

/// The default script, or the copy of the user's.
#[derive(Default)]
struct BoundScript {
    script: JobScript,
    sinks: Vec<DorisSinkOptions>,
    tables_to_create: Vec<TargetTable>,
    /// The copies of the file's own `CREATE TABLE` statements for Doris.
    target_statements: Vec<String>,
    overrides: Vec<Override>,
    notes: Vec<String>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    if let Some(argument) = request.get_argument() {
        return Err(BadInput(format!(
            "{NAME} takes no `:{argument}`; FLINK_HOME selects its installation"
        )));
    }
    let read_file = |path| UsersFile::read(path, request.role);
    Ok(create_adapted_tool(FlinkSql {
        users_file: request.config_path.map(read_file).transpose()?,
        installation: Arc::new(Installation::find()?),
        role: request.role,
    }))
}

fn list_client_jars(installation: &Installation) -> Result<Vec<PathBuf>, BadInput> {
    let mut jars = Vec::new();
    for name_prefix in ["flink-sql-client-", "flink-sql-gateway-", "flink-python-"] {
        jars.extend(installation.find_optional_jar(name_prefix)?);
    }
    Ok(jars)
}

/// Fails for what the stage cannot do.
fn check_binding(binding: &Binding) -> Result<(), BadInput> {
    let has_kafka_security = binding
        .kafka
        .iter()
        .any(|kafka| kafka.security.tls.is_some() || kafka.security.sasl.is_some());
    if has_kafka_security {
        return Err(BadInput(format!("{NAME} reads only a Kafka without TLS and SASL")));
    }
    if binding.server_index.is_some() {
        return Err(BadInput(format!(
            "{NAME} reads one source server; set `cluster.sources` to 1"
        )));
    }
    Ok(())
}

impl FlinkSql {
    fn get_source_kind(&self, engine: Engine) -> SourceKind {
        match self.role {
            StageRole::Apply => SourceKind::Kafka,
            _ => SourceKind::from_engine(engine),
        }
    }

    fn resolve_settings(
        &self,
        requested: &Settings,
        document: &Document,
        context: StageContext,
    ) -> Result<ScriptSettings, BadInput> {
        let job_settings = match &self.users_file {
            Some(file) => file.list_job_settings(),
            // With two-phase commit, this is how late a row can be.
            None => source_binder::build_settings([("flink.execution.checkpointing.interval", "1s")]),
        };
        let job_defaults = Vec::from_iter(job_settings.iter().map(|(key, value)| (key.as_str(), value.as_str())));
        let flink = FlinkSettings::resolve(&self.installation, document, &job_defaults)?;
        Ok(ScriptSettings::new(flink, requested, document, context))
    }

    /// The source's connector, and then Doris's.
    fn find_connectors(&self, kind: SourceKind) -> Result<[Jar; 2], BadInput> {
        if kind == SourceKind::MysqlCdc {
            self.installation.check_mysql_driver(&[])?;
        }
        let source_connector = self.installation.find_connector(kind.get_connector())?;
        Ok([source_connector, self.installation.find_connector(Connector::Doris)?])
    }

    fn build_deployment(
        &self,
        binding: &Binding,
        settings: FlinkSettings,
        bound: &BoundScript,
    ) -> Result<Deployment, BadInput> {
        let kind = self.get_source_kind(binding.source.engine);
        let [source_connector, doris_connector] = self.find_connectors(kind)?;
        let checkpoint_use = CheckpointUse {
            ends_snapshot: kind != SourceKind::Kafka,
            ends_load: bound.sinks.iter().any(|sink| !sink.is_batch_mode()),
        };
        Ok(Deployment {
            stall_reason: settings.find_stall_reason(checkpoint_use),
            settings,
            submitter: Arc::new(SqlSubmitter {
                script: bound.script.clone(),
                binding: binding.clone(),
                class_path: list_client_jars(&self.installation)?,
            }),
            tool_version: format!(
                "Flink SQL with {} connector {} and Doris connector {}",
                kind.get_name(),
                source_connector.version,
                doris_connector.version
            ),
            connectors: vec![source_connector, doris_connector],
        })
    }
}

impl ToolAdapter for FlinkSql {
    type Deployment = Deployment;
    type Stage = FlinkStage;

    const TRANSLATED_OPTIONS: &[&str] = settings::TRANSLATED_OPTIONS;

    fn describe(&self) -> ToolDescription {
        let mut description = self.installation.describe_tool(NAME);
        // Flink's changelog needs the whole old row of an update or a delete.
        description.requirements.full_replica_identity = true;
        let mut schema_feature = MessageFeature::NoSchemas;
        if let Some(file) = &self.users_file {
            let is_read = |&engine: &Engine| self.get_source_kind(engine) == file.source_kind;
            description.sources.retain(is_read);
            if file.expects_schemas() {
                schema_feature = MessageFeature::Schemas;
            }
        }
        if self.role == StageRole::Apply {
            description.requested_features = vec![schema_feature, MessageFeature::PlainDecimals];
        }
        description
    }

    fn describe_mapping(&self) -> FileMapping {
        match self.users_file.as_ref().map(|file| file.mapping.clone()) {
            None => FileMapping::NoFile,
            Some(Ok(mapping)) => FileMapping::Declared(mapping.routes),
            Some(Err(reason)) => FileMapping::Undeclared { reason },
        }
    }

    fn list_transforms(&self) -> Vec<DeclaredTransform> {
        let mapping = self.users_file.as_ref().and_then(|file| file.mapping.clone().ok());
        mapping.unwrap_or_default().transforms
    }

    fn describe_publication(&self, engine: Engine) -> Option<Publication> {
        (self.get_source_kind(engine) == SourceKind::PostgresCdc).then_some(Publication {
            publishes_via_root: true,
        })
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        settings::check_setting(name, value, &Engine::ALL.map(|engine| self.get_source_kind(engine)))
    }

    fn list_settings(&self, requested: &Settings, document: &Document, context: StageContext) -> Settings {
        // `bind` reports the error.
        let Ok(settings) = self.resolve_settings(requested, document, context) else {
            return Settings::new();
        };
        let kind = self.get_source_kind(context.source);
        let options = match &self.users_file {
            Some(_) => [
                settings.session.clone(),
                settings.list_source_options(kind),
                settings.sink.clone(),
            ],
            None => [
                settings.list_default_session_options(),
                settings.list_default_source_options(kind),
                DorisSinkOptions(settings.list_default_sink_options()).list_effective(),
            ],
        };
        let qualify = |(key, value)| (format!("{NAME}.{key}"), value);
        let options = options.into_iter().flatten().map(qualify);
        options.chain(settings.flink.list_settings()).collect()
    }

    fn check_action(&self, document: &Document, _action: NodeAction) -> Result<(), BadInput> {
        flink::check_action(document)
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Deployment>, BadInput> {
        check_binding(request.binding)?;
        let settings = self.resolve_settings(request.requested, request.document, request.context)?;
        let bound = match &self.users_file {
            Some(file) => file.rebind(request, &settings)?,
            None => default_script::build_script(request, &settings)?,
        };
        let unused_notes = settings.describe_unused_options(self.get_source_kind(request.context.source));
        let flink = settings.flink;
        let checkpoints = CheckpointSettings {
            interval: flink.find_checkpoint_interval(),
            min_pause: flink.get_min_pause(),
        };
        let max_delays = bound.sinks.iter().map(|sink| sink.compute_max_delay(checkpoints));
        let max_delays: Option<Vec<_>> = max_delays.collect();
        let timer_periods = bound.sinks.iter().map(|sink| sink.find_timer_period(checkpoints));
        Ok(BoundTool {
            delivery_mode: DeliveryMode::Stream {
                max_delay: max_delays.and_then(|delays| delays.into_iter().max()),
            },
            timer_period: timer_periods.max().flatten(),
            file_name: job_script::FILE_NAME,
            text: bound.script.format_masked(),
            notes: [flink.list_notes(), unused_notes, bound.notes.clone()].concat(),
            deployment: self.build_deployment(request.binding, flink, &bound)?,
            overrides: bound.overrides,
            tables_to_create: bound.tables_to_create,
        })
    }

    fn list_target_statements(&self, request: &BindRequest) -> Result<Vec<String>, BadInput> {
        let Some(file) = &self.users_file else {
            return Ok(Vec::new());
        };
        let settings = self.resolve_settings(request.requested, request.document, request.context)?;
        Ok(file.rebind(request, &settings)?.target_statements)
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
