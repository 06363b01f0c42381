//! Tables whose rows would be lost or merged.

use std::collections::HashSet;

use jiff::tz::TimeZone;

use super::table::{Charset, Column, Table, Type, UNKNOWN_LABEL};
use super::value::Encoding;
use crate::model::Rejection;
use crate::model::time_zone::{AMBIGUOUS_KEY_REMEDIATION, describe_ambiguous_key};

const EXCLUSION: &str = "or leave the table out with `tables.exclude`";

pub fn find_rejection(table: &Table, zone: &TimeZone) -> Option<Rejection> {
    if let Some(engine) = table.engine.get_unsupported_name() {
        return Some(Rejection {
            cause: format!("its engine is {engine}, and the binlog does not describe the rows of such a table"),
            remediation: format!("convert it with ALTER TABLE ... ENGINE=InnoDB, {EXCLUSION}"),
        });
    }
    table
        .identity()
        .into_iter()
        .find_map(|index| find_key_rejection(&table.columns[index], zone))
}

/// The unique keys whose text stays distinct in Unicode. Only the table's own key is checked value by value.
pub fn find_injective_keys(table: &Table) -> Vec<Vec<usize>> {
    let is_injective = |&index: &usize| {
        let storage = &table.columns[index].storage;
        let is_reversible = |charset: &Charset| {
            charset.is_binary() || charset.name() == "latin1" || Encoding::unicode(charset).is_some()
        };
        storage.charset.as_ref().is_none_or(is_reversible) && !are_ambiguous(storage.data_type.labels())
    };
    table
        .find_unique_keys()
        .into_iter()
        .filter(|key| key.iter().all(is_injective))
        .collect()
}

fn find_key_rejection(column: &Column, zone: &TimeZone) -> Option<Rejection> {
    match &column.storage.data_type {
        Type::Timestamp(_) => describe_ambiguous_key(&column.name, zone).map(|cause| Rejection {
            cause,
            remediation: AMBIGUOUS_KEY_REMEDIATION.to_owned(),
        }),
        Type::Enum(labels) | Type::Set(labels) if are_ambiguous(labels) => Some(Rejection {
            cause: format!(
                "key column `{}` has an empty or repeated label, which would merge rows",
                column.name
            ),
            remediation: format!("give the column distinct labels that are not empty, {EXCLUSION}"),
        }),
        _ => None,
    }
}

/// The empty string is also how an invalid ENUM value and an empty SET are read.
fn are_ambiguous(labels: &[String]) -> bool {
    let known_labels: Vec<_> = labels.iter().filter(|label| *label != UNKNOWN_LABEL).collect();
    let distinct_labels: HashSet<_> = known_labels.iter().filter(|label| !label.is_empty()).collect();
    distinct_labels.len() < known_labels.len()
}
