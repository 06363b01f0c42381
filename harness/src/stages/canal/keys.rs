//! What a run does with each of Canal's properties.

use super::NAME;
use crate::input::BadInput;
use crate::stages::edited_properties::{PROVIDER_REASON, has_value};
use crate::stages::kafka_connect::Properties;

pub(super) const FILTER_KEYS: [&str; 2] = ["canal.instance.filter.regex", "canal.instance.filter.black.regex"];
pub(super) const PARTITIONS_KEY: &str = "canal.mq.partitionsNum";
pub(super) const HASH_KEY: &str = "canal.mq.partitionHash";
pub(super) const GET_TIMEOUT_KEY: &str = "canal.mq.canalGetTimeout";
pub(super) const LINGER_KEY: &str = "kafka.linger.ms";
pub(super) const START_KEYS: [&str; 4] = [
    "canal.instance.master.journal.name",
    "canal.instance.master.position",
    "canal.instance.master.timestamp",
    "canal.instance.master.gtid",
];
/// With any of them true, changes never reach Kafka.
pub(super) const ROW_FILTER_KEYS: [&str; 4] = [
    "canal.instance.filter.rows",
    "canal.instance.filter.dml.insert",
    "canal.instance.filter.dml.update",
    "canal.instance.filter.dml.delete",
];

/// Those whose values name no server, path or topic.
const TUNING_KEYS: [&str; 39] = [
    "canal.auto.reset.latest.pos.mode",
    "canal.file.flush.period",
    "canal.instance.binlog.format",
    "canal.instance.binlog.image",
    "canal.instance.connectionCharset",
    "canal.instance.fallbackIntervalInSeconds",
    "canal.instance.filter.black.regex",
    "canal.instance.filter.druid.ddl",
    "canal.instance.filter.query.dcl",
    "canal.instance.filter.query.ddl",
    "canal.instance.filter.query.dml",
    "canal.instance.filter.regex",
    "canal.instance.filter.table.error",
    "canal.instance.filter.transaction.entry",
    "canal.instance.get.ddl.isolation",
    "canal.instance.gtidon",
    "canal.instance.memory.batch.mode",
    "canal.instance.memory.buffer.memunit",
    "canal.instance.memory.buffer.size",
    "canal.instance.network.receiveBufferSize",
    "canal.instance.network.sendBufferSize",
    "canal.instance.network.soTimeout",
    "canal.instance.parser.parallel",
    "canal.instance.parser.parallelBufferSize",
    "canal.instance.parser.parallelThreadSize",
    "canal.instance.transaction.size",
    "canal.instance.tsdb.enable",
    "canal.mq.build.thread.size",
    "canal.mq.canalBatchSize",
    "canal.mq.canalGetTimeout",
    "canal.mq.send.thread.size",
    "kafka.acks",
    "kafka.batch.size",
    "kafka.buffer.memory",
    "kafka.compression.type",
    "kafka.enable.idempotence",
    "kafka.linger.ms",
    "kafka.max.request.size",
    "kafka.retries",
];

/// Whether Canal reads the property only from `canal.properties`.
pub(super) fn is_server_key(key: &str) -> bool {
    const KEYS: [&str; 8] = [
        "canal.serverMode",
        "canal.mq.build.thread.size",
        "canal.mq.canalBatchSize",
        "canal.mq.canalGetTimeout",
        "canal.mq.database.hash",
        "canal.mq.flatMessage",
        "canal.mq.send.thread.size",
        "canal.mq.servers",
    ];
    key.starts_with("kafka.") || KEYS.contains(&key)
}

/// Whether the properties are those of `canal.properties`, which may configure an instance too.
pub(super) fn is_server_file(properties: &Properties) -> bool {
    properties.contains_key("canal.destinations")
}

/// Whether a property names or secures a server, an account or a replication client.
pub(super) fn is_binding_key(key: &str) -> bool {
    const PREFIXES: [&str; 10] = [
        "canal.instance.db",
        "canal.instance.defaultDatabaseName",
        "canal.instance.enableDruid",
        "canal.instance.master.",
        "canal.instance.mysql.slaveId",
        "canal.instance.pwdPublicKey",
        "canal.instance.rds.",
        "canal.instance.standby.",
        "canal.mq.topic",
        "kafka.bootstrap.servers",
    ];
    PREFIXES.iter().any(|prefix| key.starts_with(prefix)) && !START_KEYS.contains(&key)
}

/// Why a property of the user's file that is no binding is left out, if it is.
pub(super) fn find_removal_reason(key: &str, value: &str) -> Option<&'static str> {
    if START_KEYS.contains(&key) {
        Some("the run's Canal starts before its tables are created")
    } else if value.contains("${") {
        Some(PROVIDER_REASON)
    } else if TUNING_KEYS.contains(&key) || ROW_FILTER_KEYS.contains(&key) || key == HASH_KEY {
        None
    } else {
        Some("it may refer to the file's own servers, files or topics")
    }
}

/// As `--set` takes it.
pub(super) fn format_setting_key(key: &str) -> String {
    format!("{NAME}.{}", key.strip_prefix("canal.").unwrap_or(key))
}

/// The property that `--set setting_key=value` gives.
pub(super) fn parse_setting_key(setting_key: &str, value: &str) -> Result<String, BadInput> {
    let name = setting_key.split_once('.').map_or("", |(_, name)| name);
    let key = if name.starts_with("kafka.") {
        name.to_owned()
    } else {
        format!("canal.{name}")
    };
    if value.contains("${") {
        return Err(BadInput(format!("`{setting_key}` takes no variable")));
    }
    // An empty value removes a property of the user's file.
    let removes_rejected_key = value.is_empty() && find_rejection_reason(&key, "true").is_some();
    if TUNING_KEYS.contains(&key.as_str()) || removes_rejected_key {
        return Ok(key);
    }
    if key == PARTITIONS_KEY || key == HASH_KEY {
        return Err(BadInput(format!("set `kafka.partitions` in place of `{setting_key}`")));
    }
    if is_binding_key(&key) || START_KEYS.contains(&key.as_str()) {
        return Err(BadInput(format!(
            "`{setting_key}` cannot be set: the run fills it in from its own environment"
        )));
    }
    let known_keys = TUNING_KEYS.map(format_setting_key);
    let known_keys = known_keys.iter().map(String::as_str);
    Err(BadInput::unknown("option", setting_key, known_keys))
}

/// Rejects a property with which the rows in Doris could not be checked against the source's.
pub(super) fn check_verifiable(properties: &Properties) -> Result<(), BadInput> {
    for (key, value) in properties {
        if let Some(reason) = find_rejection_reason(key, value) {
            let setting_key = format_setting_key(key);
            return Err(BadInput(format!(
                "`{key}` cannot be tested, because {reason}; `--set {setting_key}=` leaves it out"
            )));
        }
    }
    if is_server_file(properties) && has_value(properties, "canal.mq.flatMessage", "false") {
        return Err(BadInput::new(
            "a run reads only flat messages; set `canal.mq.flatMessage=true` in the file",
        ));
    }
    Ok(())
}

fn find_rejection_reason(key: &str, value: &str) -> Option<&'static str> {
    match key {
        "canal.instance.filter.field" | "canal.instance.filter.black.field" => {
            Some("it leaves out columns that the check reads from the source")
        }
        _ if ROW_FILTER_KEYS.contains(&key) && value.eq_ignore_ascii_case("true") => Some("it leaves row changes out"),
        _ => None,
    }
}
