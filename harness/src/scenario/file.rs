//! The top level of a scenario file.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use cdcbench_checker::{Allowance, Loss};
use cdcbench_pipeline_config::ParseResult;
use cdcbench_pipeline_config::yaml::{NodeKind, parse_tree};
use cdcbench_reports::history::AnomalyKind;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::per_source::Settings;
use super::{Action, Sql, Step, Table};
use crate::engine::Engine;
use crate::env::Cluster;
use crate::fault::Declared;
use crate::input::{self, BadInput, OneOrMany, Scalar, Span};
use crate::model::KafkaClient;
use crate::stages::pipeline_file::Overlay;
use crate::stages::{StageContext, Topology};

const MAX_TABLES: u64 = 10_000;
const MAX_WRITERS: u32 = 128;

/// What to run: tables, writes, faults, and what is expected of the pipeline.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Scenario {
    /// The file's name by default.
    pub name: String,
    /// What a pass proves.
    pub description: String,
    /// One run each; mariadb and postgres by default.
    pub source: OneOrMany<Engine>,
    /// What the pipeline must have: `kafka`, or a tool by its name.
    pub requires: OneOrMany<String>,
    /// Settings of the source server, for all engines or under an engine's name.
    pub source_settings: Settings,
    pub cluster: Cluster,
    /// Names of the source's databases (schemas on PostgreSQL). SQL runs in the first.
    pub databases: Vec<String>,
    /// That many databases, `shard_0` and on, each with all the tables and the whole `setup`.
    pub shards: Option<NonZeroU32>,
    /// Connections that write at once; 8 by default.
    pub writers: Option<NonZeroU32>,
    /// Tables to fill and write to.
    pub tables: Vec<Table>,
    /// SQL that runs before the pipeline starts.
    pub setup: Vec<Step>,
    /// Parts of a pipeline file, laid over the one under test.
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    #[serde(deserialize_with = "Overlay::skip")]
    pub pipeline: Overlay,
    /// As `--set`.
    #[schemars(with = "std::collections::BTreeMap<String, Scalar>")]
    pub set: IndexMap<String, Scalar>,
    /// One run for each combination of these values, which are applied as by `--set`.
    #[schemars(with = "BTreeMap<String, Vec<Scalar>>")]
    pub matrix: IndexMap<String, Vec<Scalar>>,
    /// Let doris-sim spool the snapshot's loads, for a pipeline-only figure.
    pub spool: bool,
    /// With `false`, the steps start as soon as the pipeline does.
    pub wait_for_snapshot: Option<bool>,
    /// Faults, timed from the pipeline's start.
    pub during_snapshot: Vec<Declared>,
    pub steps: Vec<Step>,
    /// Analytic queries, run on the target one after another throughout every load.
    pub queries: OneOrMany<String>,
    pub expect: Expect,
    /// The name or path by which `run` finds it.
    #[serde(skip)]
    pub reference: String,
}

/// Exact rows are always expected.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Expect {
    pub latency_p99: Option<Span>,
    pub peak_rss_mb: Option<u64>,
    /// The most times that the pipeline may copy rows again.
    pub repairs: Option<u64>,
    /// How many distinct messages the dead-letter topic must hold at the end.
    pub dead_letters: Option<u64>,
    #[serde(deserialize_with = "input::keyword")]
    pub outcome: ExpectedOutcome,
    /// Words that the reason for an expected stop must hold.
    pub stop_mentions: OneOrMany<String>,
    /// The step that causes an expected stop, counted from 1, or 0 for the snapshot. Later steps need not run.
    pub stop_at_step: Option<usize>,
    /// The major release of Doris from which an expected stop must not happen. doris-sim counts as older than any.
    pub stop_before_doris: Option<u32>,
    /// Named losses and anomalies that do not fail the run, and columns that may go uncompared, as `TABLE.COLUMN`. They are still reported.
    pub allow: OneOrMany<String>,
    /// How long the target may stay unequal with no progress, beyond the pipeline's longest delay; 45s by default.
    pub settle: Option<Span>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum ExpectedOutcome {
    #[default]
    Consistent,
    Stopped,
}

impl Expect {
    /// Resolves `stop_before_doris`. `target_version` is such as `doris-4.1.0-rc03-0123abc`.
    pub fn resolve_for_target(&mut self, target_version: &str) {
        let release = target_version.trim_start_matches("doris-");
        let major_version = release.split('.').next().and_then(|major| major.parse::<u32>().ok());
        if major_version
            .zip(self.stop_before_doris)
            .is_some_and(|(actual, limit)| actual >= limit)
        {
            self.outcome = ExpectedOutcome::Consistent;
            self.stop_mentions.0.clear();
            self.stop_at_step = None;
        }
    }

    /// The items of `allow` that concern the row check.
    pub fn list_allowances(&self) -> Vec<Allowance> {
        self.allow.0.iter().filter_map(|name| name.parse().ok()).collect()
    }
}

impl Scenario {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&input::read_text(path)?, path, &input::read_text)
    }

    /// `read` gives the text of the SQL files that it names, which lie relative to `path`.
    pub fn parse(text: &str, path: &Path, read: &dyn Fn(&Path) -> Result<String, BadInput>) -> Result<Self, BadInput> {
        let origin = path.display().to_string();
        let mut scenario: Self = input::parse_yaml(text, &origin)?;
        scenario
            .read_overlays(text)
            .map_err(|error| BadInput::from_parse_error(error, &origin))?;
        if scenario.name.is_empty() {
            scenario.name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        }
        if scenario.source.0.is_empty() {
            scenario.source.0 = vec![Engine::Mariadb, Engine::Postgres];
        }
        for sql in scenario
            .setup
            .iter_mut()
            .chain(&mut scenario.steps)
            .flat_map(Step::sql_mut)
        {
            sql.resolve(path, read)?;
        }
        scenario.validate().map_err(|mistake| mistake.locate(text, &origin))?;
        scenario
            .source
            .0
            .iter()
            .try_for_each(|&engine| scenario.check_sql(engine))?;
        scenario.reference = origin;
        Ok(scenario)
    }

    /// Reads the parts of a pipeline file in the scenario's `text`, which have that file's syntax.
    fn read_overlays(&mut self, text: &str) -> ParseResult<()> {
        let tree = parse_tree(text.trim_start_matches('\u{feff}'))?;
        if let Some(overlay) = tree.get("pipeline") {
            self.pipeline = Overlay::read_partial(overlay)?;
        }
        let Some(NodeKind::List(step_nodes)) = tree.get("steps").map(|steps| &steps.kind) else {
            return Ok(());
        };
        for (step, node) in self.steps.iter_mut().zip(step_nodes) {
            if let Action::Redeploy(redeploy) = &mut step.action
                && let Some(overlay) = node.get("redeploy").and_then(|options| options.get("pipeline"))
            {
                redeploy.pipeline = Overlay::read_partial(overlay)?;
            }
        }
        Ok(())
    }

    /// Fails if `pipeline` lacks something that `requires` lists.
    pub fn check_pipeline(&self, pipeline: &Topology) -> Result<(), BadInput> {
        let Some(missing_part) = self.requires.0.iter().find(|part| !pipeline.has_part(part)) else {
            return Ok(());
        };
        let example = match missing_part.as_str() {
            "kafka" | "debezium" => ", such as `debezium+reference`",
            _ => "",
        };
        Err(BadInput(format!(
            "{}: the scenario requires `{missing_part}`, and the pipeline {} has none; give a `--pipeline` that has it{example}",
            self.reference,
            pipeline.get_name()
        )))
    }

    /// Finds SQL that cannot be split into statements for `engine`.
    pub fn check_sql(&self, engine: Engine) -> Result<(), BadInput> {
        for step in self.setup.iter().chain(&self.steps) {
            // Doris quotes as MySQL does.
            let dialect = if matches!(step.action, Action::TargetSql(_)) {
                Engine::Mysql
            } else {
                engine
            };
            step.sql()
                .into_iter()
                .try_for_each(|sql| sql.statements_in(engine, dialect).map(drop))?;
        }
        Ok(())
    }

    /// The plain names of the source's databases at the start; empty where the scenario leaves that to the run.
    pub fn database_names(&self) -> Vec<String> {
        match self.shards {
            Some(shards) => (0..shards.get()).map(Self::shard_name).collect(),
            None => self.databases.clone(),
        }
    }

    pub fn shard_name(number: u32) -> String {
        format!("shard_{number}")
    }

    pub fn writers(&self) -> usize {
        self.writers.map_or(8, NonZeroU32::get) as usize
    }

    pub fn faults(&self) -> impl Iterator<Item = &Declared> {
        self.during_snapshot
            .iter()
            .chain(self.steps.iter().flat_map(|step| &step.during))
    }

    /// The faults of the snapshot and of each backlog, which end only when their rows are visible.
    pub fn list_transfer_faults(&self) -> impl Iterator<Item = &Declared> {
        let backlogs = self
            .steps
            .iter()
            .filter(|step| matches!(step.action, Action::Backlog(_)));
        self.during_snapshot
            .iter()
            .chain(backlogs.flat_map(|step| &step.during))
    }

    /// The SQL that runs on the source before the pipeline starts.
    pub fn setup_sql(&self) -> impl Iterator<Item = &Sql> {
        source_sql(&self.setup)
    }

    /// The SQL that runs on the source after the pipeline has started.
    pub fn live_sql(&self) -> impl Iterator<Item = &Sql> {
        source_sql(&self.steps)
    }

    pub fn source_settings(&self, engine: Engine) -> BTreeMap<String, String> {
        self.source_settings.of(engine)
    }

    fn validate(&self) -> Result<(), Mistake> {
        if self.tables.is_empty() && self.setup.is_empty() && self.steps.is_empty() {
            return Err(Mistake::at(
                "name",
                "there is nothing to run: give `tables`, `setup` or `steps`".into(),
            ));
        }
        self.validate_sizes()?;
        let databases = self.database_names();
        let plain = |name: &str| {
            (1..=40).contains(&name.len())
                && name
                    .bytes()
                    .all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
        };
        if let Some(name) = databases.iter().find(|name| !plain(name)) {
            return Err(Mistake::at(
                name,
                format!("database `{name}` must be up to 40 letters, digits, `_` or `-`"),
            ));
        }
        for name in self.tables.iter().filter_map(|table| table.database.as_ref()) {
            Mistake::unless_known("database", name, &databases)?;
        }
        let tables: Vec<_> = self.tables.iter().map(|table| table.name.clone()).collect();
        for writes in self.steps.iter().filter_map(Step::writes) {
            if tables.is_empty() {
                return Err(Mistake::at(
                    "steps",
                    "a `load` or `backlog` needs `tables` to write to".into(),
                ));
            }
            writes
                .tables
                .iter()
                .try_for_each(|name| Mistake::unless_known("table", name, &tables))?;
        }
        if self
            .setup
            .iter()
            .any(|step| !step.during.is_empty() || step.writes().is_some() || step.sql().is_empty())
        {
            return Err(Mistake::at(
                "setup",
                "`setup` takes only `sql`, `sql_file` and `target_sql`".into(),
            ));
        }
        if self.shards.is_none() && self.steps.iter().any(|step| matches!(step.action, Action::AddShard)) {
            return Err(Mistake::at(
                "add_shard",
                "`add_shard` needs `shards` at the top of the scenario".into(),
            ));
        }
        if let Some(number) = self.expect.stop_at_step.filter(|number| *number > self.steps.len()) {
            let cause = format!("`stop_at_step` is {number}, and the last step is {}", self.steps.len());
            return Err(Mistake::at("stop_at_step", cause));
        }
        let anomalies = AnomalyKind::ALL.iter().map(|kind| kind.name().to_owned());
        let allowable: Vec<_> = anomalies.chain(Loss::ALL.iter().map(ToString::to_string)).collect();
        for name in self
            .expect
            .allow
            .0
            .iter()
            .filter(|name| !matches!(name.parse(), Ok(Allowance::Name(_))))
        {
            Mistake::unless_known("loss or anomaly", name, &allowable)?;
        }
        self.validate_settings()
    }

    fn validate_sizes(&self) -> Result<(), Mistake> {
        if self.shards.is_some() && !self.databases.is_empty() {
            return Err(Mistake::at("shards", "give `shards` or `databases`, not both".into()));
        }
        let copies = u64::from(self.shards.map_or(1, NonZeroU32::get));
        let tables = self
            .tables
            .iter()
            .map(|table| u64::from(table.count()))
            .sum::<u64>()
            .max(1);
        if tables.saturating_mul(copies) > MAX_TABLES {
            return Err(Mistake::at(
                "tables",
                format!("more than the limit of {MAX_TABLES} tables"),
            ));
        }
        if self.writers.is_some_and(|writers| writers.get() > MAX_WRITERS) {
            return Err(Mistake::at(
                "writers",
                format!("more than the limit of {MAX_WRITERS} writers"),
            ));
        }
        self.tables
            .iter()
            .try_for_each(|table| table.validate().map_err(|cause| Mistake::at(&table.name, cause)))
    }

    /// Tries every setting that the file makes, so that a bad one is found before its turn comes.
    fn validate_settings(&self) -> Result<(), Mistake> {
        self.points().map_err(|error| Mistake::at("matrix", error.0))?;
        let varied = self
            .matrix
            .iter()
            .flat_map(|(key, values)| values.iter().map(move |value| (key, value)));
        let redeployed = self.steps.iter().filter_map(|step| match &step.action {
            Action::Redeploy(redeploy) => Some(&redeploy.set),
            _ => None,
        });
        let mut scenario = self.clone();
        let context = StageContext::for_private_servers(self.source.0[0]);
        let mut config = Topology::default()
            .create_config(context)
            .map_err(|error| Mistake::at("source", error.0))?;
        // A setting for one stage or tool is checked once the stage's tool is known.
        let names_stage = |key: &str| {
            KafkaClient::ALL
                .iter()
                .any(|client| client.strip_stage_name(key) != key)
        };
        let settings = self.set.iter().chain(varied).chain(redeployed.flatten());
        for (key, value) in settings.filter(|(key, _)| !names_stage(key) && !crate::stages::is_tool_setting(key)) {
            scenario
                .apply(&mut config, key, &value.0)
                .map_err(|error| Mistake::at(key, error.0))?;
        }
        Ok(())
    }
}

fn source_sql(steps: &[Step]) -> impl Iterator<Item = &Sql> {
    steps
        .iter()
        .filter(|step| !matches!(step.action, Action::TargetSql(_)))
        .flat_map(Step::sql)
}

/// A mistake that shows only once the whole file is read, with a word from the line that holds it.
struct Mistake {
    word: String,
    cause: String,
}

impl Mistake {
    fn at(word: &str, cause: String) -> Self {
        Self {
            word: word.to_owned(),
            cause,
        }
    }

    fn unless_known(what: &str, name: &str, known: &[String]) -> Result<(), Self> {
        match known.iter().any(|one| one == name) {
            true => Ok(()),
            false => Err(Self::at(
                name,
                BadInput::unknown(what, name, known.iter().map(String::as_str)).0,
            )),
        }
    }

    fn locate(self, text: &str, origin: &str) -> BadInput {
        let words = |line: &str| {
            line.split(|c: char| " :,[]{}\"'".contains(c))
                .any(|word| word == self.word)
        };
        let prose = |line: &str| line.trim_start().starts_with('#') || line.starts_with("description");
        let line = text.lines().position(|line| words(line) && !prose(line)).unwrap_or(0) + 1;
        BadInput(format!("{origin}:{line}: {}", self.cause))
    }
}
