//! A Connect worker that belongs to one stage.
//!
//! It is standalone. A distributed worker leaves its group when it is paused for a backlog, and the rebalance that
//! follows would count against the connector's drain.

use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::Result;

use super::offsets_file::OffsetsBackup;
use super::security::Variables;
use super::{ConnectorKind, Properties, WORKER_NODE, list_security_properties};
use crate::env::kafka::{ClassList, JvmDefaults, format_properties, prepare_jvm};
use crate::env::read_java_version;
use crate::model::{ConnectEndpoint, ConnectInstallation, KafkaClient, KafkaLink};
use crate::process::Supervisor;
use crate::stages::managed::Managed;
use crate::stages::write_private;

pub const JSON_CONVERTER: &str = "org.apache.kafka.connect.json.JsonConverter";
pub const FLUSH_INTERVAL_KEY: &str = "offset.flush.interval.ms";
pub const WORKER_DEFAULTS: [(&str, &str); 1] = [(FLUSH_INTERVAL_KEY, "1000")];

const MAIN_CLASS: &str = "org.apache.kafka.connect.cli.ConnectStandalone";
/// As in Kafka's own scripts.
const JVM_DEFAULTS: JvmDefaults = JvmDefaults {
    max_heap: "2g",
    performance_options: "-XX:+UseG1GC",
};
const OFFSETS_FILE: &str = "offsets";
const SETTINGS_FILE: &str = "worker.properties";

const FIXED_SETTINGS: [(&str, &str); 9] = [
    // An admin client that cannot connect at once repeats its bootstrap in a busy loop, which delays the connection.
    ("metadata.recovery.strategy", "none"),
    ("admin.metadata.recovery.strategy", "none"),
    ("key.converter", JSON_CONVERTER),
    ("value.converter", JSON_CONVERTER),
    ("offset.storage.file.filename", OFFSETS_FILE),
    // Scanning every class for plugins takes longer than the rest of the start.
    ("plugin.discovery", "service_load"),
    ("config.providers", "env"),
    (
        "config.providers.env.class",
        "org.apache.kafka.common.config.provider.EnvVarConfigProvider",
    ),
    (
        "config.providers.env.param.allowlist.pattern",
        "CDCBENCH_(SOURCE|KAFKA|DORIS)_.*",
    ),
];

/// Whether the run decides this setting of a worker.
pub fn is_reserved_worker_key(key: &str) -> bool {
    const RESERVED_WORDS: [&str; 8] = [
        "bootstrap.",
        "listeners",
        "plugin.",
        "security.",
        "sasl.",
        "ssl.",
        "converter",
        "config.providers",
    ];
    FIXED_SETTINGS.iter().any(|(fixed_key, _)| *fixed_key == key)
        || RESERVED_WORDS.iter().any(|word| key.contains(word))
}

pub(super) struct Worker {
    pub jvm: Managed,
    pub class_list: Option<ClassList>,
    pub java_version: Option<String>,
    rest_address: SocketAddr,
    settings_path: PathBuf,
    bound_settings: Properties,
}

impl Worker {
    pub fn new(
        supervisor: &Supervisor,
        installation: &ConnectInstallation,
        kafka: &KafkaLink,
        kind: &ConnectorKind,
        variables: &Variables,
    ) -> Result<Self> {
        let directory = supervisor.scratch(WORKER_NODE)?;
        let rest_address = supervisor.free_address()?;
        let mut settings = Properties::from(FIXED_SETTINGS.map(|(key, value)| (key.into(), value.into())));
        let (client, plugin_path) = match kind {
            ConnectorKind::Source => (KafkaClient::Capture, installation.plugin_directory.clone()),
            ConnectorKind::Sink(plugin) => {
                let plugin_path = directory.join("plugins");
                plugin.install(&plugin_path)?;
                (KafkaClient::Apply, plugin_path)
            }
        };
        settings.insert("bootstrap.servers".into(), kafka.format_bootstrap_servers(client));
        settings.insert("listeners".into(), format!("http://{rest_address}"));
        settings.insert("plugin.path".into(), plugin_path.display().to_string());
        for (key, value) in list_security_properties(&kafka.security) {
            for client_prefix in ["", "producer.", "consumer.", "admin."] {
                settings.insert(format!("{client_prefix}{key}"), value.clone());
            }
        }
        let mut launch = prepare_jvm(&installation.runtime, WORKER_NODE, &directory, JVM_DEFAULTS, MAIN_CLASS)?;
        for (name, value) in variables {
            launch = launch.env(name, value);
        }
        Ok(Self {
            jvm: Managed::new(supervisor.prepare(launch.arg(SETTINGS_FILE))),
            class_list: ClassList::locate(&installation.runtime, MAIN_CLASS, &directory),
            java_version: read_java_version(&installation.runtime.java),
            rest_address,
            settings_path: directory.join(SETTINGS_FILE),
            bound_settings: settings,
        })
    }

    pub fn get_endpoint(&self) -> Result<ConnectEndpoint> {
        Ok(ConnectEndpoint {
            url: format!("http://{}", self.rest_address).parse()?,
            account: None,
            ca_certificate: None,
        })
    }

    pub fn start(&self, settings: &Properties) -> Result<()> {
        let text = format_properties(settings.iter().chain(&self.bound_settings));
        write_private(&self.settings_path, &text)?;
        self.jvm.start()
    }

    pub async fn kill(&self) -> Result<()> {
        let backup = OffsetsBackup::take(&self.settings_path.with_file_name(OFFSETS_FILE)).await;
        self.jvm.kill().await;
        backup.map_or(Ok(()), OffsetsBackup::restore_if_truncated)
    }
}
