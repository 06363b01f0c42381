//! What `doctor` finds in a job. A job does not show its columns' types, so damage to one type is a note.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;
use serde_json::Value;

use super::connections::WRITER_PLUGIN;
use super::file::{format_value, list_entries, list_texts, parse_document};
use super::rebind::{CONNECTION_KEYS, REBUILT_WRITER_KEYS, WRITER_KEYS};
use crate::input::BadInput;
use crate::stages::Mistake;

const SWAP_ADVICE: &str = "load a staging table that `preSql` empties, and swap it in with `ALTER TABLE t REPLACE \
    WITH TABLE staging` in `postSql`";
const CAST_ADVICE: &str = "have the reader's `column` cast them to text";

pub(super) fn find_mistakes(text: &str) -> Result<Vec<Mistake>, BadInput> {
    let document = parse_document(text).map_err(BadInput)?;
    let all_items = list_entries(&document["job"]["content"]).iter();
    let items = Vec::from_iter(all_items.filter(|item| item["writer"]["name"] == WRITER_PLUGIN));
    if items.is_empty() {
        return Err(BadInput(format!(
            "no item of `job.content` has the writer {WRITER_PLUGIN}"
        )));
    }
    let mut mistakes = Vec::from_iter(check_speed(&document["job"]["setting"]["speed"]));
    mistakes.extend(check_deletes(&items));
    for item in &items {
        let reader = &item["reader"]["parameter"];
        let writer = &item["writer"]["parameter"];
        mistakes.extend(check_format(&writer["loadProps"]));
        mistakes.extend(check_rejected_rows(&writer["loadProps"]));
        mistakes.extend(check_column_pairs(reader, writer));
        mistakes.extend(check_writer_keys(writer));
        mistakes.extend(check_typed_values(reader, &document["common"]["column"]));
    }
    let mut texts = IndexSet::new();
    mistakes.retain(|mistake| texts.insert(mistake.text.clone()));
    Ok(mistakes)
}

fn has_value(properties: &Value, name: &str, expected: &str) -> bool {
    format_value(&properties[name]).eq_ignore_ascii_case(expected)
}

fn check_speed(speed: &Value) -> Option<Mistake> {
    let is_set = ["channel", "record", "byte"].iter().any(|name| !speed[name].is_null());
    (!is_set).then(|| Mistake::problem("DataX rejects a job without a speed; set `job.setting.speed.channel`"))
}

fn check_deletes(items: &[&Value]) -> Vec<Mistake> {
    static REMOVAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(truncate\s+table|delete\s+from|drop\s+table)\b").expect("a valid pattern")
    });
    static SWAP: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\b(replace\s+with\s+table|insert\s+overwrite|rename)\b").expect("a valid pattern")
    });
    // By default a swap leaves the old rows in the staging table.
    static DISCARDING_SWAP: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\bswap\W+false\b|\brename\b").expect("a valid pattern"));
    let mut mistakes = Vec::new();
    for item in items {
        let get_table = |item: &Value| list_texts(&item["writer"]["parameter"]["connection"][0]["table"]).concat();
        let table = get_table(item);
        // Shards are merged by several items, of which one empties the table and one swaps it in.
        let has_statement = |key: &str, pattern: &Regex| {
            let same_table_items = items.iter().filter(|other| get_table(other) == table);
            let mut statements = same_table_items.flat_map(|other| list_texts(&other["writer"]["parameter"][key]));
            statements.any(|sql| pattern.is_match(sql))
        };
        let is_swapped = has_statement("postSql", &SWAP);
        let is_emptied = has_statement("preSql", &REMOVAL);
        let is_discarded = has_statement("postSql", &DISCARDING_SWAP);
        let is_removed_afterwards = has_statement("postSql", &REMOVAL);
        let drops_old_rows = is_emptied || is_removed_afterwards || is_discarded;
        if is_emptied && !is_swapped {
            mistakes.push(Mistake::note(format!(
                "`preSql` removes rows from `{table}`, so readers see it empty or partly filled during each run, \
                     and after a failed one; {SWAP_ADVICE}"
            )));
        } else if !drops_old_rows {
            mistakes.push(Mistake::problem(format!(
                "nothing removes rows from `{table}`, so a row that is deleted at the source stays in Doris; \
                 {SWAP_ADVICE}"
            )));
        }
    }
    mistakes
}

fn check_format(properties: &Value) -> Option<Mistake> {
    const FIX: &str = "set `loadProps` to {\"format\": \"json\", \"strip_outer_array\": true}";
    if has_value(properties, "format", "json") {
        let text = format!("DataX sends JSON as one array, which Doris rejects without `strip_outer_array`; {FIX}");
        return (!has_value(properties, "strip_outer_array", "true")).then(|| Mistake::problem(text));
    }
    let has_own_delimiters = !properties["column_separator"].is_null() && !properties["line_delimiter"].is_null();
    Some(if has_own_delimiters {
        Mistake::note(format!(
            "DataX's CSV escapes nothing, so a text with a delimiter breaks its row, and the text \\N becomes NULL; {FIX}"
        ))
    } else {
        Mistake::problem(format!(
            "DataX's default CSV escapes nothing, so a text with a tab or a newline breaks its row, and the text \\N \
             becomes NULL; {FIX}"
        ))
    })
}

fn check_rejected_rows(properties: &Value) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    let filter_ratio = format_value(&properties["max_filter_ratio"]).parse::<f64>();
    if filter_ratio.is_ok_and(|ratio| ratio > 0.0) {
        mistakes.push(Mistake::problem(
            "with `loadProps.max_filter_ratio`, Doris drops the rows that it rejects and the job succeeds; remove it",
        ));
    }
    if !has_value(properties, "strict_mode", "true") {
        mistakes.push(Mistake::note(
            "Doris stores NULL for a value that it cannot convert; set `loadProps.strict_mode` to true",
        ));
    }
    mistakes
}

/// DataX pairs the reader's columns with the writer's by position.
fn check_column_pairs(reader: &Value, writer: &Value) -> Option<Mistake> {
    let reader_names = list_column_names(reader)?;
    let writer_names = list_column_names(writer)?;
    let problem = if reader_names.len() == writer_names.len() {
        let mut pairs = reader_names.iter().zip(&writer_names);
        let (read_name, written_name) = pairs.find(|(read_name, written_name)| {
            read_name != written_name && writer_names.contains(read_name) && reader_names.contains(written_name)
        })?;
        format!("`{read_name}` is loaded into `{written_name}`")
    } else {
        format!(
            "the reader lists {} columns and the writer {}",
            reader_names.len(),
            writer_names.len()
        )
    };
    Some(Mistake::problem(format!(
        "{problem}, and DataX pairs columns by position; list the same columns in the same order in both"
    )))
}

/// `None` if the file does not spell them out.
fn list_column_names(parameters: &Value) -> Option<Vec<String>> {
    let columns = list_texts(&parameters["column"]);
    let is_open = columns.is_empty() || columns.iter().any(|column| *column == "*" || column.starts_with('$'));
    let normalize = |column: &&str| column.trim_matches(['`', '"']).to_lowercase();
    (!is_open).then(|| columns.iter().map(normalize).collect())
}

fn check_writer_keys(writer: &Value) -> Vec<Mistake> {
    let known_keys = [WRITER_KEYS, CONNECTION_KEYS, REBUILT_WRITER_KEYS, &["clusterName"]].concat();
    let names = writer.as_object().into_iter().flat_map(|parameters| parameters.keys());
    names
        .filter(|name| !known_keys.contains(&name.as_str()))
        .map(|name| {
            let unknown = BadInput::unknown("key", name, known_keys.iter().copied());
            Mistake::problem(format!("{WRITER_PLUGIN} ignores a parameter: {unknown}"))
        })
        .collect()
}

/// `formats` is `common.column`. Only a column that the reader names with no function keeps its type.
fn check_typed_values(reader: &Value, formats: &Value) -> Vec<Mistake> {
    let columns = list_texts(&reader["column"]);
    let is_rendered = |column: &&str| column.contains('(') || column.contains("::");
    if !columns.is_empty() && columns.iter().all(is_rendered) {
        return Vec::new();
    }
    let mut mistakes = Vec::new();
    let datetime_format = formats["datetimeFormat"].as_str().unwrap_or_default();
    if datetime_format.contains("SSSS") {
        mistakes.push(Mistake::problem(format!(
            "`common.column.datetimeFormat` pads milliseconds on the left, so .123 becomes .000123; end it with \
             .SSS, and for microseconds {CAST_ADVICE}"
        )));
    } else if !datetime_format.contains('S') {
        mistakes.push(Mistake::note(format!(
            "unless conf/core.json sets `common.column.datetimeFormat`, times lose their fractions of a second; set \
             it to `yyyy-MM-dd HH:mm:ss.SSS`, and for microseconds {CAST_ADVICE}"
        )));
    }
    if formats["timeZone"].is_null() {
        mistakes.push(Mistake::note(
            "unless conf/core.json sets `common.column.timeZone`, DataX writes instants in GMT+8, whatever the \
             machine's zone; set it to the zone in which Doris must hold them",
        ));
    }
    // A job that names its columns and sets both formats was written with their types in mind.
    if !mistakes.is_empty() || columns == ["*"] {
        mistakes.push(Mistake::note(format!(
            "{WRITER_PLUGIN} turns a binary value into one 64-bit number, and the reader turns BIT and a NULL \
             boolean into 0 or 1; select binary columns with HEX(), and for the others {CAST_ADVICE}"
        )));
    }
    mistakes
}
