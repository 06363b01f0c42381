//! Applies a table's `alternate_keys` to its unique indexes.

use std::collections::BTreeSet;

use crate::scenario::{self, KeySequence};
use crate::workload::schema::UniqueIndex;

/// Returns `indexes` and the alternate keys that have no index, in the order in which they must be encoded.
///
/// A column that two keys share takes its values from the first. So the key with the smaller step, which overlaps
/// between more tables, comes first, and the other stays disjoint through its remaining columns.
pub fn merge_with_indexes(spec: &scenario::Table, mut indexes: Vec<UniqueIndex>) -> Vec<UniqueIndex> {
    for key in &spec.alternate_keys {
        if !indexes.iter().any(|index| has_columns(index, &key.columns)) {
            indexes.push(UniqueIndex {
                is_primary: false,
                columns: key.columns.clone(),
            });
        }
    }
    let get_step = |index: &UniqueIndex| {
        find_sequence(spec, index)
            .or(spec.key_sequence)
            .unwrap_or_default()
            .step
    };
    let mut sorted_indexes = indexes.clone();
    sorted_indexes.sort_by_cached_key(|index| {
        // A subset must still precede its supersets.
        let supersets = indexes
            .iter()
            .filter(|other| index.columns.iter().all(|name| other.columns.contains(name)));
        (supersets.map(get_step).min(), index.columns.len())
    });
    sorted_indexes
}

/// `None` if `index` is not an alternate key.
pub fn find_sequence(spec: &scenario::Table, index: &UniqueIndex) -> Option<KeySequence> {
    spec.alternate_keys
        .iter()
        .find(|key| has_columns(index, &key.columns))
        .map(|key| key.sequence)
}

pub fn list_columns(spec: &scenario::Table) -> impl Iterator<Item = &String> {
    spec.alternate_keys.iter().flat_map(|key| &key.columns)
}

fn has_columns(index: &UniqueIndex, columns: &[String]) -> bool {
    BTreeSet::from_iter(&index.columns) == BTreeSet::from_iter(columns)
}
