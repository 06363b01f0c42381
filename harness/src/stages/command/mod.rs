//! Any other tool as a stage, through the commands of a driver file.

mod file;
mod stage;
mod template;
mod tls;

use std::path::Path;
use std::sync::Arc;

pub use file::DriverFile;
use file::LoadedFile;
use stage::CommandStage;

use super::pipeline_file::{Document, PipelineFileStage, PipelineFileTool, Timing, ToolWithFile};
use super::{NodeAction, StageContext, Tool, ToolDescription, ToolRequest};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, MessageFeatures, MessageFormat};
use crate::process::Supervisor;

struct CommandTool(Arc<LoadedFile>);

pub(super) fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let file = LoadedFile::read(Path::new(request.choice), request.role)?;
    ToolWithFile::read(CommandTool(Arc::new(file)), request)
}

impl PipelineFileTool for CommandTool {
    fn describe(&self) -> ToolDescription {
        let file = &self.0;
        ToolDescription {
            sources: Engine::ALL.into_iter().filter(|&source| file.reads(source)).collect(),
            requirements: file.spec.needs,
            ..ToolDescription::new(file.name())
        }
    }

    fn adapt(&self, document: &mut Document, _context: StageContext) -> Result<(), BadInput> {
        if document.get("local-time-zone").is_none() {
            document.impose("local-time-zone", "UTC", "the rows are checked in that zone")?;
        }
        self.0.adapt(document)
    }

    fn get_timing(&self, copy: &Document) -> Timing {
        let max_delay = self.0.spec.max_delay.map(|span| span.0);
        Timing {
            max_delay,
            timer_period: max_delay.or(copy.get_duration("sink.buffer-flush.interval")),
        }
    }

    /// The tool may keep columns of its own.
    fn follows_file_schema(&self) -> bool {
        false
    }

    fn find_own_key(&self, name: &str) -> Option<String> {
        self.0
            .spec
            .settings
            .contains_key(name)
            .then(|| format!("driver.{name}"))
    }

    fn describe_messages(&self) -> Option<(MessageFormat, MessageFeatures)> {
        Some((self.0.spec.format, self.0.spec.message_features.clone()))
    }

    fn check_action(&self, _document: &Document, action: NodeAction) -> Result<(), BadInput> {
        self.0.supports(action)
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        copy: &Document,
    ) -> anyhow::Result<Arc<dyn PipelineFileStage>> {
        Ok(Arc::new(CommandStage::new(supervisor, &self.0, binding, copy)?))
    }
}
