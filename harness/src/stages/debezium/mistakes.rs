//! What `doctor` finds in a Debezium connector's configuration.

use super::flavor::{Flavor, Log};
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::edited_properties::has_value;
use crate::stages::kafka_connect::{CLASS_KEY, Properties, find_converter_mistakes, list_items, parse_connector_file};
use crate::stages::table_regex::find_loose_entry;

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    let properties = parse_connector_file(text)?;
    let flavor = Flavor::for_class(&properties[CLASS_KEY])?;
    let mut mistakes = find_converter_mistakes(&properties);
    mistakes.extend(find_skipped_rows(&properties));
    mistakes.extend(find_flattening_mistakes(&properties));
    mistakes.extend(find_undecodable_decimals(&properties));
    mistakes.extend(find_loose_entry(&properties, "database.include.list"));
    mistakes.extend(find_loose_entry(&properties, "table.include.list"));
    if flavor.log == Log::Binlog {
        mistakes.extend(find_binlog_mistakes(&properties));
    }
    if properties.get("heartbeat.interval.ms").is_none_or(|value| value == "0") {
        mistakes.push(Mistake::note(
            "without `heartbeat.interval.ms`, the connector saves no position while its tables are idle, so the \
             source's log expires or piles up; set it to 1000",
        ));
    }
    Ok(mistakes)
}

fn find_skipped_rows(properties: &Properties) -> Vec<Mistake> {
    const MODES_WITHOUT_ROWS: [&str; 3] = ["no_data", "schema_only", "never"];
    let mut mistakes = Vec::new();
    let skipped_operations = properties.get("skipped.operations").map_or("t", String::as_str);
    for operation in list_items(skipped_operations) {
        let statement = match operation {
            "c" => "INSERT",
            "u" => "UPDATE",
            "d" => "DELETE",
            "t" => "TRUNCATE",
            _ => continue,
        };
        mistakes.push(Mistake::problem(format!(
            "`skipped.operations` has `{operation}`, and is `t` unless set, so {statement} never reaches Doris; set \
             it to `none`"
        )));
    }
    let mut modes = MODES_WITHOUT_ROWS.into_iter();
    if let Some(mode) = modes.find(|mode| has_value(properties, "snapshot.mode", mode)) {
        mistakes.push(Mistake::note(format!(
            "`snapshot.mode={mode}` sends no existing row, so Doris lacks every row that does not change; use \
             `initial`, or load those rows by other means"
        )));
    }
    mistakes
}

fn find_flattening_mistakes(properties: &Properties) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for alias in list_items(properties.get("transforms").map_or("", String::as_str)) {
        let format_key = |name: &str| format!("transforms.{alias}.{name}");
        let class = properties.get(&format_key("type"));
        if !class.is_some_and(|class| class.ends_with("ExtractNewRecordState")) {
            continue;
        }
        let mode_key = format_key("delete.tombstone.handling.mode");
        let mode = properties.get(&mode_key);
        let mode = mode.or_else(|| properties.get(&format_key("delete.handling.mode")));
        if !mode.is_some_and(|mode| mode.starts_with("rewrite")) {
            mistakes.push(Mistake::problem(format!(
                "the transform `{alias}` leaves at most a tombstone of a delete, which Doris skips, so deleted rows \
                 stay; set `{mode_key}=rewrite`, and delete on `__deleted`"
            )));
        }
        let null_key = format_key("replace.null.with.default");
        if !has_value(properties, &null_key, "false") {
            mistakes.push(Mistake::problem(format!(
                "the transform `{alias}` turns NULL into the column's default; set `{null_key}=false`"
            )));
        }
    }
    mistakes
}

fn find_undecodable_decimals(properties: &Properties) -> Option<Mistake> {
    if has_value(properties, "decimal.handling.mode", "double") {
        return Some(Mistake::problem(
            "`decimal.handling.mode=double` rounds a DECIMAL to about 15 digits; use `string`",
        ));
    }
    let has_schemas = !has_value(properties, "value.converter.schemas.enable", "false");
    let has_digits = has_value(properties, "decimal.handling.mode", "string")
        || has_value(properties, "value.converter.decimal.format", "numeric");
    (!has_schemas && !has_digits).then(|| {
        Mistake::problem(
            "without schemas, a DECIMAL is Base64 with no scale, which a consumer cannot decode; set \
             `decimal.handling.mode=string`",
        )
    })
}

fn find_binlog_mistakes(properties: &Properties) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    if !has_value(properties, "bigint.unsigned.handling.mode", "precise") {
        mistakes.push(Mistake::problem(
            "a BIGINT UNSIGNED of 2^63 or more arrives negative; set `bigint.unsigned.handling.mode=precise`",
        ));
    }
    if !has_value(properties, "enable.time.adjuster", "false") {
        mistakes.push(Mistake::note(
            "a year below 100 is moved, so that the year 1 arrives as 2001; set `enable.time.adjuster=false`",
        ));
    }
    let history_class = properties.get("schema.history.internal");
    let has_kafka_history = history_class.is_none_or(|class| class.ends_with("KafkaSchemaHistory"));
    for name in ["topic", "bootstrap.servers"] {
        let key = format!("schema.history.internal.kafka.{name}");
        if has_kafka_history && !properties.contains_key(&key) {
            mistakes.push(Mistake::problem(format!(
                "`{key}` is missing, so the connector cannot start; give it a topic of one partition that is kept \
                 for ever"
            )));
        }
    }
    mistakes
}
