//! A pipeline file, with the settings that live outside it.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cdcbench_pipeline_config::keys::{Section, SinkType, ValueType};
use cdcbench_pipeline_config::secret::{self, is_secret_key};
use cdcbench_pipeline_config::units::parse_duration;
use cdcbench_pipeline_config::variables::{expand_variables, read_environment};
use cdcbench_pipeline_config::{parse_document, read_file};
use cdcbench_reports::history::Override;
use serde_json::Value;

use super::kafka_sink::PARTITIONS_KEY;
use super::keys::{Block, Connector, normalize_value};
use super::overlay::read_sink_type;
use super::{Overlay, flink_keys, flink_syntax};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::Binding;

pub const BUCKETS_KEY: &str = "table.create.buckets";
/// Settings of a Connect worker. They are ignored here, so that one scenario serves every pipeline.
const CONNECT_WORKER_PREFIX: &str = "debezium.worker.";

/// A pipeline file. `flink.*` and `driver.*` settings travel beside it.
#[derive(Clone, PartialEq)]
pub struct Document {
    pub(super) file: Overlay,
    pub(super) connector: Connector,
    pub(super) sink_type: SinkType,
    /// Whether it is an apply stage's.
    pub(super) reads_kafka: bool,
    /// The default document has none.
    pub(super) original: Option<OriginalFile>,
    /// The options whose values, or absence, do not come from the file.
    pub(super) edits: BTreeMap<(Block, String), Edit>,
    /// `route` and `transform`, if a scenario has replaced them.
    pub(super) requested_rules: BTreeSet<&'static str>,
    pub(super) outside: BTreeMap<String, String>,
    /// What the tool uses for a setting that is not given. They are never written into a copy.
    pub(super) tool_defaults: BTreeMap<String, String>,
    pub(super) overrides: Vec<Override>,
    pub(super) notes: Vec<String>,
}

/// The user's file before any edit.
#[derive(Clone, PartialEq)]
pub(super) struct OriginalFile {
    /// Names it in messages.
    pub name: String,
    text: Arc<str>,
    pub file: Overlay,
    /// The error of the first option that is unknown or invalid.
    option_error: Option<String>,
    flink_incompatibility: Option<String>,
}

/// Who changed an option.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Edit {
    /// The scenario or `--set`.
    Requested,
    /// The harness. The reason follows "because".
    Imposed { reason: &'static str },
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&read_file(path).map_err(BadInput::new)?, &path.display().to_string())
    }

    /// `origin` names the text in messages. Errors in single options are left to [`Self::check_options`].
    pub fn parse(text: &str, origin: &str) -> Result<Self, BadInput> {
        let describe_error = |error| BadInput::from_parse_error(error, origin);
        let tree = parse_document(text).map_err(describe_error)?;
        let mut option_errors = Vec::new();
        let parsed = Overlay::read_file(&tree, &mut option_errors);
        let option_error = option_errors.into_iter().next().map(|error| describe_error(error).0);
        // A required option may be missing because it is misspelled or invalid.
        let (file, connector) =
            parsed.map_err(|error| option_error.clone().map_or_else(|| describe_error(error), BadInput))?;
        let mut notes = Vec::new();
        for key in file
            .pipeline
            .keys()
            .filter(|key| Block::Pipeline.get_value_type(key).is_none())
        {
            let note = BadInput::unknown("pipeline option", key, Section::Pipeline.list_keys(None));
            notes.push(format!("{origin}: {note}"));
        }
        let flink_incompatibility = flink_syntax::find_incompatibility(&tree, &file);
        let original = OriginalFile {
            name: origin.to_owned(),
            text: text.into(),
            file: file.clone(),
            option_error,
            flink_incompatibility,
        };
        Ok(Self {
            original: Some(original),
            notes,
            ..Self::new(file, connector)
        })
    }

    /// The name and the text of the user's file, which holds their passwords.
    pub fn get_original_text(&self) -> Option<(&str, &str)> {
        self.original
            .as_ref()
            .map(|original| (original.name.as_str(), &*original.text))
    }

    /// Fails if the user's file has an unknown option or an invalid value. The replicator ignores some of those, so
    /// its own reader replaces this check.
    pub fn check_options(&self) -> Result<(), BadInput> {
        let error = self
            .original
            .as_ref()
            .and_then(|original| original.option_error.clone());
        error.map_or(Ok(()), |error| Err(BadInput(error)))
    }

    /// Fails if the user's file has a spelling that Flink CDC does not read.
    pub fn check_flink_syntax(&self) -> Result<(), BadInput> {
        match &self.original {
            Some(OriginalFile {
                name,
                flink_incompatibility: Some(advice),
                ..
            }) => Err(BadInput(format!("{name}: Flink CDC cannot read this file; {advice}"))),
            _ => Ok(()),
        }
    }

    /// Replicates every table of the run's databases, and follows their schemas.
    pub fn default_for(source: Engine) -> Self {
        let connector = Connector::from(source);
        let mut document = Self::new(Overlay::default(), connector);
        document.put(Block::Source, "type", connector.name());
        document.select_all_tables_by_default();
        document.put(Block::Source, "schema-change.enabled", true);
        document.put(Block::Sink, "type", "doris");
        document.put(Block::Sink, "sink.buffer-flush.interval", "1s");
        document.put(Block::Pipeline, "name", "cdcbench");
        document.put(Block::Pipeline, "schema.change.behavior", "evolve");
        document.put(Block::Pipeline, "parallelism", 1);
        document
    }

    /// Only a file that reads Kafka may lack `tables`.
    pub(super) fn select_all_tables_by_default(&mut self) {
        let all_tables = match (self.connector, self.is_users()) {
            (Connector::Postgres, false) => r"bench.\.*.\.*",
            _ => r"\.*.\.*",
        };
        self.file.source.entry("tables").or_insert(all_tables.into());
    }

    fn new(file: Overlay, connector: Connector) -> Self {
        Self {
            sink_type: read_sink_type(&file.sink).unwrap_or(SinkType::Doris),
            file,
            connector,
            reads_kafka: false,
            original: None,
            edits: BTreeMap::new(),
            requested_rules: BTreeSet::new(),
            outside: BTreeMap::new(),
            tool_defaults: BTreeMap::new(),
            overrides: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub(super) fn put(&mut self, block: Block, key: &str, value: impl Into<Value>) {
        self.file.block_mut(block).insert(key.to_owned(), value.into());
    }

    pub fn connector(&self) -> Connector {
        self.connector
    }

    /// Whether the file's source connector reads this engine.
    pub fn reads(&self, source: Engine) -> bool {
        self.connector == source.into() || self.connector == Connector::Kafka
    }

    /// Whether it is the user's own file, rather than the default.
    pub fn is_users(&self) -> bool {
        self.original.is_some()
    }

    pub fn add_note(&mut self, note: String) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// Options of another source or sink are passed over, so that one scenario serves every source.
    pub fn merge(&mut self, overlay: &Overlay) -> Result<(), BadInput> {
        for block in Block::ALL {
            for (key, value) in overlay.block(block) {
                self.choose(self.select_block(block, key), key, value.clone(), Edit::Requested)?;
            }
        }
        if overlay.route.is_some() {
            self.file.route = overlay.route.clone();
            self.requested_rules.insert("route");
        }
        if overlay.transform.is_some() {
            self.file.transform = overlay.transform.clone();
            self.requested_rules.insert("transform");
        }
        Ok(())
    }

    /// Sets an option as the file spells it, in whichever block holds it, or a `flink.*` or `driver.*` setting.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        self.apply_edit(key, value, Edit::Requested)
    }

    /// As [`Self::set`], for a value that the harness needs. `reason` follows "because" in the run's notes.
    pub fn impose(&mut self, key: &str, value: &str, reason: &'static str) -> Result<(), BadInput> {
        self.apply_edit(key, value, Edit::Imposed { reason })
    }

    /// Applies `cluster.buckets`.
    pub fn set_bucket_count(&mut self, bucket_count: NonZeroU32) -> Result<(), BadInput> {
        let value = bucket_count.to_string();
        if self.is_requested(BUCKETS_KEY) && !self.has_effective_value(BUCKETS_KEY, &value) {
            return Err(BadInput(format!(
                "`cluster.buckets: {value}` contradicts `{BUCKETS_KEY}`; set only one"
            )));
        }
        self.set(BUCKETS_KEY, &value)
    }

    /// Whether the scenario or `--set` gave this option of the file.
    pub fn is_requested(&self, key: &str) -> bool {
        self.locate_option(key)
            .is_some_and(|(block, name)| self.edits.get(&(block, name.into())) == Some(&Edit::Requested))
    }

    /// As [`Block::locate`], for this document's source and sink.
    fn locate_option<'a>(&self, key: &'a str) -> Option<(Block, &'a str)> {
        Block::locate(key).map(|(block, name)| (self.select_block(block, name), name))
    }

    /// Kafka's source and its sink have some keys in common, which [`Block::locate`] gives to the source.
    fn select_block(&self, block: Block, key: &str) -> Block {
        let is_source_option = Section::Source.get_value_type(key, Some(self.connector)).is_some();
        let is_kafka_sink_option = self.writes_kafka() && SinkType::Kafka.get_value_type(key).is_some();
        if block == Block::Source && !is_source_option && is_kafka_sink_option {
            Block::Sink
        } else {
            block
        }
    }

    fn apply_edit(&mut self, key: &str, value: &str, edit: Edit) -> Result<(), BadInput> {
        let key = key.trim();
        secret::register_setting(key, value);
        if let Some(name) = key.strip_prefix("flink.") {
            self.outside.insert(key.to_owned(), flink_keys::parse(name, value)?);
        } else if key.starts_with("driver.") {
            self.outside.insert(key.to_owned(), value.to_owned());
        } else if !key.starts_with(CONNECT_WORKER_PREFIX) {
            let (block, name) = self.locate_option(key).ok_or_else(|| unknown_option(key))?;
            let value_type = block.get_value_type(name).unwrap_or(ValueType::Text);
            let describe_error = |cause| BadInput(format!("`{key}: {value}` is not valid: {cause}"));
            self.choose(
                block,
                name,
                normalize_value(value_type, value).map_err(describe_error)?,
                edit,
            )?;
        }
        Ok(())
    }

    /// As [`Self::impose`], unless it has a value already.
    pub fn set_default(&mut self, key: &str, value: &str) -> Result<(), BadInput> {
        if self.get(key).is_none() {
            self.impose(key, value, "the run needs it")
        } else {
            Ok(())
        }
    }

    fn choose(&mut self, block: Block, key: &str, value: Value, edit: Edit) -> Result<(), BadInput> {
        let value_type = block.get_value_type(key).ok_or_else(|| unknown_option(key))?;
        if value_type == ValueType::Connection || key == "type" {
            return Err(BadInput(format!(
                "`{key}` cannot be set: the run fills it in from its own environment"
            )));
        }
        if key == PARTITIONS_KEY && edit == Edit::Requested {
            return Err(BadInput(format!("set `kafka.partitions` in place of `{key}`")));
        }
        let is_option_of = |connector| block.section().get_value_type(key, Some(connector)).is_some();
        let is_own_option = match block {
            Block::Sink => self.sink_type.get_value_type(key).is_some(),
            _ => is_option_of(self.connector) || (self.reads_kafka && is_option_of(Connector::Kafka)),
        };
        if !is_own_option && block == Block::Sink && self.writes_kafka() {
            return Err(BadInput(format!(
                "`{key}` is no option of a capture stage's Kafka sink"
            )));
        }
        if is_own_option {
            self.put(block, key, value);
            self.edits.insert((block, key.to_owned()), edit);
        }
        Ok(())
    }

    /// Takes the same keys as [`Self::set`].
    pub fn get(&self, key: &str) -> Option<String> {
        match self.locate_option(key) {
            Some((block, name)) => self.file.block(block).get(name).map(text),
            None => self.outside.get(key).cloned(),
        }
    }

    /// Replaces the tool's defaults, which take the same keys as [`Self::set`].
    pub fn set_tool_defaults(&mut self, defaults: impl IntoIterator<Item = (String, String)>) {
        let normalize = |(key, value): (String, String)| {
            let normalized = match (key.strip_prefix("flink."), Block::locate(&key)) {
                (Some(name), _) => flink_keys::parse(name, &value).ok(),
                (None, location) => location
                    .and_then(|(block, name)| normalize_value(block.get_value_type(name)?, &value).ok())
                    .filter(|normalized| !normalized.is_array())
                    .map(|normalized| text(&normalized)),
            };
            (key, normalized.unwrap_or(value))
        };
        self.tool_defaults = defaults.into_iter().map(normalize).collect();
    }

    /// As [`Self::get`], or else the tool's default.
    pub fn get_effective(&self, key: &str) -> Option<String> {
        self.get(key).or_else(|| self.tool_defaults.get(key).cloned())
    }

    pub fn has_effective_value(&self, key: &str, expected: &str) -> bool {
        self.get_effective(key).is_some_and(|value| value == expected)
    }

    /// The effective value, if it is a duration.
    pub fn get_duration(&self, key: &str) -> Option<Duration> {
        parse_duration(&self.get_effective(key)?).ok()
    }

    pub fn parallelism(&self) -> u64 {
        self.get_effective("parallelism")
            .and_then(|count| count.parse().ok())
            .unwrap_or(1)
    }

    /// The settings under `family`, such as `flink`, without that word.
    pub fn outside(&self, family: &str) -> BTreeMap<String, String> {
        let own = |key: &str| Some(key.strip_prefix(family)?.strip_prefix('.')?.to_owned());
        self.outside
            .iter()
            .filter_map(|(key, value)| Some((own(key)?, value.clone())))
            .collect()
    }

    /// A setting beside the file that seems to hold a secret.
    pub fn secret_outside(&self) -> Option<&str> {
        self.outside.keys().map(String::as_str).find(|key| is_secret_key(key))
    }

    /// The `driver.*` settings without that prefix, with each `${NAME}` expanded. Their secrets are registered.
    pub fn expand_driver_settings(&self) -> Result<BTreeMap<String, String>, BadInput> {
        let mut settings = self.outside("driver");
        for (key, value) in &mut settings {
            *value = expand_variables(value, &read_environment)
                .map_err(|cause| BadInput(format!("`driver.{key}` is not valid: {cause}")))?;
            secret::register_setting(key, value);
        }
        Ok(settings)
    }

    /// Registers the secrets that a pipeline gets with this file and `binding`, and so could print.
    pub(super) fn register_secrets(&self, binding: &Binding) {
        for (_, password) in binding.list_password_variables() {
            secret::register(password);
        }
        for (key, value) in Block::ALL.into_iter().flat_map(|block| self.file.block(block)) {
            // The pipeline reports an unset variable.
            if let Ok(value) = expand_variables(&text(value), &read_environment) {
                secret::register_setting(key, &value);
            }
        }
    }

    /// For a tool that no driver file runs.
    pub fn reject_driver_settings(&self, tool_name: &str) -> Result<(), BadInput> {
        match self.outside("driver").keys().next() {
            Some(key) => Err(BadInput(format!(
                "`driver.{key}` is a setting of a driver file, but the pipeline is {tool_name}"
            ))),
            None => Ok(()),
        }
    }

    /// Forgets the settings under `family`, which the pipeline at hand does not have.
    pub fn drop_outside(&mut self, family: &str) {
        self.outside.retain(|key, _| key.split('.').next() != Some(family));
    }

    /// Removes the options that only the reference replicator has.
    pub fn drop_reference_options(&mut self) {
        for key in Section::Sink.list_reference_keys() {
            let reason = "only the reference replicator has it";
            if self.remove_option(Block::Sink, key, reason) && !self.is_in_original(Block::Sink, key) {
                self.add_note(format!("`{key}` is left out, because {reason}"));
            }
        }
        for rule in self.file.transform.iter_mut().flatten() {
            for key in Section::Transform.list_reference_keys() {
                rule.other_options.shift_remove(key);
            }
        }
    }

    /// Returns whether the option was present.
    pub(super) fn remove_option(&mut self, block: Block, key: &str, reason: &'static str) -> bool {
        let was_present = self.file.block_mut(block).shift_remove(key).is_some();
        if was_present {
            self.edits.insert((block, key.to_owned()), Edit::Imposed { reason });
        }
        was_present
    }

    fn is_in_original(&self, block: Block, key: &str) -> bool {
        self.original
            .as_ref()
            .is_some_and(|original| original.file.block(block).contains_key(key))
    }

    /// Every effective setting but the connections, by the key that sets it, with secrets masked.
    pub fn settings(&self) -> BTreeMap<String, String> {
        let mut settings = self.tool_defaults.clone();
        settings.extend(self.outside.clone());
        for block in Block::ALL {
            let tunable =
                |key: &str| block.get_value_type(key) != Some(ValueType::Connection) && key != "type" && key != "name";
            let options = self.file.block(block).iter().filter(|(key, _)| tunable(key));
            settings.extend(options.map(|(key, value)| (key.clone(), text(value))));
        }
        for (key, value) in &mut settings {
            *value = secret::redact_setting(key, value);
        }
        settings
    }

    /// The whole file. One that is not rebound holds the user's passwords.
    pub fn to_value(&self) -> Value {
        serde_json::to_value(&self.file).expect("options and rules are plain JSON")
    }

    /// As [`Self::to_value`], with the tool's defaults written out, and the database's `type` in place of Kafka's.
    pub fn to_effective_value(&self) -> Value {
        let mut value = self.to_value();
        value["source"]["type"] = self.connector.name().into();
        for (key, default) in self.tool_defaults.iter().filter(|(key, _)| self.get(key).is_none()) {
            if let Some((block, name)) = Block::locate(key) {
                value[block.name()][name] = default.as_str().into();
            }
        }
        value
    }

    /// The file, fit to be shown: a secret is masked unless it only names a variable.
    pub fn to_yaml(&self) -> String {
        let mut file = self.file.clone();
        for block in Block::ALL {
            for (key, value) in file.block_mut(block) {
                if let Value::String(text) = value {
                    *text = secret::redact_setting(key, text);
                }
            }
        }
        yaml(&file)
    }

    /// The file for a program that reads `${NAME}` from its environment. Keep it private: a secret that was set for
    /// this run is in it.
    pub fn to_runnable_yaml(&self) -> String {
        yaml(&self.file)
    }

    /// The file for a program that cannot take its passwords from the environment. Keep it private.
    pub fn to_yaml_with_passwords(&self, binding: &Binding) -> String {
        let mut file = self.file.clone();
        for (block, (_, password)) in [Block::Source, Block::Sink].into_iter().zip(binding.passwords()) {
            file.block_mut(block).insert("password".into(), password.into());
        }
        yaml(&file)
    }
}

fn yaml(file: &Overlay) -> String {
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(file, options).expect("options and rules are plain YAML")
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn unknown_option(key: &str) -> BadInput {
    let flink: Vec<_> = flink_keys::names().collect();
    if flink.contains(&format!("flink.{key}")) {
        return BadInput(format!("unknown option `{key}`; the nearest is `flink.{key}`"));
    }
    let mut known: Vec<&str> = Block::ALL
        .into_iter()
        .flat_map(|block| block.section().list_keys(None))
        .collect();
    known.extend(flink.iter().map(String::as_str));
    BadInput::unknown("option", key, known)
}
