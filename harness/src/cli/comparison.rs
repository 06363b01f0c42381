//! Gives each run of `cdcbench run` its counterparts on the `--against` pipelines.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::options::RunOptions;
use crate::input::BadInput;
use crate::run::RunSpec;
use crate::stages::{Topology, find_file_tool};

/// It names a tool, and also starts some options of a pipeline file.
const SHARED_PREFIX: &str = "debezium";

/// The pipelines of one command, each with the options that are meant for it.
pub struct Comparison {
    pub first: RunOptions,
    others: Vec<(RunOptions, Topology)>,
}

impl Comparison {
    pub fn new(options: &RunOptions, against: &[String], against_settings: &[(String, String)]) -> Result<Self> {
        let first_topology = options.create_topology()?;
        let mut others: Vec<(RunOptions, Topology)> = Vec::new();
        for choice in against.iter().flat_map(|list| split_choices(list)) {
            let mut other = RunOptions {
                pipeline: Some(choice.to_owned()),
                config: Vec::new(),
                settings: [&options.settings[..], against_settings].concat(),
                ..options.clone()
            };
            let default_topology = other.create_topology()?;
            let name = default_topology.get_name();
            // The first pipeline's name stands for its default configuration, beside the user's files.
            let is_first = name == first_topology.get_name();
            let is_repeated = others.iter().any(|(_, earlier)| earlier.get_name() == name);
            if is_repeated || (is_first && options.config.is_empty()) {
                return Err(BadInput(format!(
                    "--against needs another pipeline, but {name} is given twice; `gate` compares two settings or \
                     builds of one"
                ))
                .into());
            }
            if !is_first {
                other.config = select_files(&options.config, &default_topology);
            }
            let topology = other.create_topology()?;
            others.push((other, topology));
        }

        let mut topologies = vec![first_topology.clone()];
        topologies.extend(others.iter().map(|(_, topology)| topology.clone()));
        let mut first = options.clone();
        drop_foreign_settings(&mut first, &first_topology, &topologies);
        for (other, topology) in &mut others {
            drop_foreign_settings(other, topology, &topologies);
        }
        Ok(Self { first, others })
    }

    /// `specs` are the first pipeline's. The pipelines take turns to go first. One that cannot run a spec at all is
    /// left out of it, unless that leaves it no run.
    pub fn add_counterparts(&self, specs: Vec<RunSpec>) -> Result<Vec<RunSpec>> {
        for (_, topology) in &self.others {
            let results = Vec::from_iter(specs.iter().map(|spec| check_suitability(spec, topology)));
            if !results.iter().any(Result::is_ok) {
                results.into_iter().try_for_each(|result| result)?;
            }
        }
        let mut all_specs = Vec::new();
        for (index, spec) in specs.into_iter().enumerate() {
            let mut group = vec![spec.clone()];
            for (options, topology) in &self.others {
                match check_suitability(&spec, topology) {
                    Ok(()) => group.push(RunSpec {
                        pipeline: topology.clone(),
                        settings: options.settings.clone(),
                        arguments: options.list_arguments(),
                        ..spec.clone()
                    }),
                    Err(reason) if spec.repeat == 0 => eprintln!("not run: {reason}"),
                    Err(_) => {}
                }
            }
            let first_index = index % group.len();
            group.rotate_left(first_index);
            all_specs.extend(group);
        }
        Ok(all_specs)
    }
}

/// Commas separate pipelines, except in the name of a file.
fn split_choices(list: &str) -> Vec<&str> {
    if Path::new(list).is_file() {
        return vec![list];
    }
    list.split(',').map(str::trim).collect()
}

/// The files in a format that `topology` reads.
fn select_files(paths: &[PathBuf], topology: &Topology) -> Vec<PathBuf> {
    let is_readable = |path: &&PathBuf| match find_file_tool(path) {
        Some(tool_name) => topology.has_part(tool_name),
        None => topology.reads_pipeline_file(),
    };
    paths.iter().filter(is_readable).cloned().collect()
}

/// Removes the settings of tools that only other pipelines have.
fn drop_foreign_settings(options: &mut RunOptions, own: &Topology, all: &[Topology]) {
    options.settings.retain(|(key, _)| {
        let prefix = key.split('.').next().unwrap_or_default();
        let is_of_some_pipeline = all.iter().any(|topology| topology.has_part(prefix));
        own.has_part(prefix) || !is_of_some_pipeline || prefix == SHARED_PREFIX
    });
}

fn check_suitability(spec: &RunSpec, topology: &Topology) -> Result<(), BadInput> {
    spec.scenario.check_pipeline(topology)?;
    if !topology.can_read(spec.engine) {
        return Err(BadInput(format!(
            "{}: the pipeline {} does not read {}",
            spec.scenario.reference,
            topology.get_name(),
            spec.engine
        )));
    }
    Ok(())
}
