//! Fills a run's connection details into a driver file's templates.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use cdcbench_checker::TableName;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};
use serde_json::json;

use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{
    Binding, DORIS_PASSWORD_VARIABLE, KAFKA_PASSWORD_VARIABLE, KafkaClient, KafkaLink, MessageFormat,
    SOURCE_PASSWORD_VARIABLE,
};
use crate::stages::StageRole;
use crate::stages::pipeline_file::{Document, read_plan};

pub(super) const PIPELINE_FILE: &str = "pipeline.yaml";
/// Brackets each value in a rendered command. No argument or variable can hold it.
const MARK: char = '\0';
/// The most instructions that one template may execute.
const MAX_INSTRUCTIONS: u64 = 5_000_000;

#[derive(Clone, Copy)]
pub(super) struct Folders<'a> {
    pub driver: &'a Path,
    pub state: &'a Path,
}

pub(super) struct Context(serde_json::Value);

/// A shell script whose values are all in variables, so that the shell never reads them as code.
#[derive(Debug)]
pub(super) struct Script {
    pub text: String,
    pub variables: Vec<(String, String)>,
}

impl Context {
    /// `document` is rebound to `binding`.
    pub fn new(binding: &Binding, role: StageRole, document: &Document, folders: Folders) -> Result<Self, BadInput> {
        let plan = read_plan(&document.to_effective_value())?;
        let mut manifest = Vec::new();
        for table in &binding.source.tables {
            manifest.extend(
                plan.list_mappings(table)
                    .iter()
                    .map(|landing| describe_table(table, &landing.target)),
            );
        }
        Self::build(binding, role, document, folders, manifest)
    }

    /// With made-up servers and one made-up table, to check templates before a run.
    pub fn build_example(
        engine: Engine,
        role: StageRole,
        document: &Document,
        folders: Folders,
    ) -> Result<Self, BadInput> {
        let mut binding = Binding::example(engine);
        binding.kafka = Some(KafkaLink::example(MessageFormat::default(), NonZeroU32::MIN));
        let table = TableName::new(binding.namespace.main_database(), "orders");
        Self::build(&binding, role, document, folders, vec![describe_table(&table, &table)])
    }

    fn build(
        binding: &Binding,
        role: StageRole,
        document: &Document,
        folders: Folders,
        manifest: Vec<serde_json::Value>,
    ) -> Result<Self, BadInput> {
        let Binding {
            source,
            doris,
            namespace,
            ..
        } = binding;
        let [(_, source_password), (_, doris_password)] = binding.passwords();
        let first = doris.frontends.first();
        let mut values = json!({
            "source": {
                "engine": source.engine.name(),
                "host": source.address.host,
                "port": source.address.port,
                "user": source.account.user,
                "password": source_password,
                "database": namespace.main_database(),
                "sslmode": source.tls.mode.get_name(source.engine.get_protocol()),
                "sslrootcert": format_path(source.tls.roots.as_deref()),
                "time_zone": source.time_zone,
                "slot": binding.slot,
                "server_id": binding.server_id,
            },
            "doris": {
                "host": first.map(|address| &address.host),
                "http_port": first.map(|address| address.port),
                "query_host": doris.query_addresses.first().map_or("", |address| &address.host),
                "query_port": doris.query_addresses.first().map_or(0, |address| address.port),
                "fenodes": doris.tls.format_frontends(&doris.frontends),
                "benodes": doris.tls.format_backends(&doris.backends),
                "scheme": doris.tls.frontend_scheme.get_name(),
                "ca_certificate": format_path(doris.tls.http.roots.as_deref()),
                "query_sslmode": doris.tls.query.mode.get_name(cdcbench_connection::Engine::Doris),
                "user": doris.account.user,
                "password": doris_password,
                "database": namespace.main_database(),
                "replicas": doris.replicas.unwrap_or(1),
                "label_prefix": binding.label_prefix,
            },
            "prefix": namespace.prefix,
            "tables": manifest,
            "pipeline_file": folders.state.join(PIPELINE_FILE).to_string_lossy(),
            "state_dir": folders.state.to_string_lossy(),
            "driver_dir": folders.driver.to_string_lossy(),
            "settings": document.expand_driver_settings()?,
            "options": document.settings(),
        });
        if let Some((kafka, client)) = binding.kafka.as_ref().zip(role.get_kafka_client()) {
            values["kafka"] = describe_kafka(kafka, client);
        }
        Ok(Self(values))
    }

    /// `key` names the template in messages.
    pub fn text(&self, key: &str, template: &str) -> Result<String, BadInput> {
        self.render(environment(), key, template)
    }

    pub fn script(&self, key: &str, template: &str) -> Result<Script, BadInput> {
        if names_used(key, template).iter().any(|name| name.ends_with(".password")) {
            return Err(BadInput(format!(
                "`{key}` would put a password among process arguments; use it under `env` or `files`, or have the tool \
                 read {SOURCE_PASSWORD_VARIABLE}, {DORIS_PASSWORD_VARIABLE} or {KAFKA_PASSWORD_VARIABLE}"
            )));
        }
        let mut environment = environment();
        environment
            .set_formatter(|out, _, value| Ok(write!(out, "{MARK}{}{MARK}", value.to_string().replace(MARK, ""))?));
        Ok(into_script(&self.render(
            environment,
            key,
            &template.replace(MARK, ""),
        )?))
    }

    fn render(&self, environment: Environment, key: &str, template: &str) -> Result<String, BadInput> {
        environment
            .render_named_str(key, template, convert(&self.0))
            .map_err(|error| {
                let place = format!("`{key}`, line {}", error.line().unwrap_or(1));
                if error.kind() == ErrorKind::OutOfFuel {
                    return BadInput(format!(
                        "{place}: the template exceeds the limit of {MAX_INSTRUCTIONS} instructions"
                    ));
                }
                let known = self.names();
                let is_known = |name: &String| known.contains(name) || self.0.get(name).is_some();
                match names_used(key, template).into_iter().find(|name| !is_known(name)) {
                    Some(name) => BadInput(format!(
                        "{place}: {}",
                        BadInput::unknown("name", &name, known.iter().map(String::as_str))
                    )),
                    None => BadInput(format!(
                        "{place}: {}: {}",
                        error.kind(),
                        error.detail().unwrap_or("check its names")
                    )),
                }
            })
    }

    fn names(&self) -> Vec<String> {
        let groups = self.0.as_object().into_iter().flatten();
        let members = |(name, value): (&String, &serde_json::Value)| match value.as_object() {
            Some(members) => members.keys().map(|member| format!("{name}.{member}")).collect(),
            None => vec![name.clone()],
        };
        groups.flat_map(members).collect()
    }
}

fn format_path(path: Option<&Path>) -> String {
    path.map(|path| path.display().to_string()).unwrap_or_default()
}

/// The `kafka` variable. A setting that the cluster does not need is empty.
fn describe_kafka(kafka: &KafkaLink, client: KafkaClient) -> serde_json::Value {
    let security = &kafka.security;
    let sasl = security.sasl.as_ref();
    let tls = security.tls.as_ref();
    let identity = tls.and_then(|tls| tls.client_identity.as_ref());
    json!({
        "bootstrap_servers": kafka.format_bootstrap_servers(client),
        "topic_prefix": kafka.prefix,
        "topic_pattern": kafka.get_topic_pattern(),
        "group_id": kafka.build_name(client.get_stage_name().as_str()),
        "format": kafka.format.get_name(),
        "partitions": kafka.partition_count,
        "replication_factor": kafka.replication_factor,
        "security_protocol": security.get_protocol(),
        "sasl_mechanism": sasl.map_or("", |sasl| sasl.mechanism.get_name()),
        "user": sasl.map_or("", |sasl| &sasl.account.user),
        "password": security.get_password().unwrap_or_default(),
        "ca_certificate": format_path(tls.and_then(|tls| tls.ca_certificate.as_deref())),
        "certificate": format_path(identity.map(|identity| &*identity.certificate)),
        "key": format_path(identity.map(|identity| &*identity.key)),
    })
}

/// An entry of the `tables` variable.
fn describe_table(source: &TableName, target: &TableName) -> serde_json::Value {
    json!({
        "source_schema": source.schema,
        "source_table": source.name,
        "target_database": target.schema,
        "target_table": target.name,
    })
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(false);
    environment.set_fuel(Some(MAX_INSTRUCTIONS));
    environment.add_filter("json", |text: String| serde_json::Value::from(text).to_string());
    environment.add_filter("url", |text: String| {
        percent_encoding::utf8_percent_encode(&text, percent_encoding::NON_ALPHANUMERIC).to_string()
    });
    environment
}

fn names_used(key: &str, template: &str) -> Vec<String> {
    let environment = environment();
    let names = environment
        .template_from_named_str(key, template)
        .map(|template| template.undeclared_variables(true));
    let mut names: Vec<_> = names.unwrap_or_default().into_iter().collect();
    names.sort();
    names
}

fn convert(value: &serde_json::Value) -> Value {
    match value {
        serde_json::Value::Object(members) => Value::from(
            members
                .iter()
                .map(|(name, value)| (name.clone(), convert(value)))
                .collect::<BTreeMap<_, _>>(),
        ),
        serde_json::Value::Array(items) => Value::from(items.iter().map(convert).collect::<Vec<_>>()),
        serde_json::Value::Number(number) => number.as_u64().into(),
        other => other.as_str().into(),
    }
}

/// Replaces each marked value by a reference to a variable, written to suit the quotes around it.
fn into_script(rendered: &str) -> Script {
    let mut script = Script {
        text: String::new(),
        variables: Vec::new(),
    };
    let mut quote = None;
    for (index, piece) in rendered.split(MARK).enumerate() {
        if index % 2 == 0 {
            quote = quote_after(piece, quote);
            script.text += piece;
            continue;
        }
        let name = format!("CDCBENCH_VALUE_{}", script.variables.len());
        script.text += &match quote {
            None => format!("\"${{{name}}}\""),
            Some('"') => format!("${{{name}}}"),
            Some(_) => format!("'\"${{{name}}}\"'"),
        };
        script.variables.push((name, piece.to_owned()));
    }
    script
}

/// The quote that is open after `code`.
fn quote_after(code: &str, mut quote: Option<char>) -> Option<char> {
    let (mut chars, mut at_word_start) = (code.chars(), true);
    while let Some(c) = chars.next() {
        match (quote, c) {
            (Some(open), _) if open == c => quote = None,
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '\'' | '"') => quote = Some(c),
            (None, '#') if at_word_start => drop(chars.find(|&c| c == '\n')),
            _ => {}
        }
        at_word_start = c.is_whitespace() || c == '#';
    }
    quote
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(note: &str) -> Context {
        let mut document = Document::default_for(Engine::Mariadb);
        document.set("driver.note", note).unwrap();
        let folders = Folders {
            driver: Path::new("/d"),
            state: Path::new("/s"),
        };
        Context::build_example(Engine::Mariadb, StageRole::Whole, &document, folders).unwrap()
    }

    #[test]
    fn a_value_stays_one_piece_of_text_in_any_quotes() {
        let note = "a  b'\"; echo no $(echo no) `echo no` $HOME * \\\n";
        let template =
            "# it's a comment\nprintf '[%s]' {{ settings.note }} \"{{ settings.note }}\" 'x{{ settings.note }}'";
        let script = context(note).script("start", template).unwrap();
        let output = std::process::Command::new("sh")
            .args(["-c", &script.text])
            .envs(script.variables)
            .output()
            .unwrap();
        assert_eq!(
            String::from_utf8(output.stdout).unwrap(),
            format!("[{note}][{note}][x{note}]")
        );
    }

    #[test]
    fn a_misspelt_name_is_refused_with_the_nearest() {
        let error = context("")
            .script("start", "true\nrun {{ source.hots }}")
            .unwrap_err()
            .0;
        assert_eq!(
            error,
            "`start`, line 2: unknown name `source.hots`; the nearest is `source.host`"
        );
    }

    #[test]
    fn a_password_may_go_in_a_file_but_not_in_a_command() {
        assert!(
            context("")
                .script("start", "run {{ doris.password }}")
                .unwrap_err()
                .0
                .contains("process arguments")
        );
        assert_eq!(
            context("").text("a.json", "{{ doris.password | json }}").unwrap(),
            "\"\""
        );
    }
}
