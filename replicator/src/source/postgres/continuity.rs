//! Proof that a table stayed as it is between two catalog reads that show it alike.
//!
//! A change that is made and undone leaves the definition as it was, but not the OIDs and row versions recorded here.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::pgoutput::Oid;
use super::point::Xid;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Continuity {
    /// The OID, file and constraint of each index that keeps the key unique. Maintenance keeps at least one of the
    /// three, and a dropped index keeps none. `None` in a migrated state.
    pub key_objects: Option<BTreeSet<Oid>>,
    /// The same for each other unique key, by its column numbers. Empty unless a transform may key rows by one.
    pub unique_key_objects: BTreeMap<Vec<u16>, BTreeSet<Oid>>,
    /// For a relation that is published through its schema or its parent, the transaction that put it there.
    pub published_by: BTreeMap<Oid, Xid>,
    pub leaves: BTreeMap<Oid, LeafContinuity>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeafContinuity {
    pub file: Oid,
    pub toast_table: Option<Oid>,
    /// The publication lists the leaf itself, so the server rejects `SET UNLOGGED` on it.
    pub is_listed: bool,
    /// From the number of a generated column to the catalog row of the leaf's own expression.
    pub expressions: BTreeMap<u16, Oid>,
}

impl Continuity {
    /// Why the rows streamed on the way to `later` may not lead to the table's contents, if that is so.
    pub fn find_unlogged_change(&self, later: &Self) -> Option<&'static str> {
        if let (Some(old), Some(new)) = (&self.key_objects, &later.key_objects)
            && old.is_disjoint(new)
        {
            return Some("its key was dropped and created again");
        }
        let is_recreated = |(columns, old): (&Vec<u16>, &BTreeSet<Oid>)| {
            later
                .unique_key_objects
                .get(columns)
                .is_some_and(|new| old.is_disjoint(new))
        };
        if self.unique_key_objects.iter().any(is_recreated) {
            return Some("one of its unique keys was dropped and created again");
        }
        let has_new_expression = |(oid, old): (&Oid, &LeafContinuity)| {
            later
                .leaves
                .get(oid)
                .is_some_and(|new| has_changed_value(&old.expressions, &new.expressions))
        };
        self.leaves
            .iter()
            .any(has_new_expression)
            .then_some("a generated column has a new expression")
    }

    /// Why the stream may lack some writes on the way to `later`, if it may. The rows that it has are still valid.
    pub fn find_stream_gap(&self, later: &Self) -> Option<&'static str> {
        if has_changed_value(&self.published_by, &later.published_by) {
            return Some("it left the published schema or parent table for a time");
        }
        let stayed_logged = later
            .leaves
            .iter()
            .all(|(oid, leaf)| leaf.has_stayed_logged(*oid, self.leaves.get(oid)));
        (!stayed_logged).then_some("it has a new file, so it may have been unlogged for a time")
    }
}

impl LeafContinuity {
    /// `SET UNLOGGED` replaces the file and the TOAST table. `TRUNCATE`, `CLUSTER` and `VACUUM FULL` keep the latter.
    fn has_stayed_logged(&self, oid: Oid, earlier: Option<&Self>) -> bool {
        // The first file of a relation is numbered with its OID.
        let has_same_file = self.file == earlier.map_or(oid, |earlier| earlier.file);
        let earlier_toast_table = earlier.and_then(|earlier| earlier.toast_table);
        let has_same_toast_table = self.toast_table.is_some() && self.toast_table == earlier_toast_table;
        self.is_listed || has_same_file || has_same_toast_table
    }
}

fn has_changed_value<K: Ord>(old: &BTreeMap<K, u32>, new: &BTreeMap<K, u32>) -> bool {
    old.iter()
        .any(|(key, old_value)| new.get(key).is_some_and(|new_value| new_value != old_value))
}
