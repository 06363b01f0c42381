//! `INSERT ... SELECT` through a JDBC catalog of Doris, on a schedule.

mod file;
mod mistakes;
mod pass;
mod rebind;

use std::sync::Arc;

use anyhow::Result;
use file::CatalogFile;
use pass::{CatalogPass, CatalogRunner};

use super::adapter::{BindRequest, BoundTool, FileMapping, Settings, ToolAdapter, create_adapted_tool};
use super::doris_setting::{DorisSetting, ValueKind};
use super::file_format::FileFormat;
use super::jdbc_source::{build_connection_properties, list_engines};
use super::pass_script::BoundScript;
use super::pipeline_file::Document;
use super::registry::Registration;
use super::schedule::{ScheduleOptions, ScheduledDeployment, ScheduledStage, TableRefresher};
use super::{StageContext, StageRole, TargetFeature, Tool, ToolDescription, ToolRequest};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, DeliveryMode};
use crate::process::Supervisor;

const NAME: &str = "catalog";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole],
    construct: create_tool,
    file_format: Some(FileFormat {
        recognizes: file::is_catalog_file,
        find_mistakes: |text| Ok(mistakes::find_mistakes(&CatalogFile::parse(text)?)),
    }),
    check_installation: None,
};

const VARIABLE_SETTINGS: &[DorisSetting] = &[
    DorisSetting::new("enable_insert_strict", ValueKind::Flag, Some("true")),
    DorisSetting::new("insert_timeout", ValueKind::Count, None),
];
const CATALOG_SETTINGS: &[DorisSetting] = &[
    DorisSetting::new("connection_pool_max_size", ValueKind::Count, None),
    DorisSetting::new("test_connection", ValueKind::Flag, None),
];

struct Catalog {
    users_file: Option<CatalogFile>,
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let users_file = request.read_users_file(|text| CatalogFile::parse(text)?.check_runnable())?;
    Ok(create_adapted_tool(Catalog { users_file }))
}

impl ToolAdapter for Catalog {
    type Deployment = ScheduledDeployment<CatalogPass>;
    type Stage = ScheduledStage<CatalogRunner>;

    fn describe(&self) -> ToolDescription {
        let protocol = self.users_file.as_ref().and_then(CatalogFile::find_protocol);
        ToolDescription {
            sources: protocol.map_or(Engine::ALL.to_vec(), list_engines),
            runs_in_target: true,
            target_feature: Some(TargetFeature::JdbcCatalog),
            ..ToolDescription::new(NAME)
        }
    }

    fn describe_mapping(&self) -> FileMapping {
        self.users_file
            .as_ref()
            .map_or(FileMapping::NoFile, CatalogFile::describe_mapping)
    }

    fn check_setting(&self, name: &str, value: &str) -> Result<(), BadInput> {
        let has_file = self.users_file.is_some();
        if ScheduleOptions::check_setting(NAME, name, value, has_file)? {
            return Ok(());
        }
        let settings = VARIABLE_SETTINGS.iter().chain(CATALOG_SETTINGS);
        DorisSetting::check_value(settings, ScheduleOptions::list_names(has_file), (name, value))
    }

    fn list_settings(&self, requested: &Settings, _document: &Document, _context: StageContext) -> Settings {
        let (variables, properties) = match &self.users_file {
            Some(file) => (file.script.variables.clone(), file.properties.clone()),
            None => (DorisSetting::list_defaults(VARIABLE_SETTINGS), Default::default()),
        };
        let mut settings = ScheduleOptions::list_settings(NAME, requested, self.users_file.is_some());
        settings.extend(DorisSetting::list_effective(
            VARIABLE_SETTINGS,
            NAME,
            requested,
            &variables,
        ));
        settings.extend(DorisSetting::list_effective(
            CATALOG_SETTINGS,
            NAME,
            requested,
            &properties,
        ));
        settings
    }

    fn bind(&self, request: &BindRequest) -> Result<BoundTool<Self::Deployment>, BadInput> {
        let requested = request.requested;
        let options = ScheduleOptions::parse(NAME, requested, self.users_file.is_some())?;
        let (mut properties, mut script, refresher) = match &self.users_file {
            Some(file) => {
                let (properties, script) = rebind::rebind_file(file, request)?;
                (properties, script, None)
            }
            None => (
                build_connection_properties(request.binding, &[])?,
                BoundScript::for_default_pass(request, DorisSetting::list_defaults(VARIABLE_SETTINGS)),
                Some(TableRefresher::new(request, &options)?),
            ),
        };
        properties.shift_insert(0, "type".to_owned(), "jdbc".to_owned());
        let overrides = [
            std::mem::take(&mut script.overrides),
            DorisSetting::apply_requested(VARIABLE_SETTINGS, requested, &mut script.variables),
            DorisSetting::apply_requested(CATALOG_SETTINGS, requested, &mut properties),
        ];
        let tables_to_create = std::mem::take(&mut script.tables_to_create);
        let notes = refresher.iter().flat_map(TableRefresher::list_notes).collect();
        let pass = CatalogPass::new(request.binding, properties, script, refresher);
        let interval = options.interval;
        Ok(BoundTool {
            file_name: "catalog.sql",
            text: pass.format_script(),
            deployment: ScheduledDeployment { interval, pass },
            overrides: overrides.concat(),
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
        Ok(ScheduledStage::new(CatalogRunner, deployment))
    }

    fn redeploy(stage: &Self::Stage, deployment: Self::Deployment) -> Result<()> {
        stage.redeploy(deployment);
        Ok(())
    }
}
