//! A driver file: how to run a pipeline that the harness knows nothing about.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::template::{Context, Folders};
use crate::engine::Engine;
use crate::input::{self, BadInput, OneOrMany, Scalar, Span};
use crate::model::{MessageFeatures, MessageFormat};
use crate::stages::pipeline_file::Document;
use crate::stages::{NodeAction, SourceRequirements, StageRole};

/// Commands are shell scripts, run in the folder of this file. They, `env` and `files` are Jinja templates.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DriverFile {
    /// Names the pipeline in results.
    pub name: String,
    pub version: Option<Scalar>,
    /// The sources that it reads; all, unless given.
    #[serde(default)]
    pub source: OneOrMany<Engine>,
    #[serde(default)]
    pub needs: SourceRequirements,
    /// The longest time from a commit at the source until its rows are visible in Doris, such as `8s`.
    pub max_delay: Option<Span>,
    /// What it writes to Kafka, if it is a capture stage.
    #[serde(default)]
    pub format: MessageFormat,
    /// What holds for those messages. Some apply stages need to know.
    #[serde(default)]
    pub message_features: MessageFeatures,
    /// Runs once before the first start, to build or fetch the tool. Its cost is not counted.
    pub prepare: Option<String>,
    /// Runs the pipeline until it is ended, in the foreground or the background. With `alive`, it starts the pipeline elsewhere and returns.
    pub start: String,
    /// Repeated after a start until it succeeds.
    pub ready: Option<String>,
    /// Succeeds while a pipeline that runs elsewhere is working; otherwise its output says why it is not.
    pub alive: Option<String>,
    /// Ends it in good order. SIGTERM, unless given.
    pub stop: Option<String>,
    /// Ends it with no warning. SIGKILL, unless given.
    pub kill: Option<String>,
    /// Freezes it without restarting it. SIGSTOP, unless given.
    pub hold: Option<String>,
    /// Undoes `hold`.
    pub release: Option<String>,
    /// Variables for every command.
    #[serde(default)]
    pub env: BTreeMap<String, Scalar>,
    /// Files to write into `state_dir` before each start, by name.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// The tool's own settings with their defaults, for `--set driver.NAME=VALUE` and `--vary`.
    #[serde(default)]
    pub settings: BTreeMap<String, Scalar>,
}

#[derive(Debug)]
pub struct LoadedFile {
    pub(super) spec: DriverFile,
    pub(super) dir: PathBuf,
    pub(super) role: StageRole,
    origin: String,
}

impl LoadedFile {
    pub(crate) fn read(path: &Path, role: StageRole) -> Result<Self, BadInput> {
        let origin = path.display().to_string();
        let spec = input::read_yaml(path)?;
        let mut dir = std::path::absolute(path).map_err(|error| BadInput(format!("{origin}: {error}")))?;
        dir.pop();
        let file = Self {
            spec,
            dir,
            role,
            origin,
        };
        file.check_keys()?;
        Ok(file)
    }

    pub(super) fn bad(&self, cause: impl std::fmt::Display) -> BadInput {
        BadInput(format!("{}: {cause}", self.origin))
    }

    fn check_keys(&self) -> Result<(), BadInput> {
        let spec = &self.spec;
        if spec.name.trim().is_empty() {
            return Err(self.bad("`name` is empty"));
        }
        if spec.hold.is_some() != spec.release.is_some() {
            return Err(self.bad("`hold` and `release` must be given together"));
        }
        if spec.alive.is_some() && spec.stop.is_none() {
            return Err(self.bad("with `alive` the pipeline runs elsewhere, so it needs `stop` too"));
        }
        let is_plain = |name: &&String| {
            matches!(
                Path::new(name).components().collect::<Vec<_>>()[..],
                [Component::Normal(_)]
            )
        };
        match spec.files.keys().find(|name| !is_plain(name)) {
            Some(name) => Err(self.bad(format_args!(
                "`{name}` under `files` must be a file name with no folder"
            ))),
            None => Ok(()),
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.spec.name
    }

    pub(crate) fn reads(&self, source: Engine) -> bool {
        let listed = &self.spec.source.0;
        listed.is_empty() || listed.contains(&source)
    }

    pub(crate) fn adapt(&self, document: &mut Document) -> Result<(), BadInput> {
        document.drop_outside("flink");
        let declared = &self.spec.settings;
        if let Some(key) = document
            .outside("driver")
            .keys()
            .find(|key| !declared.contains_key(*key))
        {
            return Err(self.bad(BadInput::unknown("setting", key, declared.keys().map(String::as_str))));
        }
        for (key, default) in declared {
            document.set_default(&format!("driver.{key}"), &default.0)?;
        }
        let reads = |engine: &Engine| document.reads(*engine) && self.reads(*engine);
        let mut engines = Engine::ALL.into_iter().filter(reads).peekable();
        if engines.peek().is_none() {
            return Err(self.bad(format_args!(
                "its `source` does not list {}; use --source",
                document.connector().name()
            )));
        }
        engines.try_for_each(|engine| self.check_templates(engine, document))
    }

    /// Fills in every template with made-up values, so that a mistake shows before any server starts.
    fn check_templates(&self, engine: Engine, document: &Document) -> Result<(), BadInput> {
        let DriverFile {
            prepare,
            start,
            ready,
            alive,
            stop,
            kill,
            hold,
            release,
            env,
            files,
            ..
        } = &self.spec;
        let context = Context::build_example(
            engine,
            self.role,
            document,
            Folders {
                driver: &self.dir,
                state: &self.dir,
            },
        )?;
        let optional = [
            ("prepare", prepare),
            ("ready", ready),
            ("alive", alive),
            ("stop", stop),
            ("kill", kill),
            ("hold", hold),
            ("release", release),
        ];
        let commands = optional
            .into_iter()
            .filter_map(|(key, command)| Some((key, command.as_ref()?)));
        for (key, command) in commands.chain([("start", start)]) {
            context.script(key, command).map_err(|error| self.bad(error))?;
        }
        for (key, template) in env.iter().map(|(key, value)| (key, &value.0)).chain(files) {
            context.text(key, template).map_err(|error| self.bad(error))?;
        }
        Ok(())
    }

    pub(crate) fn supports(&self, action: NodeAction) -> Result<(), BadInput> {
        let (key, command) = match action {
            NodeAction::Kill => ("kill", &self.spec.kill),
            NodeAction::Pause => ("hold", &self.spec.hold),
        };
        match self.spec.alive.is_some() && command.is_none() {
            true => Err(self.bad(format_args!(
                "this scenario needs a `{key}` command, since the pipeline runs elsewhere"
            ))),
            false => Ok(()),
        }
    }
}
