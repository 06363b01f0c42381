//! Follows the key of one wrong row through the records, and judges the last of them by the source's row.

use std::collections::BTreeMap;

use cdcbench_checker::{Example, Field, Mismatch, TableName, TargetMapping};
use cdcbench_reports::history::{KafkaEvidence, KafkaPosition, KafkaVersion};

use crate::observe::probe::kafka::message::{Change, Message, Row};

/// The column of a merged table's key that names each row's source table.
const SHARD_COLUMN: &str = "_cdc_shard";

/// A source table of the target table.
#[derive(Clone)]
pub struct SourceTable {
    pub name: TableName,
    pub mapping: TargetMapping,
    /// The column that holds the version, if the table is generated.
    pub marker_column: Option<String>,
}

impl SourceTable {
    /// The column of `row` that reaches `target_column` unchanged.
    fn find_source_column<'a>(&self, row: &'a Row, target_column: &str) -> Option<&'a str> {
        let is_mapped = |column: &&str| {
            self.mapping
                .column(column)
                .is_some_and(|name| name.eq_ignore_ascii_case(target_column))
        };
        row.list_columns().find(is_mapped)
    }
}

pub struct RecordOrigin {
    pub position: KafkaPosition,
    pub timestamp_ms: Option<i64>,
}

struct LastRecord {
    position: KafkaPosition,
    timestamp_ms: Option<i64>,
    /// `None` if it cannot be told whether the record is right.
    version: Option<KafkaVersion>,
}

pub struct RowSearch {
    example: Example,
    /// Those that may have the row.
    sources: Vec<SourceTable>,
    /// For each source, the columns that hold the fields of the example's key, as its first matching row named them.
    key_columns: BTreeMap<TableName, Vec<String>>,
    /// By topic and partition.
    last_records: BTreeMap<(String, i32), LastRecord>,
    /// Whether some record's key could not be compared with the example's.
    has_unreadable_key: bool,
}

impl RowSearch {
    pub fn new(mut example: Example, sources: &[SourceTable]) -> Self {
        let shard = example.key.extract_if(.., |field| field.column == SHARD_COLUMN).next();
        let shard_name = shard.and_then(|field| field.value);
        let may_have_row = |source: &&SourceTable| {
            shard_name
                .as_ref()
                .is_none_or(|name| name.ends_with(&source.name.to_string()))
        };
        Self {
            sources: sources.iter().filter(may_have_row).cloned().collect(),
            example,
            key_columns: BTreeMap::new(),
            last_records: BTreeMap::new(),
            has_unreadable_key: false,
        }
    }

    pub fn list_source_names(&self) -> impl Iterator<Item = &TableName> {
        self.sources.iter().map(|source| &source.name)
    }

    pub fn add_message(&mut self, message: &Message, origin: &RecordOrigin) {
        let Some(source_index) = self.sources.iter().position(|source| source.name == message.table) else {
            return;
        };
        for change in &message.changes {
            let (has_key, row) = match change {
                Change::Upsert { before, after } => match self.compare_key(source_index, &[after]) {
                    // An update that changes the key removes the row under the old one.
                    Some(false) => (self.compare_key(source_index, &[before, after]), None),
                    has_key => (has_key, Some(after)),
                },
                Change::Delete(before) => (self.compare_key(source_index, &[before]), None),
                Change::Truncate => (Some(true), None),
            };
            self.has_unreadable_key |= has_key.is_none();
            if has_key == Some(true) {
                let position = origin.position.clone();
                let partition = (position.topic.clone(), position.partition);
                let record = LastRecord {
                    position,
                    timestamp_ms: origin.timestamp_ms,
                    version: self.judge_row(&self.sources[source_index], row),
                };
                self.last_records.insert(partition, record);
            }
        }
    }

    /// Each column is taken from the first of `rows` that has it. The last of them must have all.
    fn compare_key(&mut self, source_index: usize, rows: &[&Row]) -> Option<bool> {
        let source = &self.sources[source_index];
        let full_row = rows.last()?;
        let has_columns = |columns: &Vec<String>| columns.iter().all(|column| full_row.get_value(column).is_some());
        if !self.key_columns.get(&source.name).is_some_and(has_columns) {
            let find_column = |field: &Field| Some(source.find_source_column(full_row, &field.column)?.to_owned());
            let columns = self.example.key.iter().map(find_column).collect::<Option<_>>()?;
            self.key_columns.insert(source.name.clone(), columns);
        }
        let fields = self.example.key.iter().zip(&self.key_columns[&source.name]);
        combine_comparisons(fields.map(|(field, column)| {
            let value = rows.iter().find_map(|row| row.get_value(column))?;
            value.compare_with(field.value.as_deref())
        }))
    }

    /// `row` is `None` if the record removes the key.
    fn judge_row(&self, source: &SourceTable, row: Option<&Row>) -> Option<KafkaVersion> {
        let is_right = match (self.example.kind, row) {
            (Mismatch::Extra, None) | (Mismatch::Duplicated, Some(_)) => true,
            // The source may have the row, with values that the filter keeps out.
            (Mismatch::Extra, Some(_)) if source.mapping.filtered => return None,
            (Mismatch::Extra, Some(_)) | (_, None) => false,
            (Mismatch::Missing | Mismatch::Different, Some(row)) => self.compare_values(source, row)?,
        };
        Some(if is_right {
            KafkaVersion::Right
        } else {
            KafkaVersion::Wrong
        })
    }

    fn compare_values(&self, source: &SourceTable, row: &Row) -> Option<bool> {
        let mut comparisons = Vec::new();
        let mut has_right_marker = false;
        for values in &self.example.columns {
            let column = source.find_source_column(row, &values.column);
            let is_equal = column.and_then(|column| row.get_value(column)?.compare_with(values.source.as_deref()));
            has_right_marker |= is_equal == Some(true) && column == source.marker_column.as_deref();
            comparisons.push(is_equal);
        }
        // Without a filter, any version of the row in Kafka would have put it in the target.
        let is_any_version_enough = self.example.kind == Mismatch::Missing && !source.mapping.filtered;
        combine_comparisons(comparisons).or((has_right_marker || is_any_version_enough).then_some(true))
    }

    /// `proves_absence` says that every record ever written was read.
    pub fn into_evidence(self, proves_absence: bool) -> Option<KafkaEvidence> {
        let records = Vec::from_iter(self.last_records.into_values());
        let Some(last) = records.iter().max_by_key(|record| record.timestamp_ms) else {
            let is_absent = proves_absence && !self.has_unreadable_key && !self.sources.is_empty();
            return is_absent.then_some(KafkaEvidence {
                version: KafkaVersion::Absent,
                position: None,
            });
        };
        // Only timestamps order the partitions of a topic, and nothing orders two shards that have the same key.
        let precedes_last = |record: &LastRecord| {
            record.position.topic == last.position.topic && record.timestamp_ms < last.timestamp_ms
        };
        let is_unambiguous = records
            .iter()
            .all(|record| record.version == last.version || precedes_last(record));
        Some(KafkaEvidence {
            version: last.version.filter(|_| is_unambiguous)?,
            position: Some(last.position.clone()),
        })
    }
}

/// False if any is, or else unknown if any is.
fn combine_comparisons(comparisons: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut combined = Some(true);
    for comparison in comparisons {
        match comparison {
            Some(false) => return Some(false),
            Some(true) => {}
            None => combined = None,
        }
    }
    combined
}

#[cfg(test)]
mod tests {
    use KafkaVersion::{Absent, Right, Wrong};
    use Mismatch::{Different, Extra, Missing};
    use cdcbench_checker::{ColumnValues, Plan};

    use super::*;
    use crate::observe::probe::kafka::message::Decoder;

    /// The wrong row has `id` 7, and `amount` 5 at the source. Each record is a partition, a type and Canal's fields.
    fn search_records(kind: Mismatch, records: &[(i32, &str, &str)], proves_absence: bool) -> Option<KafkaVersion> {
        let source_url = "mysql://user@127.0.0.1/d".parse().unwrap();
        let plan = Plan::databases(&source_url, &"doris://user@127.0.0.1/d".parse().unwrap()).unwrap();
        let name = TableName::new("d", "t");
        let source = SourceTable {
            mapping: plan.list_mappings(&name).remove(0),
            name,
            marker_column: None,
        };
        let example = Example {
            kind,
            key: vec![Field {
                column: "id".into(),
                value: Some("7".into()),
            }],
            columns: vec![ColumnValues {
                column: "amount".into(),
                source: Some("5".into()),
                target: None,
            }],
        };
        let mut search = RowSearch::new(example, &[source]);
        for (offset, (partition, canal_type, fields)) in (0..).zip(records) {
            let json = format!(r#"{{"database":"d","table":"t","type":"{canal_type}",{fields}}}"#);
            let message = Decoder::default()
                .decode_message("t", Some(json.as_bytes()))
                .unwrap()
                .unwrap();
            let origin = RecordOrigin {
                position: KafkaPosition {
                    topic: "t".into(),
                    partition: *partition,
                    offset,
                },
                timestamp_ms: Some(offset),
            };
            search.add_message(&message, &origin);
        }
        search.into_evidence(proves_absence).map(|evidence| evidence.version)
    }

    #[test]
    fn the_last_record_of_the_key_decides() {
        let stale = (0, "INSERT", r#""data":[{"id":"7","amount":"4"}]"#);
        let current = (1, "UPDATE", r#""data":[{"id":"7","amount":"5"}]"#);
        let delete = (1, "DELETE", r#""data":[{"id":"7","amount":"5"}]"#);
        let other_key = (0, "INSERT", r#""data":[{"id":"8","amount":"5"}]"#);
        let key_change = (0, "UPDATE", r#""data":[{"id":"8","amount":"4"}],"old":[{"id":"7"}]"#);
        let truncate = (0, "TRUNCATE", r#""data":null"#);
        let encoded_value = (0, "UPDATE", r#""data":[{"id":"7","amount":"BQ=="}]"#);
        let encoded_key = (0, "INSERT", r#""data":[{"id":"Bw==","amount":"5"}]"#);
        for (kind, records, expected) in [
            (Missing, vec![other_key], Some(Absent)),
            (Missing, vec![stale, current, other_key], Some(Right)),
            (Missing, vec![current, delete], Some(Wrong)),
            (Missing, vec![encoded_key], None),
            (Different, vec![stale], Some(Wrong)),
            (Different, vec![current, stale], Some(Wrong)),
            (Different, vec![encoded_value], None),
            (Extra, vec![stale], Some(Wrong)),
            (Extra, vec![current, delete], Some(Right)),
            (Extra, vec![stale, key_change], Some(Right)),
            (Extra, vec![current, truncate], Some(Right)),
        ] {
            assert_eq!(
                search_records(kind, &records, true),
                expected,
                "{kind:?} after {records:?}"
            );
        }
    }

    #[test]
    fn a_key_with_no_record_is_unknown_once_records_are_gone() {
        assert_eq!(search_records(Missing, &[], false), None);
    }
}
