//! One entry of `setup` or `steps`.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::per_source::PerSource;
use super::{Backlog, Load, Sql, Writes};
use crate::fault::Declared;
use crate::input::{self, BadInput, Scalar, Span};
use crate::stages::pipeline_file::Overlay;

const ACTIONS: &str = "load, backlog, sql, sql_file, target_sql, wait, check, pipeline, redeploy, add_shard";

#[derive(Clone, Debug, JsonSchema)]
#[schemars(with = "Written")]
pub struct Step {
    pub action: Action,
    pub during: Vec<Declared>,
}

#[derive(Clone, Debug)]
pub enum Action {
    Load(Load),
    Backlog(Backlog),
    Sql(SqlStep),
    TargetSql(Sql),
    Wait(Span),
    Check,
    Pipeline(PipelineAction),
    Redeploy(Box<Redeploy>),
    AddShard,
}

#[derive(Clone, Debug)]
pub struct SqlStep {
    pub sql: Sql,
    pub connection: Option<String>,
    pub database: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum PipelineAction {
    Stop,
    Start,
    Kill,
    Hold,
    Release,
}

impl<'de> Deserialize<'de> for PipelineAction {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        input::keyword(deserializer)
    }
}

/// Stop the pipeline, change its file, and resume from its state.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Redeploy {
    #[schemars(with = "std::collections::BTreeMap<String, Scalar>")]
    pub set: IndexMap<String, Scalar>,
    #[schemars(with = "serde_json::Map<String, serde_json::Value>")]
    #[serde(deserialize_with = "Overlay::skip")]
    pub pipeline: Overlay,
}

/// One action, and the faults beside it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Written {
    load: Option<Load>,
    backlog: Option<Backlog>,
    /// Runs on the source, as written.
    sql: Option<PerSource>,
    /// Relative to the scenario file.
    sql_file: Option<PerSource>,
    /// Names a second session for this SQL. It stays open for later steps.
    connection: Option<String>,
    /// Which of the scenario's databases this SQL runs in.
    database: Option<String>,
    /// Runs on the target, in the run's database there.
    target_sql: Option<PerSource>,
    wait: Option<Span>,
    /// Settle, and compare every row now.
    check: bool,
    pipeline: Option<PipelineAction>,
    redeploy: Option<Box<Redeploy>>,
    /// Create the next shard, with its tables and their rows.
    add_shard: bool,
    during: Vec<Declared>,
}

impl Written {
    fn into_step(self) -> Result<Step, BadInput> {
        let (sql, connection, database) = (Sql::from_keys(self.sql, self.sql_file)?, self.connection, self.database);
        if sql.is_none() && (connection.is_some() || database.is_some()) {
            return Err(BadInput::new(
                "`connection` and `database` belong with `sql` or `sql_file`",
            ));
        }
        let actions = [
            self.load.map(Action::Load),
            self.backlog.map(Action::Backlog),
            sql.map(|sql| {
                Action::Sql(SqlStep {
                    sql,
                    connection,
                    database,
                })
            }),
            Sql::from_keys(self.target_sql, None)?.map(Action::TargetSql),
            self.wait.map(Action::Wait),
            self.check.then_some(Action::Check),
            self.pipeline.map(Action::Pipeline),
            self.redeploy.map(Action::Redeploy),
            self.add_shard.then_some(Action::AddShard),
        ];
        let mut actions = actions.into_iter().flatten();
        match (actions.next(), actions.next()) {
            (Some(action), None) => Ok(Step {
                action,
                during: self.during,
            }),
            _ => Err(BadInput(format!("a step needs exactly one of: {ACTIONS}"))),
        }
    }
}

impl<'de> Deserialize<'de> for Step {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entry;
        impl<'de> Visitor<'de> for Entry {
            type Value = Step;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, "a step, with one of: {ACTIONS}")
            }
            fn visit_str<E: de::Error>(self, word: &str) -> Result<Step, E> {
                let action = match word {
                    "check" => Action::Check,
                    "add_shard" => Action::AddShard,
                    _ => return Err(E::invalid_value(de::Unexpected::Str(word), &self)),
                };
                Ok(Step {
                    action,
                    during: Vec::new(),
                })
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Step, A::Error> {
                Written::deserialize(MapAccessDeserializer::new(map))?
                    .into_step()
                    .map_err(de::Error::custom)
            }
        }
        deserializer.deserialize_any(Entry)
    }
}

impl Step {
    pub fn writes(&self) -> Option<&Writes> {
        match &self.action {
            Action::Load(Load { writes, .. }) | Action::Backlog(Backlog { writes, .. }) => Some(writes),
            _ => None,
        }
    }

    pub(super) fn sql(&self) -> Vec<&Sql> {
        match &self.action {
            Action::Sql(SqlStep { sql, .. }) | Action::TargetSql(sql) => vec![sql],
            Action::Load(load) => load.alongside.iter().map(|beside| &beside.sql).collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn sql_mut(&mut self) -> Vec<&mut Sql> {
        match &mut self.action {
            Action::Sql(SqlStep { sql, .. }) | Action::TargetSql(sql) => vec![sql],
            Action::Load(load) => load.alongside.iter_mut().map(|beside| &mut beside.sql).collect(),
            _ => Vec::new(),
        }
    }
}
