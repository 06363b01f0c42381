//! An export of the source's tables to S3 and Doris's Broker Load of those files, on a schedule.

mod export;
mod file;
mod file_syntax;
mod load;
mod mistakes;
mod pass;
mod rebind;

use std::sync::Arc;

use anyhow::Result;
use file::LoadScript;
use pass::{BrokerLoadPass, BrokerLoadRunner};

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::doris_setting::{DorisSetting, ValueKind};
use super::file_format::FileFormat;
use super::pass_script::BoundScript;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::schedule::{ScheduleOptions, ScheduledDeployment, ScheduledStage, TableRefresher};
use super::{StageContext, StageRole, TargetFeature, Tool, ToolDescription, ToolRequest};
use crate::env::s3::find_seaweedfs;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode};
use crate::process::Supervisor;

const NAME: &str = "broker-load";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: file::is_load_file,
        find_mistakes: |text| Ok(mistakes::find_mistakes(&LoadScript::parse(text)?)),
    }),
    check_installation: Some(|| find_seaweedfs().map(drop)),
};

/// Properties of the job.
const SETTINGS: &[DorisSetting] = &[
    DorisSetting::new("load_parallelism", ValueKind::Count, None),
    DorisSetting::new("max_filter_ratio", ValueKind::Ratio, Some("0")),
    DorisSetting::new("send_batch_parallelism", ValueKind::Count, None),
    DorisSetting::new("strict_mode", ValueKind::Flag, Some("true")),
    DorisSetting::new("timeout", ValueKind::Count, None),
];

struct BrokerLoad {
    users_script: Option<LoadScript>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let users_script = request.read_users_file(|text| rebind::check_runnable(LoadScript::parse(text)?))?;
    Ok(create_adapted_tool(BrokerLoad { users_script }))
}

impl ToolAdapter for BrokerLoad {
    type Deployment = ScheduledDeployment<BrokerLoadPass>;
    type Stage = ScheduledStage<BrokerLoadRunner>;

    fn describe(&self) -> ToolDescription {
        ToolDescription {
            runs_in_target: true,
            target_feature: Some(TargetFeature::BrokerLoad),
            ..ToolDescription::new(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        match self.users_script {
            Some(_) => FileMapping::Undeclared {
                reason: "LOAD LABEL does not say from which source table its files are exported".to_owned(),
            },
            None => FileMapping::NoFile,
        }
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        let has_file = self.users_script.is_some();
        if ScheduleOptions::check_setting(NAME, name, value, has_file)? {
            return Ok(());
        }
        DorisSetting::check_value(SETTINGS.iter(), ScheduleOptions::list_names(has_file), (name, value))
    }

    fn list_settings(&self, requested: &Settings, _document: &Document, _context: StageContext) -> Settings {
        let properties = match &self.users_script {
            Some(script) => {
                let loads = script.list_loads().into_iter();
                loads.flat_map(|(_, load)| load.properties.clone()).collect()
            }
            None => DorisSetting::list_defaults(SETTINGS),
        };
        let mut settings = ScheduleOptions::list_settings(NAME, requested, self.users_script.is_some());
        settings.extend(DorisSetting::list_effective(SETTINGS, NAME, requested, &properties));
        settings
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Self::Deployment>, BadInput> {
        let options = ScheduleOptions::parse(NAME, request.requested, self.users_script.is_some())?;
        let refresher = TableRefresher::new(request, &options)?;
        let notes = refresher.list_notes();
        let (mut script, default_pass) = match &self.users_script {
            Some(script) => (
                rebind::rebind_script(script, request, &refresher.preview_copies())?,
                None,
            ),
            None => {
                let mut properties = DorisSetting::list_defaults(SETTINGS);
                properties.insert("timezone".to_owned(), request.get_time_zone());
                let mut script = BoundScript::for_default_pass(request, Default::default());
                script.overrides = DorisSetting::apply_requested(SETTINGS, request.requested, &mut properties);
                (script, Some(pass::DefaultPass { refresher, properties }))
            }
        };
        let overrides = std::mem::take(&mut script.overrides);
        let tables_to_create = std::mem::take(&mut script.tables_to_create);
        let pass = BrokerLoadPass::new(request.binding, script, default_pass)?;
        let interval = options.interval;
        Ok(BoundTool {
            file_name: "broker-load.sql",
            text: pass.format_script(),
            deployment: ScheduledDeployment { interval, pass },
            overrides,
            notes,
            delivery_mode: DeliveryMode::Scheduled { interval },
            timer_period: Some(interval),
            tables_to_create,
        })
    }

    fn create_stage(
        &self,
        _supervisor: &Arc<Supervisor>,
        _binding: &Binding,
        deployment: Self::Deployment,
    ) -> Result<Arc<Self::Stage>> {
        Ok(ScheduledStage::new(BrokerLoadRunner::default(), deployment))
    }

    fn redeploy(stage: &Self::Stage, deployment: Self::Deployment) -> Result<()> {
        stage.redeploy(deployment);
        Ok(())
    }
}
