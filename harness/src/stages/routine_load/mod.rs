//! Doris's Routine Load as an apply stage: one job for each topic of rows.

mod controller;
mod default_jobs;
mod file;
mod health;
mod job;
mod job_status;
mod keys;
mod mistakes;
mod rebind;
mod stage;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use file::JobFile;
use indexmap::IndexSet;
use job::Deployment;
use stage::RoutineLoadStage;

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::file_format::FileFormat;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::{StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode, KafkaLink, MessageFeature};
use crate::process::Supervisor;

const NAME: &str = "routine-load";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Apply],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: file::is_job_file,
        find_mistakes: |text| Ok(mistakes::find_mistakes(&JobFile::parse(text)?)),
    }),
    check_installation: None,
};

struct RoutineLoad {
    users_file: Option<JobFile>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let users_file = request.read_users_file(|text| rebind::check_runnable(JobFile::parse(text)?))?;
    Ok(create_adapted_tool(RoutineLoad { users_file }))
}

impl ToolAdapter for RoutineLoad {
    type Deployment = Deployment;
    type Stage = RoutineLoadStage;

    fn describe(&self) -> ToolDescription {
        let mut jobs = self.users_file.iter().flat_map(|file| &file.jobs);
        let schema_feature = if jobs.any(|job| job.reads_member("payload")) {
            MessageFeature::Schemas
        } else {
            MessageFeature::NoSchemas
        };
        ToolDescription {
            runs_in_target: true,
            requested_features: vec![schema_feature, MessageFeature::PlainDecimals],
            ..ToolDescription::new(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        self.users_file
            .as_ref()
            .map_or(FileMapping::NoFile, rebind::describe_mapping)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        keys::check_setting(name, value, self.users_file.is_some())
    }

    fn list_settings(&self, requested: &Settings, _document: &Document, _context: StageContext) -> Settings {
        let mut settings = Settings::new();
        for key in keys::list_setting_names() {
            let value = match &self.users_file {
                Some(file) => {
                    let values = IndexSet::<&str>::from_iter(file.jobs.iter().filter_map(|job| job.get_value(key)));
                    (!values.is_empty()).then(|| Vec::from_iter(values).join(", "))
                }
                None => default_jobs::find_default(key).map(str::to_owned),
            };
            let value = requested.get(key).cloned().or(value);
            settings.extend(value.map(|value| (format!("{NAME}.{key}"), value)));
        }
        settings
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Deployment>, BadInput> {
        let kafka = check_servers(request.binding)?;
        let mut plan = match &self.users_file {
            Some(file) => rebind::plan_jobs(file, request, kafka)?,
            None => default_jobs::plan_jobs(request, kafka)?,
        };
        plan.deployment.make_names_unique();
        let interval = plan.deployment.jobs.iter().map(job::Job::get_interval).max();
        Ok(BoundTool {
            file_name: "routine-load.sql",
            text: plan.deployment.format_script(),
            deployment: plan.deployment,
            overrides: plan.overrides,
            notes: plan.notes,
            // A change can wait one interval for its task, which then lasts another.
            delivery_mode: DeliveryMode::Stream {
                max_delay: Some(interval.unwrap_or(Duration::ZERO) * 2),
            },
            timer_period: interval,
            tables_to_create: plan.tables_to_create,
        })
    }

    fn create_stage(
        &self,
        _supervisor: &Arc<Supervisor>,
        binding: &Binding,
        deployment: Deployment,
    ) -> Result<Arc<RoutineLoadStage>> {
        let kafka = check_servers(binding)?;
        Ok(Arc::new(RoutineLoadStage::new(&binding.doris, kafka, deployment)))
    }

    fn redeploy(stage: &RoutineLoadStage, deployment: Deployment) -> Result<()> {
        stage.redeploy(deployment);
        Ok(())
    }
}

/// Returns the binding's Kafka cluster, if Doris can read it.
fn check_servers(binding: &Binding) -> Result<&KafkaLink, BadInput> {
    let problem = match &binding.kafka {
        None => "needs Kafka, which this run does not have",
        Some(_) if binding.server_index.is_some() => "runs with one source server; remove `cluster.sources`",
        Some(kafka) if kafka.security.tls.is_some() => {
            "cannot use `kafka.tls`, because Doris fetches certificates from a URL; list plaintext brokers"
        }
        Some(kafka) if kafka.security.sasl.is_some() => {
            "cannot use `kafka.sasl`, because SHOW ROUTINE LOAD prints the password; list plaintext brokers"
        }
        Some(kafka) => return Ok(kafka),
    };
    Err(BadInput(format!("{NAME} {problem}")))
}
