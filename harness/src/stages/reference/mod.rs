//! The reference replicator as a stage.

mod stage;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cdcbench_pipeline_config::variables::read_environment;
use stage::ReferenceStage;

use super::pipeline_file::{Document, PipelineFileStage, PipelineFileTool, Timing, ToolWithFile};
use super::registry::Registration;
use super::{ReferenceReader, StageContext, StageRole, Tool, ToolDescription, ToolRequest};
use crate::input::BadInput;
use crate::model::Binding;
use crate::process::Supervisor;

const NAME: &str = "reference";
pub(super) const REGISTRATION: Registration = Registration {
    name: NAME,
    roles: &[StageRole::Whole, StageRole::Capture, StageRole::Apply],
    construct: create_tool,
    file_format: None,
    check_installation: None,
};

/// What `cdcbench replicate` uses for an option that its file lacks.
const DEFAULTS: [(&str, &str); 3] = [
    ("schema.change.behavior", "evolve"),
    ("schema-change.enabled", "true"),
    ("local-time-zone", "UTC"),
];
const FLUSH_INTERVAL_KEY: &str = "sink.buffer-flush.interval";

struct Reference {
    /// Another build of `cdcbench`.
    binary: Option<PathBuf>,
    /// `None` for another build, which may accept other files.
    reader: Option<ReferenceReader>,
}

/// For `reference` and `reference:BINARY`.
fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let tool = match request.get_argument() {
        Some(path) => Reference {
            binary: Some(find_program(Path::new(path))?),
            reader: None,
        },
        None => Reference {
            binary: None,
            reader: Some(request.reference_reader),
        },
    };
    ToolWithFile::read(tool, request)
}

pub(super) fn create_default_tool() -> Arc<dyn Tool> {
    Arc::new(ToolWithFile {
        tool: Arc::new(Reference {
            binary: None,
            reader: None,
        }),
        role: StageRole::Whole,
        users_file: None,
    })
}

fn find_program(path: &Path) -> Result<PathBuf, BadInput> {
    let binary = path
        .canonicalize()
        .map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
    let is_executable = binary
        .metadata()
        .is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    if is_executable {
        Ok(binary)
    } else {
        Err(BadInput(format!("{} is not a program", path.display())))
    }
}

impl PipelineFileTool for Reference {
    fn describe(&self) -> ToolDescription {
        ToolDescription::new(NAME)
    }

    fn check_original(&self, document: &Document) -> Result<(), BadInput> {
        let (Some(read), Some((name, text))) = (self.reader, document.get_original_text()) else {
            return document.check_options();
        };
        // A run replaces the connections, so their variables need not be set. The copy is read strictly.
        let variables = |name: &str| read_environment(name).or_else(|| Some(document.make_placeholder(name)));
        read(text, Path::new(name), &variables)
    }

    fn adapt(&self, document: &mut Document, _context: StageContext) -> Result<(), BadInput> {
        document.reject_driver_settings(NAME)?;
        document.drop_outside("flink");
        let flush_interval = if document.writes_kafka() { "20ms" } else { "1s" };
        let defaults = DEFAULTS.into_iter().chain([(FLUSH_INTERVAL_KEY, flush_interval)]);
        document.set_tool_defaults(defaults.map(|(key, value)| (key.into(), value.into())));
        Ok(())
    }

    fn rebind(&self, document: &Document, binding: &Binding) -> Result<Document, BadInput> {
        let mut document = document.clone();
        // Replicators share a table only if each has a name.
        if let Some(index) = binding.server_index.filter(|_| !document.writes_kafka()) {
            let shard_name = cdcbench_checker::format_shard_name(index);
            document.impose(
                "sink.shard-name",
                &shard_name,
                "each source server has a replicator of its own",
            )?;
        }
        let copy = document.rebind(binding)?;
        if let Some(read) = self.reader {
            let passwords = binding.list_password_variables();
            let variables = |name: &str| match passwords.iter().find(|(variable, _)| *variable == name) {
                Some((_, password)) => Some((*password).to_owned()),
                None => read_environment(name),
            };
            read(
                &copy.to_runnable_yaml(),
                Path::new("the run's copy of the pipeline file"),
                &variables,
            )?;
        }
        Ok(copy)
    }

    fn get_timing(&self, copy: &Document) -> Timing {
        let flush_interval = copy.get_duration(FLUSH_INTERVAL_KEY);
        Timing {
            max_delay: flush_interval,
            timer_period: flush_interval,
        }
    }

    fn create_stage(
        &self,
        supervisor: &Arc<Supervisor>,
        binding: &Binding,
        copy: &Document,
    ) -> anyhow::Result<Arc<dyn PipelineFileStage>> {
        Ok(Arc::new(ReferenceStage::new(
            supervisor,
            self.binary.as_deref(),
            binding,
            copy,
        )?))
    }
}
