//! Reads a pipeline file for the replicator, and for the commands that read the live servers which it names.

use std::path::Path;

use cdcbench_checker::{Endpoint, Plan};
use cdcbench_pipeline_config::keys::SinkType;
use cdcbench_pipeline_config::read_file;
use cdcbench_pipeline_config::variables::{Variables, read_environment};
use cdcbench_replicator::config::Pipeline;
use serde_json::Value;

use crate::input::BadInput;
use crate::stages::pipeline_file::{Document, Sink, read_plan, read_sink, read_source};

pub(super) fn read_for_replicator(path: &Path) -> Result<Pipeline, BadInput> {
    parse_for_replicator(&read_file(path).map_err(BadInput::new)?, path, &read_environment)
}

/// Every check that the replicator makes of a file without a server. `path` names the text in errors.
pub(super) fn parse_for_replicator(text: &str, path: &Path, variables: Variables) -> Result<Pipeline, BadInput> {
    let pipeline = Pipeline::parse(text, path, variables).map_err(BadInput::new)?;
    cdcbench_replicator::transform::check(&pipeline)
        .map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
    Ok(pipeline)
}

pub(super) struct PipelineFile<'a> {
    path: &'a Path,
    document: Value,
    pub plan: Plan,
}

impl<'a> PipelineFile<'a> {
    pub fn read(path: &'a Path) -> Result<Self, BadInput> {
        let document = Document::read(path)?;
        // The target may be another tool's, so the replicator's own limits are no reason to reject the file.
        if let Err(error) = document.check_options()
            && read_for_replicator(path).is_err()
        {
            return Err(error);
        }
        let document = document.to_value();
        let plan = read_plan(&document).map_err(|error| mistake(path, error))?;
        Ok(Self { path, document, plan })
    }

    pub fn source(&self, instead: Option<Endpoint>) -> Result<Endpoint, BadInput> {
        let source = instead.map_or_else(|| read_source(&self.document), Ok);
        Ok(source
            .map_err(|error| mistake(self.path, error))?
            .or_database(self.plan.postgres_database()))
    }

    pub fn sink(&self) -> Result<Sink, BadInput> {
        let sink_type = self.document["sink"]["type"].as_str().map(SinkType::parse);
        if sink_type == Some(Ok(SinkType::Kafka)) {
            let error = BadInput::new("its sink is Kafka, which has no tables to compare; name Doris with --to");
            return Err(mistake(self.path, error));
        }
        read_sink(&self.document).map_err(|error| mistake(self.path, error))
    }
}

fn mistake(path: &Path, error: BadInput) -> BadInput {
    BadInput(format!("{}: {error}", path.display()))
}
