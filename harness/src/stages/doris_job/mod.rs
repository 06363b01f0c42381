//! Doris's own streaming job, `CREATE JOB ... ON STREAMING`, which reads the source's log inside the cluster.

mod default_jobs;
mod file;
mod health;
mod job;
mod mistakes;
mod rebind;
mod stage;

use std::sync::Arc;

use anyhow::{Result, bail};
use file::JobFile;
use job::Deployment;
use stage::JobStage;

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::doris_setting::{DorisSetting, ValueKind};
use super::doris_sql::SqlProperties;
use super::file_format::FileFormat;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::{
    NodeAction, Publication, SourceRequirements, StageContext, StageRole, TargetFeature, Tool, ToolDescription,
    ToolRequest,
};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode};
use crate::process::Supervisor;

const NAME: &str = "doris-job";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: file::is_job_file,
        find_mistakes: |text| Ok(mistakes::find_mistakes(&JobFile::parse(text)?)),
    }),
    check_installation: None,
};

const INTERVAL_KEY: &str = "max_interval";
const JOB_SETTINGS: &[DorisSetting] = &[DorisSetting::new(INTERVAL_KEY, ValueKind::Count, Some("1"))];
const SOURCE_SETTINGS: &[DorisSetting] = &[
    DorisSetting::new("snapshot_parallelism", ValueKind::Count, None),
    DorisSetting::new("snapshot_split_size", ValueKind::Count, None),
];

struct DorisJob {
    users_file: Option<JobFile>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let users_file = request.read_users_file(|text| rebind::check_runnable(JobFile::parse(text)?))?;
    Ok(create_adapted_tool(DorisJob { users_file }))
}

impl ToolAdapter for DorisJob {
    type Deployment = Deployment;
    type Stage = JobStage;

    fn describe(&self) -> ToolDescription {
        // Doris does not list MariaDB among the job's sources.
        let mut sources = vec![Engine::Mysql, Engine::Postgres];
        for job in self.users_file.iter().flat_map(|file| &file.jobs) {
            sources.retain(|engine| job.find_engine() == Some(*engine));
        }
        ToolDescription {
            sources,
            requirements: SourceRequirements {
                full_replica_identity: true,
            },
            runs_in_target: true,
            target_feature: Some(TargetFeature::StreamingJob),
            ..ToolDescription::new(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        self.users_file
            .as_ref()
            .map_or(FileMapping::NoFile, rebind::describe_mapping)
    }

    fn describe_publication(&self, _source: Engine) -> Option<Publication> {
        Some(Publication {
            publishes_via_root: true,
        })
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        DorisSetting::check_value(JOB_SETTINGS.iter().chain(SOURCE_SETTINGS), &[], (name, value))
    }

    fn list_settings(&self, requested: &Settings, _document: &Document, _context: StageContext) -> Settings {
        let stated: SqlProperties = match &self.users_file {
            Some(file) => {
                let lists = file
                    .jobs
                    .iter()
                    .flat_map(|job| [&job.properties, &job.source_properties]);
                lists.flat_map(SqlProperties::clone).collect()
            }
            None => DorisSetting::list_defaults(JOB_SETTINGS),
        };
        let mut settings = DorisSetting::list_effective(JOB_SETTINGS, NAME, requested, &stated);
        settings.extend(DorisSetting::list_effective(SOURCE_SETTINGS, NAME, requested, &stated));
        settings
    }

    fn check_action(&self, _document: &Document, action: NodeAction) -> Result<(), BadInput> {
        match action {
            NodeAction::Kill => Err(BadInput(format!(
                "{NAME} has no process of its own to kill; kill a BE or the FE, or pause the pipeline"
            ))),
            NodeAction::Pause => Ok(()),
        }
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Deployment>, BadInput> {
        let mut overrides = Vec::new();
        let (mut deployment, tables_to_create) = match &self.users_file {
            Some(file) => rebind::rebind_file(file, request, &mut overrides)?,
            None => (default_jobs::plan_jobs(request)?, Vec::new()),
        };
        for job in &mut deployment.jobs {
            let requested = request.requested;
            overrides.extend(DorisSetting::apply_requested(
                JOB_SETTINGS,
                requested,
                &mut job.properties,
            ));
            overrides.extend(DorisSetting::apply_requested(
                SOURCE_SETTINGS,
                requested,
                &mut job.source_properties,
            ));
        }
        Ok(BoundTool {
            file_name: "doris-job.sql",
            text: deployment.format_script(),
            timer_period: deployment.jobs.iter().map(job::Job::get_interval).max(),
            deployment,
            overrides,
            notes: Vec::new(),
            delivery_mode: DeliveryMode::Stream { max_delay: None },
            tables_to_create,
        })
    }

    fn create_stage(
        &self,
        _supervisor: &Arc<Supervisor>,
        binding: &Binding,
        deployment: Deployment,
    ) -> Result<Arc<JobStage>> {
        Ok(Arc::new(JobStage::new(binding.doris.clone(), deployment)))
    }

    /// A run rejects such a scenario before it starts.
    fn redeploy(_stage: &JobStage, _deployment: Deployment) -> Result<()> {
        bail!("{NAME} cannot be redeployed")
    }
}
