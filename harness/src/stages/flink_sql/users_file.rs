//! The script that `--config` names, checked for what a run can submit.

use std::path::Path;

use super::BoundScript;
use super::declared_mapping::{DeclaredMapping, read_mapping};
use super::mistakes::{HINT_PROBLEM, list_statement_errors};
use super::rebind::rebind_script;
use super::script::Script;
use super::settings::{CHECKPOINT_INTERVAL_KEY, SCHEMA_INCLUDE_KEY, ScriptSettings, find_job_setting};
use super::source_options::SourceKind;
use super::table::FlinkTable;
use crate::input::{self, BadInput};
use crate::stages::StageRole;
use crate::stages::adapter::{BindRequest, Settings};

pub(super) struct UsersFile {
    /// Names it in messages.
    origin: String,
    script: Script,
    pub source_kind: SourceKind,
    /// The error says what the script leaves open.
    pub mapping: Result<DeclaredMapping, String>,
}

impl UsersFile {
    pub fn read(path: &Path, role: StageRole) -> Result<Self, BadInput> {
        Self::parse(&input::read_text(path)?, &path.display().to_string(), role)
    }

    pub fn parse(text: &str, origin: &str, role: StageRole) -> Result<Self, BadInput> {
        let add_origin = |problem: String| format!("{origin}: {problem}");
        if !Script::recognizes(text) {
            let problem = "this is no Flink SQL script, since it declares no table with a 'connector'";
            return Err(BadInput(add_origin(problem.to_owned())));
        }
        let script = Script::parse(text).map_err(add_origin).map_err(BadInput)?;
        let source_kind = check_script(&script, role).map_err(add_origin).map_err(BadInput)?;
        Ok(Self {
            origin: origin.to_owned(),
            mapping: read_mapping(&script).map_err(add_origin),
            script,
            source_kind,
        })
    }

    pub fn expects_schemas(&self) -> bool {
        let mut values = self
            .script
            .list_sources()
            .filter_map(|table| table.get_format_option(SCHEMA_INCLUDE_KEY));
        values.any(|value| value.eq_ignore_ascii_case("true"))
    }

    /// What its `SET` statements say about the job, by the keys that `--set` takes.
    pub fn list_job_settings(&self) -> Settings {
        let options = self.script.session_options.iter();
        options
            .filter_map(|(key, value)| Some((find_job_setting(key)?, value.clone())))
            .collect()
    }

    pub fn rebind(&self, request: &BindRequest, settings: &ScriptSettings) -> Result<BoundScript, BadInput> {
        let bound = rebind_script(&self.script, request, settings);
        let mut bound = bound.map_err(|error| BadInput(format!("{}: {error}", self.origin)))?;
        if let Some(interval) = settings.flink.find_checkpoint_interval()
            && !self.script.session_options.contains_key(CHECKPOINT_INTERVAL_KEY)
        {
            let note = format!("the script sets no `{CHECKPOINT_INTERVAL_KEY}`, and the run uses {interval:?}");
            bound.notes.push(note);
        }
        Ok(bound)
    }
}

/// Returns the connector of all its sources.
fn check_script(script: &Script, role: StageRole) -> Result<SourceKind, String> {
    if let Some(statement) = script.unsupported_statements.first() {
        return Err(format!(
            "line {}: a run takes no `{}` statement, since one can load code or reach other servers; remove it",
            statement.line, statement.keywords
        ));
    }
    if let Some(line) = script.hinted_lines.first() {
        return Err(format!("line {line}: {HINT_PROBLEM}"));
    }
    let is_unsupported = |table: &&FlinkTable| table.get_source_kind().is_none() && !table.is_doris_sink();
    if let Some(table) = script.list_tables().find(is_unsupported) {
        return Err(format!(
            "line {}: a run has no server for the connector `{}`; use mysql-cdc, postgres-cdc, kafka and doris",
            table.line, table.connector
        ));
    }
    if let Some(error) = list_statement_errors(script).into_iter().next() {
        return Err(error);
    }
    let writes_doris = |name: &str| script.find_table(name).is_some_and(FlinkTable::is_doris_sink);
    if let Some(insert) = script.inserts.iter().find(|insert| !writes_doris(&insert.sink_name)) {
        return Err(format!(
            "line {}: a run checks only an INSERT into a Doris table",
            insert.line
        ));
    }
    let mut kinds = Vec::from_iter(script.list_sources().filter_map(FlinkTable::get_source_kind));
    kinds.dedup();
    match (&kinds[..], role) {
        _ if script.inserts.is_empty() => Err("the script has no INSERT INTO".to_owned()),
        ([SourceKind::Kafka], StageRole::Apply) => Ok(SourceKind::Kafka),
        ([SourceKind::Kafka], _) => Err("the script reads Kafka; give `--pipeline CAPTURE+flink-sql`".to_owned()),
        ([_], StageRole::Apply) => Err("the script reads the database itself; give `--pipeline flink-sql`".to_owned()),
        ([kind], _) => Ok(*kind),
        _ => Err("the script's source tables must all have one connector: mysql-cdc, postgres-cdc or kafka".to_owned()),
    }
}
