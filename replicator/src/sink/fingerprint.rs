//! What a Doris table looked like, so that a later look can tell whether anything else has changed it.

use std::collections::BTreeMap;

use super::TableDescription;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Fingerprint {
    /// The visible version of each partition, by partition id. Each load adds one version.
    pub partition_versions: BTreeMap<u64, u64>,
    /// In lower case, in the table's order.
    pub column_names: Vec<String>,
    /// From the table's signature, if it has one.
    pub revision: Option<u64>,
}

/// Who is expected to write to a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Writers {
    /// Only this pipeline, which has sent this many loads since the fingerprint was taken.
    ThisPipeline { load_attempt_count: u64 },
    /// Other pipelines too, which add rows and columns.
    Several,
}

impl Fingerprint {
    pub fn of(description: &TableDescription) -> Self {
        Self {
            partition_versions: description.partition_versions.clone(),
            column_names: description
                .layout
                .columns
                .iter()
                .map(|column| column.name.to_lowercase())
                .collect(),
            revision: description
                .signature
                .as_ref()
                .and_then(|signature| Some(signature.details?.revision)),
        }
    }

    /// How `current` differs from this in a way that `writers` do not explain. Added columns and partitions, and
    /// partitions that expire, leave the replicated rows as they were.
    pub fn find_foreign_change(&self, current: &Self, writers: Writers) -> Option<&'static str> {
        let pair_versions = |(id, saved): (&u64, &u64)| Some((*saved, *current.partition_versions.get(id)?));
        let versions: Vec<_> = self.partition_versions.iter().filter_map(pair_versions).collect();
        if versions.is_empty() && !self.partition_versions.is_empty() {
            return Some("it was replaced or emptied");
        }
        let Writers::ThisPipeline { load_attempt_count } = writers else {
            return None;
        };
        let is_explained = |(saved, now): &(u64, u64)| (*saved..=saved + load_attempt_count).contains(now);
        let mut remaining_columns = current.column_names.iter();
        let has_every_column = self
            .column_names
            .iter()
            .all(|name| remaining_columns.any(|other| other == name));
        if self.revision != current.revision || !has_every_column {
            Some("its definition is not the one that the saved state knows")
        } else if !versions.iter().all(is_explained) {
            Some("it has had writes that the saved state does not know")
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_LOADS: Writers = Writers::ThisPipeline { load_attempt_count: 2 };

    fn build_fingerprint(partitions: &[(u64, u64)], columns: &str) -> Fingerprint {
        let column_names = columns.split(' ').map(String::from).collect();
        Fingerprint {
            partition_versions: partitions.iter().copied().collect(),
            column_names,
            revision: None,
        }
    }

    #[test]
    fn own_loads_added_columns_and_expired_partitions_are_no_change() {
        let saved = build_fingerprint(&[(1, 5), (2, 5)], "id a");
        let current = build_fingerprint(&[(2, 7), (3, 9)], "id note a");

        assert_eq!(saved.find_foreign_change(&current, TWO_LOADS), None);
    }

    #[test]
    fn another_writer_a_restore_and_swapped_columns_are_changes() {
        let saved = build_fingerprint(&[(1, 5)], "id a b");
        for (version, columns) in [(8, "id a b"), (4, "id a b"), (5, "id b a"), (5, "id a")] {
            let current = build_fingerprint(&[(1, version)], columns);
            assert!(saved.find_foreign_change(&current, TWO_LOADS).is_some(), "{current:?}");
            assert_eq!(saved.find_foreign_change(&current, Writers::Several), None);
        }
    }

    #[test]
    fn a_replaced_table_is_a_change_whoever_writes_to_it() {
        let current = build_fingerprint(&[(2, 5)], "id");

        assert!(
            build_fingerprint(&[(1, 5)], "id")
                .find_foreign_change(&current, Writers::Several)
                .is_some()
        );
    }
}
