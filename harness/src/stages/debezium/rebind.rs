//! Makes the copy of a connector's configuration that a run submits. It names no server but the run's own.

use cdcbench_reports::history::Override;

use super::NAME;
use super::flavor::{Flavor, Log};
use super::keys::{PARTITIONS_KEY, check_verifiable, find_removal_reason, is_binding_key};
use super::table_lists::{check_lists, move_databases};
use crate::input::BadInput;
use crate::model::{Binding, KafkaClient, KafkaLink, SOURCE_PASSWORD_VARIABLE};
use crate::stages::Publication;
use crate::stages::edited_properties::EditedProperties;
use crate::stages::kafka_connect::{
    CLASS_KEY, CONVERTER_KEYS, JSON_CONVERTER, Properties, format_reference, list_security_properties,
};

/// The properties without their bindings.
pub(super) fn edit_properties(
    flavor: &Flavor,
    properties: Properties,
    requested: &Properties,
) -> Result<EditedProperties, BadInput> {
    let mut edited = EditedProperties::new(properties, requested);
    check_verifiable(&edited.properties)?;
    check_lists(&edited.properties)?;
    edited.remove_foreign_properties(is_binding_key, find_removal_reason);
    // A transform that is requested would still write to topics outside the run's prefix.
    for (key, value) in requested {
        if key.starts_with("transforms") && !value.is_empty() {
            edited.remove(key, "the run names its own topics");
        }
    }
    impose_run_requirements(&mut edited, flavor);
    Ok(edited)
}

fn impose_run_requirements(edited: &mut EditedProperties, flavor: &Flavor) {
    const SNAPSHOT_MODES: [&str; 3] = ["initial", "always", "when_needed"];
    for key in CONVERTER_KEYS {
        edited.properties.entry(key.into()).or_insert(JSON_CONVERTER.into());
    }
    let snapshot_mode = edited.properties.get("snapshot.mode");
    if snapshot_mode.is_some_and(|mode| !SNAPSHOT_MODES.contains(&mode.to_lowercase().as_str())) {
        edited.impose(
            "snapshot.mode",
            "initial",
            "the run's tables have rows before it starts",
        );
    }
    match flavor.log {
        Log::Binlog => {
            edited.impose(
                "snapshot.locking.mode",
                "none",
                "the run's account may not lock the server",
            );
            edited.impose(
                "schema.history.internal.store.only.captured.databases.ddl",
                "true",
                "the server's other databases are not the run's",
            );
        }
        Log::WriteAhead => edited.impose("plugin.name", "pgoutput", "every PostgreSQL server has it"),
    }
}

/// The properties to submit, and where they depart from the user's `file`.
pub(super) fn rebind_properties(
    mut edited: EditedProperties,
    flavor: &Flavor,
    file: Option<&Properties>,
    binding: &Binding,
) -> Result<(Properties, Vec<Override>), BadInput> {
    let kafka = binding.kafka.as_ref();
    let kafka = kafka.ok_or_else(|| BadInput::new("Debezium needs Kafka, which this run does not have"))?;
    connect_source(&mut edited, flavor, binding)?;
    connect_kafka(&mut edited, flavor, kafka);
    let mut overrides = file.map_or_else(Vec::new, |file| {
        edited.find_overrides(file, |key| format!("{NAME}.{key}"))
    });
    if flavor.log == Log::Binlog {
        overrides.extend(move_databases(&mut edited.properties, &binding.namespace)?);
    }
    Ok((edited.properties, overrides))
}

fn connect_source(edited: &mut EditedProperties, flavor: &Flavor, binding: &Binding) -> Result<(), BadInput> {
    let source = &binding.source;
    edited.insert(CLASS_KEY, flavor.connector_class);
    edited.insert("database.hostname", &source.address.host);
    edited.insert("database.port", source.address.port);
    edited.insert("database.user", &source.account.user);
    edited.insert("database.password", format_reference(SOURCE_PASSWORD_VARIABLE));
    match flavor.log {
        Log::Binlog => edited.insert("database.server.id", binding.server_id),
        Log::WriteAhead => {
            edited.insert("database.dbname", binding.namespace.main_database());
            edited.insert("slot.name", &binding.slot);
            edited.insert("publication.name", Publication::NAME);
        }
    }
    for (key, value) in flavor.list_tls_properties(&source.tls)? {
        edited.insert(key, value);
    }
    Ok(())
}

fn connect_kafka(edited: &mut EditedProperties, flavor: &Flavor, kafka: &KafkaLink) {
    edited.insert("name", kafka.build_name("capture"));
    edited.insert("topic.prefix", &kafka.prefix);
    edited.insert("topic.heartbeat.prefix", kafka.build_name("heartbeat"));
    edited.insert("topic.creation.default.replication.factor", kafka.replication_factor);
    edited.impose(PARTITIONS_KEY, kafka.partition_count, "`kafka.partitions` gives it");
    if flavor.log != Log::Binlog {
        return;
    }
    edited.insert("schema.history.internal.kafka.topic", kafka.get_schema_history_topic());
    edited.insert(
        "schema.history.internal.kafka.bootstrap.servers",
        kafka.format_bootstrap_servers(KafkaClient::Capture),
    );
    for (key, value) in list_security_properties(&kafka.security) {
        for client in ["producer", "consumer"] {
            edited.insert(&format!("schema.history.internal.{client}.{key}"), &value);
        }
    }
}
