//! Real Flink CDC as a stage.

mod installation;
mod settings;
mod submitter;
mod timers;

use std::sync::Arc;

use installation::Installation;
pub use installation::find_cdc_release;
pub(super) use settings::WALL_CLOCK_CONVERSION_KEY;

use super::pipeline_file::{Document, PipelineFileStage, PipelineFileTool, Timing, ToolWithFile};
use super::registry::Registration;
use super::{NodeAction, SourceRequirements, StageContext, StageRole, Tool, ToolDescription, ToolRequest, flink};
use crate::input::BadInput;
use crate::model::Binding;
use crate::process::Supervisor;

const NAME: &str = "flink-cdc";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole],
    construct: create_tool,
    file_format: None,
    check_installation: Some(|| Installation::find().map(drop)),
};

struct FlinkCdc(Arc<Installation>);

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    if let Some(argument) = request.get_argument() {
        return Err(BadInput(format!(
            "{NAME} takes no `:{argument}`; FLINK_CDC_HOME selects its installation"
        )));
    }
    ToolWithFile::read(FlinkCdc(Arc::new(Installation::find()?)), request)
}

impl PipelineFileTool for FlinkCdc {
    fn describe(&self) -> ToolDescription {
        let mut description = self.0.flink.describe_tool(NAME);
        description.input_directories.extend(self.0.list_input_directories());
        description.requirements = SourceRequirements {
            full_replica_identity: true,
        };
        description
    }

    fn adapt(&self, document: &mut Document, context: StageContext) -> Result<(), BadInput> {
        document.reject_driver_settings(NAME)?;
        if context.is_private_source {
            settings::trust_source(context.source, document)?;
        }
        settings::adapt(&self.0, document)
    }

    fn get_timing(&self, copy: &Document) -> Timing {
        Timing {
            max_delay: timers::compute_max_delay(copy),
            timer_period: timers::find_timer_period(copy),
        }
    }

    fn check_action(&self, document: &Document, _action: NodeAction) -> Result<(), BadInput> {
        flink::check_action(document)
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        copy: &Document,
    ) -> anyhow::Result<Arc<dyn PipelineFileStage>> {
        let deployment = submitter::build_deployment(&self.0, binding, copy);
        Ok(Arc::new(flink::FlinkStage::new(supervisor, &self.0.flink, deployment)?))
    }
}
