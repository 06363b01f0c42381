//! The tools that `--pipeline` can name, and how it and `--config` become a [`Topology`].

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file_format::{FileFormat, Mistake};
use super::pipeline_file::has_kafka_sink;
use super::{ReferenceReader, StageRole, Tool, ToolRequest, Topology, command};
use crate::input::{self, BadInput};

pub(super) struct Registration {
    pub name: &'static str,
    pub roles: &'static [StageRole],
    pub construct: fn(&ToolRequest) -> Result<Arc<dyn Tool>, BadInput>,
    /// `None` if it reads a pipeline file.
    pub file_format: Option<FileFormat>,
    /// The error says what is missing, and where users get it. `None` if users install nothing.
    pub check_installation: Option<fn() -> Result<(), BadInput>>,
}

const TOOLS: &[Registration] = &[
    // A file is taken to be in the first format that recognizes it.
    super::reference::REGISTRATION,
    super::flink_cdc::REGISTRATION,
    super::flink_sql::REGISTRATION,
    super::debezium::REGISTRATION,
    super::canal::REGISTRATION,
    super::doris_connector::REGISTRATION,
    super::catalog::REGISTRATION,
    super::broker_load::REGISTRATION,
    super::doris_job::REGISTRATION,
    super::routine_load::REGISTRATION,
    super::datax::REGISTRATION,
    super::flink_stream::REGISTRATION,
];

/// `choice` is one tool, or `CAPTURE+APPLY`.
pub fn create_topology(
    choice: &str,
    config_paths: &[PathBuf],
    reference_reader: ReferenceReader,
) -> Result<Topology, BadInput> {
    let whole = ToolRequest {
        choice,
        role: StageRole::Whole,
        config_path: config_paths.first().map(PathBuf::as_path),
        reference_reader,
    };
    let names_one_file = Path::new(whole.get_argument().unwrap_or(choice)).is_file();
    let Some((capture_choice, apply_choice)) = choice.split_once('+').filter(|_| !names_one_file) else {
        if config_paths.len() > 1 {
            return Err(BadInput(format!(
                "the pipeline {choice} has one stage, so give --config once"
            )));
        }
        return Ok(Topology::with_one_stage(create_tool(&whole)?));
    };
    let [capture_path, apply_path] = assign_config_paths(config_paths)?;
    let capture = create_tool(&ToolRequest {
        choice: capture_choice,
        role: StageRole::Capture,
        config_path: capture_path,
        reference_reader,
    })?;
    let apply = create_tool(&ToolRequest {
        choice: apply_choice,
        role: StageRole::Apply,
        config_path: apply_path,
        reference_reader,
    })?;
    Ok(Topology::through_kafka(capture, apply))
}

/// Whether `path` is a capture tool's configuration, or a pipeline file with a Kafka sink.
pub fn is_capture_file(path: &Path) -> bool {
    match find_file_format(path) {
        Some((tool, ..)) => tool.roles == [StageRole::Capture],
        None => has_kafka_sink(path),
    }
}

/// The tool whose own format the file at `path` is in, that format, and the file's text.
fn find_file_format(path: &Path) -> Option<(&'static Registration, &'static FileFormat, String)> {
    let is_yaml = path
        .extension()
        .is_some_and(|extension| extension == "yaml" || extension == "yml");
    let text = input::read_text(path).ok().filter(|_| !is_yaml)?;
    let mut formats = TOOLS.iter().filter_map(|tool| Some((tool, tool.file_format.as_ref()?)));
    let (tool, format) = formats.find(|(_, format)| (format.recognizes)(&text))?;
    Some((tool, format, text))
}

/// The name of the tool whose own format the file at `path` is in.
pub fn find_file_tool(path: &Path) -> Option<&'static str> {
    find_file_format(path).map(|(tool, ..)| tool.name)
}

/// The mistakes in a file that is in a tool's own format. `None` for any other file.
pub fn inspect_tool_file(path: &Path) -> Option<Result<Vec<Mistake>, BadInput>> {
    let (_, format, text) = find_file_format(path)?;
    Some((format.find_mistakes)(&text).map_err(|error| BadInput(format!("{}: {error}", path.display()))))
}

/// Whether the setting `key` starts with a tool's name and a dot.
pub fn is_tool_setting(key: &str) -> bool {
    let prefix = key.split_once('.').map(|(prefix, _)| prefix);
    TOOLS.iter().any(|tool| Some(tool.name) == prefix)
}

/// The name of each tool that is not installed, with the reason.
pub fn list_missing_tools() -> Vec<(&'static str, BadInput)> {
    let find_problem = |tool: &Registration| Some((tool.name, (tool.check_installation?)().err()?));
    TOOLS.iter().filter_map(find_problem).collect()
}

/// The files of the capture stage and of the apply stage. Their formats decide, or else their order.
fn assign_config_paths(paths: &[PathBuf]) -> Result<[Option<&Path>; 2], BadInput> {
    let (capture_paths, other_paths): (Vec<_>, Vec<_>) = paths
        .iter()
        .map(PathBuf::as_path)
        .partition(|path| is_capture_file(path));
    match (&capture_paths[..], &other_paths[..]) {
        ([] | [_], [] | [_]) => Ok([capture_paths.first().copied(), other_paths.first().copied()]),
        ([], [capture_path, apply_path]) => Ok([Some(capture_path), Some(apply_path)]),
        _ => Err(BadInput::new(
            "give --config at most once for each stage; for Canal, concatenate canal.properties and instance.properties",
        )),
    }
}

/// A pipeline that has `tool`.
fn format_choice(tool: &Registration) -> String {
    match tool.roles {
        [StageRole::Capture] => format!("{}+reference", tool.name),
        [StageRole::Apply] => format!("debezium+{}", tool.name),
        _ => tool.name.to_owned(),
    }
}

/// A file that `tool` rejects may be another tool's.
fn construct_tool(tool: &Registration, request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    (tool.construct)(request).map_err(|error| match request.config_path.and_then(find_file_format) {
        Some((owner, ..)) if owner.name != tool.name => BadInput(format!(
            "{error}\nThe file looks like one for {}, which `--pipeline {}` runs.",
            owner.name,
            format_choice(owner)
        )),
        _ => error,
    })
}

fn create_tool(request: &ToolRequest) -> Result<Arc<dyn Tool>, BadInput> {
    let requested_name = request.get_name();
    let registration = TOOLS.iter().find(|tool| tool.name == requested_name);
    let suitable_tools = TOOLS.iter().filter(|tool| tool.roles.contains(&request.role));
    let suitable_names = Vec::from_iter(suitable_tools.map(|tool| tool.name));
    let is_path = request.choice.contains(['/', '.']) || Path::new(request.choice).exists();
    let (noun, hint) = match request.role {
        StageRole::Whole => ("pipeline", ", or two stages such as `debezium+reference`"),
        StageRole::Capture => ("capture stage", ""),
        StageRole::Apply => ("apply stage", ""),
    };
    let problem = match registration {
        Some(tool) if tool.roles.contains(&request.role) => return construct_tool(tool, request),
        Some(tool) => format!(
            "`{}` cannot be the {noun} (it runs as `{}`)",
            tool.name,
            format_choice(tool)
        ),
        None if is_path => return command::create_tool(request),
        None => BadInput::unknown(noun, request.choice, suitable_names.iter().copied()).0,
    };
    let choices = Vec::from_iter(suitable_names.iter().map(|name| format!("`{name}`"))).join(", ");
    Err(BadInput(format!(
        "{problem}; give {choices} or the path of a driver file{hint}"
    )))
}
