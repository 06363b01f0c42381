//! What `doctor` finds in a file of a JDBC catalog.

use super::file::CatalogFile;
use crate::database::Protocol;
use crate::stages::Mistake;

const REQUIRED_KEYS: [&str; 4] = ["type", "jdbc_url", "driver_url", "driver_class"];

pub(super) fn find_mistakes(file: &CatalogFile) -> Vec<Mistake> {
    let mut mistakes = file.script.find_mistakes();
    if let Some(line) = file.creation_line {
        mistakes.extend(check_catalog(file, line));
    }

    let is_off = |value: &String| ["false", "off", "0"].contains(&value.to_lowercase().as_str());
    if file.script.variables.get("enable_insert_strict").is_some_and(is_off) {
        mistakes.push(Mistake::problem(
            "`enable_insert_strict` is off, so an INSERT drops the rows that the table rejects and still succeeds; \
             set it to true",
        ));
    }

    let mut loaded_tables = Vec::new();
    for (_, insert) in file.list_inserts() {
        if insert.overwrites && loaded_tables.contains(&&insert.target) {
            mistakes.push(Mistake::problem(format!(
                "line {}: INSERT OVERWRITE removes the rows that an earlier INSERT put into `{}`; load a staging table \
                 with INSERT INTO, and then run ALTER TABLE ... REPLACE WITH TABLE",
                insert.statement.sql.line, insert.target.name
            )));
        }
        loaded_tables.push(&insert.target);
        mistakes.extend(insert.find_mistakes());
        if insert.has_fixed_label() {
            mistakes.push(Mistake::note(format!(
                "line {}: Doris rejects a label that it has seen, so this INSERT succeeds only in the first pass; \
                 give each pass a new label, or remove WITH LABEL",
                insert.statement.sql.line
            )));
        }
    }
    mistakes
}

fn check_catalog(file: &CatalogFile, line: u64) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for key in REQUIRED_KEYS
        .into_iter()
        .filter(|key| !file.properties.contains_key(*key))
    {
        mistakes.push(Mistake::problem(format!(
            "line {line}: the catalog has no `{key}`, so Doris rejects it; add the property"
        )));
    }

    let url = file.properties.get("jdbc_url").map_or("", String::as_str);
    let converts_zero_dates = url
        .to_lowercase()
        .replace('_', "")
        .contains("zerodatetimebehavior=converttonull");
    if file.find_protocol() == Some(Protocol::Mysql) && !converts_zero_dates {
        mistakes.push(Mistake::note(format!(
            "line {line}: one zero date in the source fails the whole INSERT; add \
             `zeroDateTimeBehavior=convertToNull` to `jdbc_url`"
        )));
    }
    mistakes
}
