//! What `doctor` finds in a file of Broker Loads.

use super::file::{FileGroup, LoadScript, LoadStatement};
use super::rebind::JOB_KEYS;
use crate::input::BadInput;
use crate::stages::Mistake;

pub(super) fn find_mistakes(script: &LoadScript) -> Vec<Mistake> {
    let mut mistakes = script.find_mistakes();
    for (_, load) in script.list_loads() {
        mistakes.extend(check_properties(load));
        mistakes.extend(load.file_groups.iter().flat_map(|group| check_group(load, group)));
    }
    mistakes
}

fn check_properties(load: &LoadStatement) -> Vec<Mistake> {
    let line = load.statement.sql.line;
    let properties = &load.properties;
    let mut mistakes = Vec::new();
    for key in properties.keys() {
        if key != "cluster" && !JOB_KEYS.contains(&key.as_str()) {
            let unknown = BadInput::unknown("property", key, JOB_KEYS);
            mistakes.push(Mistake::problem(format!(
                "line {line}: Doris rejects the load for the {unknown}"
            )));
        }
    }
    if !properties
        .get("strict_mode")
        .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    {
        mistakes.push(Mistake::problem(format!(
            "line {line}: `strict_mode` is off, so a value that Doris cannot convert silently becomes NULL; set it to \
             true"
        )));
    }
    let filter_ratio = properties
        .get("max_filter_ratio")
        .and_then(|text| text.parse::<f64>().ok());
    if let Some(ratio) = filter_ratio.filter(|ratio| *ratio > 0.0) {
        mistakes.push(Mistake::problem(format!(
            "line {line}: with `max_filter_ratio` at {ratio}, the job drops rows and still ends FINISHED; set it to 0"
        )));
    }
    if !properties.contains_key("timezone") {
        mistakes.push(Mistake::note(format!(
            "line {line}: without `timezone`, a time with an offset is converted to Asia/Shanghai, as is the result \
             of from_unixtime; state the zone of the table's times"
        )));
    }
    mistakes
}

fn check_group(load: &LoadStatement, group: &FileGroup) -> Vec<Mistake> {
    let subject = format!("line {}: the load into `{}`", load.statement.sql.line, group.table);
    let mut mistakes = Vec::new();
    if (group.merge_type == "MERGE") != load.has_clause(group, &["DELETE", "ON"]) {
        mistakes.push(Mistake::problem(format!(
            "{subject} has only one of MERGE and DELETE ON, which Doris rejects; give both"
        )));
    }
    if !group.format.starts_with("csv") {
        return mistakes;
    }
    match group.properties.get("enclose").map(String::as_str) {
        None => mistakes.push(Mistake::note(format!(
            "{subject} reads CSV with no `enclose`, so text that holds a separator or a newline splits its row, and \
             the text \\N becomes NULL; use FORMAT AS \"json\""
        ))),
        Some("\"") if !group.is_enabled("trim_double_quotes") => mistakes.push(Mistake::note(format!(
            "{subject} encloses fields in double quotes, which some releases keep in the value; set \
             `trim_double_quotes` to true beside `enclose`"
        ))),
        Some(_) => {}
    }
    mistakes
}
