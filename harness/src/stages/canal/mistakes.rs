//! What `doctor` finds in Canal's `instance.properties` or `canal.properties`.

use super::config::parse_instance_file;
use super::keys::{FILTER_KEYS, HASH_KEY, PARTITIONS_KEY, ROW_FILTER_KEYS, START_KEYS, is_server_file, is_server_key};
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::edited_properties::has_value;
use crate::stages::kafka_connect::{Properties, list_items};
use crate::stages::table_regex::find_loose_entry;

const DEFAULT_MAX_REQUEST_BYTES: u64 = 1 << 20;

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    let properties = parse_instance_file(text)?;
    let mut mistakes = if is_server_file(&properties) {
        find_server_mistakes(&properties)
    } else {
        find_instance_mistakes(&properties)
    };
    mistakes.extend(find_skipped_changes(&properties));
    mistakes.extend(find_partition_mistake(&properties));
    mistakes.extend(find_unescaped_dot(&properties));
    mistakes.extend(find_unmatchable_entry(&properties));
    mistakes.extend(find_loose_entry(&properties, FILTER_KEYS[0]));
    Ok(mistakes)
}

fn find_instance_mistakes(properties: &Properties) -> Vec<Mistake> {
    let describe_ignored_key =
        |key| Mistake::problem(format!("`{key}` is ignored in this file; move it to canal.properties"));
    let server_keys = properties.keys().filter(|key| is_server_key(key));
    let mut mistakes = Vec::from_iter(server_keys.map(describe_ignored_key));
    if !START_KEYS.iter().any(|key| properties.contains_key(*key)) {
        mistakes.push(Mistake::note(
            "Canal takes no snapshot, and with no start position it begins at the end of the binlog, so earlier rows \
             are missing; load them by other means, and give the position from before that load in \
             `canal.instance.master.journal.name` and `canal.instance.master.position`",
        ));
    }
    mistakes
}

fn find_server_mistakes(properties: &Properties) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    if !has_value(properties, "canal.serverMode", "kafka") {
        mistakes.push(Mistake::note(
            "Canal writes nothing to Kafka unless `canal.serverMode=kafka`",
        ));
        return mistakes;
    }
    if has_value(properties, "canal.mq.flatMessage", "false") {
        mistakes.push(Mistake::problem(
            "`canal.mq.flatMessage=false` writes Protobuf, which no consumer of `canal-json` reads; set it to true",
        ));
    }
    if !has_value(properties, "kafka.acks", "all") && !has_value(properties, "kafka.acks", "-1") {
        mistakes.push(Mistake::problem(
            "Canal moves past a change that only one broker may hold, so a broker's crash loses it; set \
             `kafka.acks=all`",
        ));
    }
    let max_request_bytes = properties.get("kafka.max.request.size");
    let max_request_bytes = max_request_bytes.and_then(|value| value.parse::<u64>().ok());
    if max_request_bytes.is_none_or(|byte_count| byte_count <= DEFAULT_MAX_REQUEST_BYTES) {
        mistakes.push(Mistake::note(
            "a message above 1 MiB fails, and Canal then sends the rest of its batch again for ever; raise \
             `kafka.max.request.size` and the topics' `max.message.bytes` above twice the largest row",
        ));
    }
    let instance_layout = properties.get("canal.instance.global.spring.xml");
    if instance_layout.is_some_and(|path| path.ends_with("memory-instance.xml")) {
        mistakes.push(Mistake::problem(
            "`memory-instance.xml` saves no position, so a restart skips or repeats changes; set \
             `canal.instance.global.spring.xml=classpath:spring/file-instance.xml`",
        ));
    }
    mistakes
}

fn find_skipped_changes(properties: &Properties) -> Vec<Mistake> {
    const OTHER_FLAGS: [(&str, &str); 3] = [
        (
            "canal.instance.filter.table.error",
            "drops the rows of a table whose definition Canal cannot match",
        ),
        (
            "canal.instance.filter.query.ddl",
            "drops TRUNCATE and every schema change",
        ),
        (
            "canal.auto.reset.latest.pos.mode",
            "skips to the end of the binlog when the saved position has expired",
        ),
    ];
    let row_flags = ROW_FILTER_KEYS.map(|key| (key, "drops row changes"));
    let mut mistakes = Vec::new();
    for (key, effect) in row_flags.into_iter().chain(OTHER_FLAGS) {
        if has_value(properties, key, "true") {
            mistakes.push(Mistake::problem(format!("`{key}=true` {effect}; set it to false")));
        }
    }
    if has_value(properties, "canal.instance.tsdb.enable", "false") {
        mistakes.push(Mistake::problem(
            "`canal.instance.tsdb.enable=false` names the columns of old changes by a table's current definition, so \
             values land in the wrong columns when Canal lags behind a schema change; set it to true",
        ));
    }
    mistakes
}

fn find_partition_mistake(properties: &Properties) -> Option<Mistake> {
    let partition_count = properties
        .get(PARTITIONS_KEY)
        .and_then(|count| count.parse::<u32>().ok());
    let has_partitions = partition_count.is_some_and(|count| count > 1);
    let has_topic_counts = properties.contains_key("canal.mq.dynamicTopicPartitionNum");
    let names_columns = |entry: &str| entry.contains(':') && !entry.ends_with(":$pk$");
    match properties.get(HASH_KEY) {
        None if has_partitions => Some(Mistake::problem(format!(
            "`{PARTITIONS_KEY}` is ignored without `{HASH_KEY}`, so one partition gets every message; set both or \
             neither"
        ))),
        Some(_) if partition_count.is_none() && !has_topic_counts => Some(Mistake::problem(format!(
            "`{HASH_KEY}` is ignored without `{PARTITIONS_KEY}`, so one partition gets every message; set both or \
             neither"
        ))),
        Some(rule) if has_partitions && list_items(rule).any(names_columns) => Some(Mistake::note(format!(
            "`{HASH_KEY}` names columns, and if one of them can change, two versions of a row go to different \
             partitions and may be loaded in either order; hash columns that never change, or give each table one \
             partition"
        ))),
        Some(rule) if has_partitions && rule.contains(':') => Some(Mistake::note(format!(
            "`{HASH_KEY}` spreads a table over partitions, so a change of a key and a TRUNCATE are not ordered against \
             its other changes; if the tables have those, give each table one partition"
        ))),
        _ => None,
    }
}

/// A properties file drops a single backslash, so `shop\..*` is read as `shop..*`.
fn find_unescaped_dot(properties: &Properties) -> Option<Mistake> {
    let key = FILTER_KEYS[0];
    let has_bare_dot = |entry: &&str| entry.contains("..*") && !entry.contains(r"\.") && !entry.starts_with(".*");
    let entry = list_items(properties.get(key)?).find(has_bare_dot)?;
    Some(Mistake::problem(format!(
        r"Canal reads an entry of `{key}` as `{entry}`, which also matches databases with longer names; write the dot between the names as `\\.`"
    )))
}

pub(super) fn find_unmatchable_entry(properties: &Properties) -> Option<Mistake> {
    let key = FILTER_KEYS[0];
    let describe_entry = |entry: &str| {
        let fix = if entry.contains(" #") {
            "a comment needs a line of its own"
        } else if entry.contains(r"\\") {
            r"write the dot between the names as `\\.`, with two backslashes"
        } else if entry.starts_with(['"', '\'']) {
            "remove the quotes"
        } else {
            return None;
        };
        Some(Mistake::problem(format!(
            "Canal reads an entry of `{key}` as `{entry}`, which matches no table; {fix}"
        )))
    };
    list_items(properties.get(key)?).find_map(describe_entry)
}
