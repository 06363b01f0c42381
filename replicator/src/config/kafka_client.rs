//! The `properties.*` options of a block that connects to Kafka.

use std::collections::BTreeMap;

use cdcbench_pipeline_config::{Block, ParseError, ParseResult, secret};
use fancy_regex::Regex;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;
use secrecy::{ExposeSecret, SecretString};

/// Properties that the replicator sets itself, because its guarantees depend on them or only Java clients have them.
const MANAGED_PROPERTIES: &[&str] = &[
    "acks",
    "allow.auto.create.topics",
    "auto.commit.interval.ms",
    "auto.offset.reset",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.instance.id",
    "group.protocol",
    "key.deserializer",
    "max.poll.records",
    "session.timeout.ms",
    "value.deserializer",
];

/// Connection settings under librdkafka's names.
#[derive(Debug, Clone)]
pub struct KafkaClient {
    pub bootstrap_servers: String,
    properties: BTreeMap<String, SecretString>,
}

impl KafkaClient {
    /// Takes every option under `properties.`, so a block must take those that it reads itself first.
    pub(super) fn read(block: &mut Block) -> ParseResult<Self> {
        let bootstrap_servers = block.text("properties.bootstrap.servers")?;
        let mut client = Self {
            bootstrap_servers: block.require("properties.bootstrap.servers", bootstrap_servers)?,
            properties: BTreeMap::new(),
        };
        for (name, entry) in block.take_prefixed("properties.") {
            if MANAGED_PROPERTIES.contains(&name.as_str()) {
                block.note_ignored(&entry, "the replicator manages offsets, sessions and delivery itself");
                continue;
            }
            if name.starts_with("ssl.truststore.") {
                let reason = "Java trust stores are not read; give a PEM file as `properties.ssl.ca.location`";
                return Err(entry.refusal(reason));
            }
            let value = block.convert(&entry, |text| Ok(text.to_owned()))?;
            client
                .set_property(&name, &value)
                .map_err(|cause| ParseError::at(entry.line, format!("`{}` {cause}", entry.get_printable_key())))?;
        }
        Ok(client)
    }

    /// Applies the file's properties over the defaults in `config`.
    pub fn apply_to(&self, config: &mut ClientConfig) {
        config.set("bootstrap.servers", &self.bootstrap_servers);
        for (name, value) in &self.properties {
            config.set(name, value.expose_secret());
        }
    }

    fn set_property(&mut self, name: &str, value: &str) -> Result<(), String> {
        match (name, value) {
            ("sasl.jaas.config", _) => {
                let password = find_jaas_option(value, "password")?;
                secret::register(&password);
                self.set_property("sasl.username", &find_jaas_option(value, "username")?)?;
                self.set_property("sasl.password", &password)
            }
            // Java's spelling of "do not verify the host name".
            ("ssl.endpoint.identification.algorithm", "") => self.set_property(name, "none"),
            ("isolation.level", level) if level != "read_committed" => {
                Err("must be read_committed, so that aborted messages are never applied".into())
            }
            _ => {
                check_property(name, value)?;
                self.properties.insert(name.to_owned(), value.into());
                Ok(())
            }
        }
    }
}

fn check_property(name: &str, value: &str) -> Result<(), String> {
    match ClientConfig::new().set(name, value).create_native_config() {
        Ok(_) => Ok(()),
        // The error's own text also has the value, which may be a password.
        Err(KafkaError::ClientConfig(_, description, ..)) => Err(format!("is rejected by librdkafka: {description}")),
        Err(_) => Err("must not contain a NUL character".into()),
    }
}

/// The value of `name="..."` in a JAAS login module's line.
fn find_jaas_option(line: &str, name: &str) -> Result<String, String> {
    let pattern = format!(r#"\b{name}\s*=\s*(["'])((?:\\.|(?!\1)[^\\])*)\1"#);
    let captures = Regex::new(&pattern).expect("a valid pattern").captures(line);
    let Ok(Some(captures)) = captures else {
        return Err(format!("needs `{name}=\"...\"`; only PLAIN and SCRAM logins are read"));
    };
    let escape = Regex::new(r"\\(.)").expect("a valid pattern");
    Ok(escape.replace_all(&captures[2], "$1").into_owned())
}
