//! Makes the properties that a run's Canal reads. They name no server but the run's own.

use std::sync::Arc;

use cdcbench_checker::{TableFilter, TableName};
use cdcbench_connection::TlsMode;
use cdcbench_reports::history::Override;

use super::keys::{
    FILTER_KEYS, HASH_KEY, PARTITIONS_KEY, check_verifiable, find_removal_reason, is_binding_key, is_server_file,
    is_server_key,
};
use super::mistakes::find_unmatchable_entry;
use crate::input::BadInput;
use crate::model::{Binding, KafkaClient, KafkaLink, Namespace, SOURCE_PASSWORD_VARIABLE};
use crate::stages::edited_properties::{EditedProperties, collect_properties, has_value};
use crate::stages::kafka_connect::Properties;
use crate::stages::pipeline_file::{Databases, Use};
use crate::stages::table_regex::{ListScope, NameFilter, convert_list, revert_list, swap_dots};

/// The name of the only instance.
pub(super) const DESTINATION: &str = "run";
const ANY_TABLE: &str = r".*\..*";

/// For a run with no `canal.properties` of the user's.
const SERVER_DEFAULTS: [(&str, &str); 11] = [
    // Otherwise the topics also get each statement's text, and the statements of other databases and of accounts.
    ("canal.instance.filter.query.dml", "true"),
    ("canal.instance.filter.query.dcl", "true"),
    // A failed send makes Canal repeat its whole batch, for ever if a message is too large.
    ("kafka.max.request.size", "16777216"),
    ("kafka.retries", "2147483647"),
    ("kafka.enable.idempotence", "true"),
    ("kafka.acks", "all"),
    // A broker's limit of 1 MiB applies after compression.
    ("kafka.compression.type", "lz4"),
    // These only make it faster.
    ("kafka.batch.size", "262144"),
    ("kafka.linger.ms", "1"),
    ("canal.mq.canalBatchSize", "1024"),
    ("canal.mq.canalGetTimeout", "50"),
];

/// Canal opens no port, and keeps its position and its table history in its working directory.
const FIXED_PROPERTIES: [(&str, &str); 13] = [
    ("canal.serverMode", "kafka"),
    ("canal.mq.flatMessage", "true"),
    ("canal.destinations", DESTINATION),
    ("canal.ip", "127.0.0.1"),
    ("canal.metrics.pull.port", "0"),
    ("canal.file.data.dir", "./data"),
    ("canal.instance.global.lazy", "false"),
    ("canal.instance.global.mode", "spring"),
    ("canal.instance.global.spring.xml", "classpath:spring/file-instance.xml"),
    ("canal.instance.tsdb.spring.xml", "classpath:spring/tsdb/h2-tsdb.xml"),
    ("canal.instance.tsdb.url", "jdbc:h2:./data/tsdb/h2;MODE=MYSQL"),
    ("canal.instance.tsdb.dbUsername", "canal"),
    ("canal.auto.scan", "false"),
];

/// The properties without their bindings. `file` is the user's.
pub(super) fn edit_properties(file: Option<&Properties>, requested: &Properties) -> Result<EditedProperties, BadInput> {
    let mut properties = file.cloned().unwrap_or_default();
    if !is_server_file(&properties) {
        properties.retain(|key, _| !is_server_key(key));
        for (key, value) in collect_properties(SERVER_DEFAULTS) {
            properties.entry(key).or_insert(value);
        }
    }
    let mut edited = EditedProperties::new(properties, requested);
    check_verifiable(&edited.properties)?;
    if let Some(mistake) = find_unmatchable_entry(&edited.properties) {
        return Err(BadInput(mistake.text));
    }
    edited.remove_foreign_properties(is_binding_key, find_removal_reason);
    for key in file
        .iter()
        .filter(|file| !is_server_file(file))
        .flat_map(|file| file.keys())
    {
        if is_server_key(key) {
            let value = edited.properties.get(key).cloned().unwrap_or_default();
            edited.impose(key, value, "Canal reads it only from canal.properties");
        }
    }
    Ok(edited)
}

/// Canal's table filters apply only to rows and DDL, and it names a statement's topic by the statement's own table.
pub(super) fn filter_statements(edited: &mut EditedProperties) {
    const REASON: &str = "the statements of the source's other databases would reach topics outside the run";
    for key in ["canal.instance.filter.query.dml", "canal.instance.filter.query.dcl"] {
        if !has_value(&edited.properties, key, "true") {
            edited.impose(key, true, REASON);
        }
    }
}

pub(super) fn connect_servers(edited: &mut EditedProperties, binding: &Binding) -> Result<(), BadInput> {
    let kafka = binding.kafka.as_ref();
    let kafka = kafka.ok_or_else(|| BadInput::new("Canal needs Kafka, which this run does not have"))?;
    check_supported(binding, kafka)?;
    for (key, value) in FIXED_PROPERTIES {
        edited.insert(key, value);
    }
    edited.insert("canal.instance.master.address", &binding.source.address);
    edited.insert("canal.instance.dbUsername", &binding.source.account.user);
    edited.insert("canal.instance.dbPassword", format!("${{{SOURCE_PASSWORD_VARIABLE}}}"));
    edited.insert("canal.instance.mysql.slaveId", binding.server_id);
    edited.insert(
        "kafka.bootstrap.servers",
        kafka.format_bootstrap_servers(KafkaClient::Capture),
    );
    edited.insert("canal.mq.topic", &kafka.prefix);
    edited.impose("canal.mq.dynamicTopic", ANY_TABLE, "a run has a topic for each table");
    edited.impose("canal.mq.partition", 0, "a run's topics may have only one partition");
    if kafka.partition_count.get() > 1 {
        edited.impose(PARTITIONS_KEY, kafka.partition_count, "`kafka.partitions` gives it");
        if !edited.properties.contains_key(HASH_KEY) {
            let rule = format!("{ANY_TABLE}:$pk$");
            edited.impose(HASH_KEY, rule, "otherwise one partition would get every message");
        }
    }
    Ok(())
}

fn check_supported(binding: &Binding, kafka: &KafkaLink) -> Result<(), BadInput> {
    let requires_source_tls = !matches!(binding.source.tls.mode, TlsMode::Disabled | TlsMode::Preferred);
    let problem = if binding.server_index.is_some() {
        "reads one source server, since its topics cannot name the server; remove `cluster.sources`"
    } else if kafka.security.tls.is_some() || kafka.security.sasl.is_some() {
        "uses no TLS or SASL to Kafka; use an environment whose brokers need neither"
    } else if requires_source_tls {
        "uses no TLS to the source; use an environment whose source does not require it"
    } else {
        return Ok(());
    };
    Err(BadInput(format!("the stage `canal` {problem}")))
}

/// Confines Canal to the run's databases, as a pipeline file's `tables` is.
pub(super) fn move_databases(properties: &mut Properties, namespace: &Namespace) -> Result<Vec<Override>, BadInput> {
    let [include_key, exclude_key] = FILTER_KEYS;
    properties.entry(include_key.into()).or_insert(ANY_TABLE.into());
    let selected_tables = convert_list(include_key, ListScope::Table, &properties[include_key])?;
    let mut databases = Databases::new(namespace, include_key, &selected_tables)?;
    let mut move_list = |key: &str, list: &str| -> Result<String, BadInput> {
        let patterns = convert_list(key, ListScope::Table, list)?;
        let moved_patterns = databases.rewrite(&patterns, Use::Selector)?;
        Ok(revert_list(ListScope::Table, &moved_patterns))
    };
    for key in [include_key, exclude_key] {
        if let Some(list) = properties.get_mut(key) {
            *list = move_list(key, list)?;
        }
    }
    if let Some(rule) = properties.get_mut(HASH_KEY) {
        let mut entries = Vec::new();
        for entry in rule.split([',', ';']).map(str::trim).filter(|entry| !entry.is_empty()) {
            let (tables, columns) = entry.split_at(entry.rfind(':').unwrap_or(entry.len()));
            entries.push(move_list(HASH_KEY, tables)? + columns);
        }
        *rule = entries.join(",");
    }
    // Canal lists the tables of each database that is not excluded, and MySQL denies that for `performance_schema`.
    let other_databases = format!("(?!{}){ANY_TABLE}", namespace.prefix);
    let exclusions = Vec::from_iter(properties.remove(exclude_key).into_iter().chain([other_databases]));
    properties.insert(exclude_key.into(), exclusions.join(","));
    let mut overrides = databases.list_overrides(&selected_tables);
    for entry in &mut overrides {
        entry.file_value = entry.file_value.as_deref().map(swap_dots);
    }
    Ok(overrides)
}

/// The tables that Canal captures with these properties.
pub(super) fn build_table_filter(properties: &Properties) -> Result<TableFilter, BadInput> {
    let filter = NameFilter::read(properties, FILTER_KEYS)?;
    Ok(Arc::new(move |table: &TableName| {
        filter.passes(&format!("{}.{}", table.schema, table.name))
    }))
}
