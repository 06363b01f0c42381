//! DataX as a batch route. Each pass is one DataX process.

mod connections;
mod default_job;
mod file;
mod installation;
mod mistakes;
mod rebind;
mod runner;
mod settings;
mod statements;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cdcbench_reports::history::Override;
use connections::Connections;
use default_job::DefaultJob;
use file::JobFile;
use installation::Installation;
use runner::{DataxRunner, JobSource, PassDeployment};

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::file_format::FileFormat;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::schedule::{ScheduleOptions, ScheduledDeployment, ScheduledStage, TableRefresher};
use super::{StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode};
use crate::process::Supervisor;

const NAME: &str = "datax";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: file::is_job,
        find_mistakes: mistakes::find_mistakes,
    }),
    check_installation: Some(|| Installation::find().map(drop)),
};

struct Datax {
    installation: Installation,
    file: Option<JobFile>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    request.reject_argument()?;
    let file = request.config_path.map(JobFile::read).transpose()?;
    let installation = Installation::find()?;
    Ok(create_adapted_tool(Datax { installation, file }))
}

impl ToolAdapter for Datax {
    type Deployment = ScheduledDeployment<PassDeployment>;
    type Stage = ScheduledStage<DataxRunner>;

    fn describe(&self) -> ToolDescription {
        let mut description = ToolDescription::new(NAME);
        description.input_directories = ["conf", "lib", "plugin"]
            .map(|name| self.installation.directory.join(name))
            .into();
        if let Some(file) = &self.file {
            description.sources.retain(|engine| file.can_read(*engine));
        }
        description
    }

    fn describe_mapping(&self) -> FileMapping {
        self.file
            .as_ref()
            .map_or(FileMapping::NoFile, JobFile::describe_mapping)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        if ScheduleOptions::check_setting(NAME, name, value, self.file.is_some())? {
            return Ok(());
        }
        settings::check_setting(name, value, self.file.is_some())
    }

    fn list_settings(&self, requested: &Settings, _document: &Document, _context: StageContext) -> Settings {
        let mut listed = ScheduleOptions::list_settings(NAME, requested, self.file.is_some());
        let effective = settings::list_effective_settings(self.file.as_ref(), requested);
        listed.extend(
            effective
                .into_iter()
                .map(|(name, value)| (format!("{NAME}.{name}"), value)),
        );
        listed
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Self::Deployment>, BadInput> {
        let options = ScheduleOptions::parse(NAME, request.requested, self.file.is_some())?;
        let connections = Connections::new(request)?;
        let effective_settings = settings::list_effective_settings(self.file.as_ref(), request.requested);
        let mut tables_to_create = request.tables.clone();
        let mut overrides: Vec<Override> = Vec::new();
        let (job_source, shown_job, notes) = match &self.file {
            Some(file) => {
                let rebound = rebind::rebind_job(file, request, &connections)?;
                tables_to_create.extend(rebound.staging_tables);
                overrides = rebound.overrides;
                (JobSource::File(rebound.job.clone()), rebound.job, rebound.notes)
            }
            None => {
                let refresher = TableRefresher::new(request, &options)?;
                let default_job = DefaultJob::new(connections, request.requested);
                let shown_job = default_job.build_job(&refresher.preview_copies());
                let notes = refresher.list_notes();
                (
                    JobSource::Generated(Box::new((default_job, refresher))),
                    shown_job,
                    notes,
                )
            }
        };
        self.installation.check_plugins(&shown_job)?;
        let interval = options.interval;
        let pass = PassDeployment {
            job_source,
            heap_megabytes: effective_settings[settings::HEAP].clone(),
        };
        Ok(BoundTool {
            deployment: ScheduledDeployment { interval, pass },
            file_name: "datax-job.json",
            text: format!("{shown_job:#}\n"),
            overrides,
            notes,
            delivery_mode: DeliveryMode::Scheduled { interval },
            timer_period: Some(interval),
            tables_to_create,
        })
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        deployment: Self::Deployment,
    ) -> anyhow::Result<Arc<Self::Stage>> {
        let runner = DataxRunner::new(&self.installation, supervisor, binding)?;
        Ok(ScheduledStage::new(runner, deployment))
    }

    fn redeploy(stage: &Self::Stage, deployment: Self::Deployment) -> anyhow::Result<()> {
        stage.redeploy(deployment);
        Ok(())
    }
}
