//! What `doctor` finds in the connector's configuration.

use std::collections::BTreeMap;

use super::file::{EMPTY_DATABASE_MESSAGE, SinkFile, parse_row_topic};
use super::keys::{
    COMPRESSION_KEY, DATABASE_KEY, FLUSH_TIME_KEY, MAP_KEY, SCHEMAS_KEY, TIME_ZONE_KEY, TUNING_KEYS, check_value,
};
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::edited_properties::has_value;
use crate::stages::kafka_connect::{find_converter_mistakes, list_items};

const REQUIRED_KEYS: [&str; 4] = ["doris.urls", "doris.http.port", "doris.query.port", "doris.user"];

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    let file = SinkFile::parse(text)?;
    let mut mistakes = find_invalid_properties(&file);
    mistakes.extend(find_topic_mistakes(&file));
    mistakes.extend(find_debezium_mistakes(&file));
    mistakes.extend(find_load_mistakes(&file));
    mistakes.extend(find_dropped_rows(&file));
    if file.needs_schemas() {
        mistakes.extend(find_converter_mistakes(&file.properties));
    }
    Ok(mistakes)
}

fn find_invalid_properties(file: &SinkFile) -> Vec<Mistake> {
    let mut problems = Vec::new();
    for key in REQUIRED_KEYS.into_iter().filter(|key| file.get_value(key).is_none()) {
        problems.push(format!("`{key}` is missing, so the connector loads nothing; add it"));
    }
    if file.get_value(DATABASE_KEY).is_none() {
        problems.push(EMPTY_DATABASE_MESSAGE.to_owned());
    }
    for (key, value) in &file.properties {
        if let Err(expected) = check_value(key, value) {
            problems.push(format!("`{key}={value}` is not valid; give {expected}"));
        }
        let is_misspelling = |known_key: &&str| strsim::damerau_levenshtein(key, known_key) <= 2;
        let nearest_key = TUNING_KEYS.into_iter().find(is_misspelling);
        if let Some(known_key) = nearest_key.filter(|_| !TUNING_KEYS.contains(&key.as_str())) {
            problems.push(format!("the connector ignores `{key}`; write `{known_key}`"));
        }
    }
    let is_exactly_once = has_value(&file.properties, "delivery.guarantee", "exactly_once");
    if is_exactly_once && has_value(&file.properties, "enable.combine.flush", "true") {
        problems.push("the connector rejects `exactly_once` with `enable.combine.flush=true`; remove one".into());
    }
    problems.into_iter().map(Mistake::problem).collect()
}

fn find_topic_mistakes(file: &SinkFile) -> Vec<Mistake> {
    if file.get_value("topics").is_some() == file.get_value("topics.regex").is_some() {
        return vec![Mistake::problem("give exactly one of `topics` and `topics.regex`")];
    }
    let Some(topic_map) = file.parse_topic_map() else {
        return vec![Mistake::problem(format!(
            "`{MAP_KEY}` is missing or malformed, so the connector cannot start; write it as TOPIC:TABLE,TOPIC:TABLE"
        ))];
    };
    let mut mistakes = Vec::new();
    for topic in list_items(file.get_value("topics").unwrap_or_default()) {
        let is_mapped = topic_map.iter().any(|(mapped_topic, _)| *mapped_topic == topic);
        if !is_mapped && topic.contains('.') {
            mistakes.push(Mistake::problem(format!(
                "`{MAP_KEY}` lacks the topic `{topic}`, whose name is then taken for a table's; add it"
            )));
        }
    }
    let mut topic_counts: BTreeMap<&str, usize> = BTreeMap::new();
    for (topic, table) in &topic_map {
        *topic_counts.entry(table).or_default() += 1;
        if !file.is_subscribed(topic) {
            mistakes.push(Mistake::problem(format!(
                "the connector does not read the topic `{topic}`, so the table `{table}` gets none of its rows; add it \
                 to `topics` or `topics.regex`"
            )));
        }
    }
    let mut prefixes = topic_map.iter().filter_map(|(topic, _)| topic.rsplitn(3, '.').nth(2));
    if let Some(prefix) = prefixes.find(|prefix| file.is_subscribed(prefix)) {
        mistakes.push(Mistake::problem(format!(
            "the connector reads the topic `{prefix}`, where Debezium writes schema changes, and its task fails on the \
             first one; leave that topic out"
        )));
    }
    for (table, topic_count) in topic_counts.into_iter().filter(|(_, topic_count)| *topic_count > 1) {
        mistakes.push(Mistake::note(format!(
            "{topic_count} topics feed the table `{table}`, and the connector adds no column that names the shard, so \
             rows with equal keys overwrite and delete each other; make sure that the shards' keys are disjoint"
        )));
    }
    mistakes
}

fn find_debezium_mistakes(file: &SinkFile) -> Vec<Mistake> {
    let properties = &file.properties;
    if !has_value(properties, "converter.mode", "debezium_ingestion") {
        let topic_map = file.parse_topic_map().unwrap_or_default();
        let has_debezium_topics = topic_map.iter().any(|(topic, _)| parse_row_topic(topic).is_some());
        let mistake = Mistake::note(
            "without `converter.mode=debezium_ingestion`, each message is loaded as a row, so Debezium's envelopes \
             become rows of NULLs and its deletes are lost; set it, unless the messages are flattened",
        );
        return Vec::from_iter(has_debezium_topics.then_some(mistake));
    }
    let mut mistakes = Vec::new();
    if !file.needs_schemas() {
        mistakes.push(Mistake::problem(format!(
            "without schemas, `debezium_ingestion` has no effect, and each envelope is loaded as a row of NULLs; set \
             `{SCHEMAS_KEY}=true` here and in Debezium"
        )));
    }
    if !has_value(properties, "enable.delete", "true") {
        mistakes.push(Mistake::problem(
            "without `enable.delete=true`, a delete is loaded as an upsert of the old row, so deleted rows stay; set it",
        ));
    }
    if !has_value(properties, "debezium.schema.evolution", "basic") {
        mistakes.push(Mistake::note(
            "a new column at the source fails the task; set `debezium.schema.evolution=basic`, or add each column to \
             Doris first",
        ));
    }
    if file.get_value(TIME_ZONE_KEY).is_none() {
        mistakes.push(Mistake::note(format!(
            "Doris converts each instant to the load's time zone, whatever `database.time_zone` says; name the zone in \
             `{TIME_ZONE_KEY}`"
        )));
    }
    mistakes
}

fn find_load_mistakes(file: &SinkFile) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    if file.get_value("max.retries") != Some("0") {
        mistakes.push(Mistake::problem(
            "a retry discards the buffer whose load failed, and Connect delivers only its last poll again, so rows are \
             lost in silence; set `max.retries=0`, and restart the task when it fails",
        ));
    }
    if !has_value(&file.properties, "sink.properties.strict_mode", "true") {
        mistakes.push(Mistake::note(
            "a value that Doris cannot convert becomes NULL, and a long text is cut; set \
             `sink.properties.strict_mode=true`",
        ));
    }
    let is_compressed = !has_value(&file.properties, COMPRESSION_KEY, "");
    if is_compressed && has_value(&file.properties, "delivery.guarantee", "exactly_once") {
        mistakes.push(Mistake::note(format!(
            "`exactly_once` finds its offsets in labels, but a compressed load is chunked, and Doris 4.1 replaces such a \
             load's label; give `{COMPRESSION_KEY}` an empty value"
        )));
    }
    if file.get_value(FLUSH_TIME_KEY).is_none() {
        mistakes.push(Mistake::note(format!(
            "a row waits up to 120 s in the buffer; set `{FLUSH_TIME_KEY}`, and lower the worker's \
             `offset.flush.interval.ms`, which bounds the wait on an idle topic"
        )));
    }
    mistakes
}

fn find_dropped_rows(file: &SinkFile) -> Vec<Mistake> {
    const RATIO_KEY: &str = "sink.properties.max_filter_ratio";
    const RESET_KEY: &str = "consumer.override.auto.offset.reset";
    const CONDITION_KEY: &str = "sink.properties.where";
    let mut mistakes = Vec::new();
    let filter_ratio = file.get_value(RATIO_KEY).and_then(|ratio| ratio.parse::<f64>().ok());
    if filter_ratio.is_some_and(|ratio| ratio > 0.0) {
        mistakes.push(Mistake::problem(format!(
            "`{RATIO_KEY}` lets a load succeed without the rows that Doris rejects; set it to 0"
        )));
    }
    if has_value(&file.properties, RESET_KEY, "latest") {
        mistakes.push(Mistake::problem(format!(
            "`{RESET_KEY}=latest` skips the snapshot, and the first rows of each new topic; use `earliest`"
        )));
    }
    if file.get_value(CONDITION_KEY).is_some() {
        mistakes.push(Mistake::note(format!(
            "`{CONDITION_KEY}` drops each change that fails it, so a row that stops matching keeps its old version in \
             Doris; filter only on columns that never change"
        )));
    }
    mistakes
}
