//! Judges the values of a target row by what the workload wrote to the tables that feed it.

use std::sync::Arc;

use cdcbench_checker::TargetMapping;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::observe::anomaly::Seen;
use crate::observe::commit_audit::{KeyPosition, RowOracle};
use crate::workload::{Table, WorkloadState};

/// A generated table, and how it reaches one target table.
#[derive(Clone)]
pub struct Feed {
    pub table: Arc<Table>,
    pub landing: TargetMapping,
}

impl Feed {
    /// Whether a row may leave the target under one value of `target_key`, and come back under the same.
    pub fn lets_keys_return(&self, target_key: &[String]) -> bool {
        let key_map = ColumnMap::new(self, target_key);
        self.landing.filtered || key_map.indexes.iter().any(|(name, _)| self.table.is_updated(name))
    }
}

/// Where the columns of a generated table are among the values of a target row.
pub struct ColumnMap {
    table: Arc<Table>,
    /// The name of each source column that reaches the target unchanged, and its index.
    indexes: Vec<(String, usize)>,
    marker_index: Option<usize>,
    /// The indexes of the columns that identify a generated row.
    key_indexes: Vec<usize>,
}

impl ColumnMap {
    pub fn new(Feed { table, landing }: &Feed, target_columns: &[impl AsRef<str>]) -> Self {
        let find_index = |source_column: &str| {
            let name = landing.column(source_column)?;
            target_columns
                .iter()
                .position(|column| column.as_ref().eq_ignore_ascii_case(&name))
        };
        let indexes = table
            .column_names()
            .filter_map(|name| Some((name.to_owned(), find_index(name)?)))
            .collect();
        Self {
            table: table.clone(),
            indexes,
            marker_index: table.marker_column().and_then(find_index),
            key_indexes: table.list_key_columns().into_iter().filter_map(find_index).collect(),
        }
    }

    fn find_index(&self, source_column: &str) -> Option<usize> {
        self.indexes
            .iter()
            .find(|(name, _)| name == source_column)
            .map(|(_, index)| *index)
    }

    /// Whether the target shows the key number and the version, from which every other value follows.
    pub fn identifies_rows(&self) -> bool {
        let key_columns = self.table.list_key_columns();
        let has_key = !key_columns.is_empty() && key_columns.iter().all(|name| self.find_index(name).is_some());
        has_key && self.marker_index.is_some()
    }

    fn read_key(&self, values: &[Option<String>]) -> Option<u64> {
        self.table
            .read_key(|name| values.get(self.find_index(name)?)?.as_deref())
    }

    fn find_key_position(&self, key_values: &[Option<String>]) -> Option<KeyPosition> {
        let index = self.table.find_key_index(self.read_key(key_values)?)?;
        let mut sequence_id = xxh3_64(self.table.quoted.as_bytes());
        for (column_index, value) in key_values.iter().enumerate() {
            if !self.key_indexes.contains(&column_index) {
                sequence_id = xxh3_64_with_seed(value.as_deref().unwrap_or("NULL").as_bytes(), sequence_id);
            }
        }
        Some(KeyPosition { sequence_id, index })
    }

    pub fn read_version(&self, values: &[Option<String>]) -> Option<u64> {
        Table::read_number(values[self.marker_index?].as_deref()?)
    }

    /// For each mapped column, its index and whether the workload wrote that value. `None` if that cannot be judged.
    pub fn judge_values(&self, values: &[Option<String>], version: u64) -> impl Iterator<Item = (usize, Option<bool>)> {
        let key = self.read_key(values);
        self.indexes.iter().map(move |(name, index)| match key {
            Some(key) => (*index, self.table.wrote(name, key, version, values[*index].as_deref())),
            None => (*index, Some(false)),
        })
    }

    fn list_wrong_columns(&self, values: &[Option<String>], version: u64) -> impl Iterator<Item = usize> {
        self.judge_values(values, version)
            .filter(|(_, is_right)| *is_right == Some(false))
            .map(|(index, _)| index)
    }
}

/// With no column maps it knows no versions, so that only the presence of rows is judged.
pub struct WorkloadOracle {
    workload_state: Arc<WorkloadState>,
    /// One for each feed. All have the marker in the same column.
    column_maps: Vec<ColumnMap>,
    pub judges_values: bool,
}

impl WorkloadOracle {
    pub fn new(workload_state: Arc<WorkloadState>, feeds: &[Feed], target_columns: &[String]) -> Self {
        let mut column_maps: Vec<_> = feeds.iter().map(|feed| ColumnMap::new(feed, target_columns)).collect();
        let marker_index = column_maps.first().and_then(|map| map.marker_index);
        if marker_index.is_none() || column_maps.iter().any(|map| map.marker_index != marker_index) {
            column_maps.clear();
        }
        let judges_values = !column_maps.is_empty() && column_maps.iter().all(ColumnMap::identifies_rows);
        Self {
            workload_state,
            column_maps,
            judges_values,
        }
    }

    pub fn judges_versions(&self) -> bool {
        !self.column_maps.is_empty()
    }
}

impl RowOracle for WorkloadOracle {
    fn read_version(&self, values: &[Option<String>]) -> Seen {
        match self.column_maps.first() {
            Some(map) => map.read_version(values).map_or(Seen::Unmarked, Seen::Version),
            None => Seen::Version(0),
        }
    }

    fn is_committed(&self, version: u64) -> bool {
        self.workload_state.is_committed(version)
    }

    fn find_key_position(&self, key_values: &[Option<String>]) -> Option<KeyPosition> {
        self.column_maps
            .iter()
            .find_map(|map| map.find_key_position(key_values))
    }

    /// Shards may have equal keys, so the row is compared with the feed that it is closest to.
    fn find_wrong_columns(&self, values: &[Option<String>], version: u64) -> Vec<usize> {
        let is_right = |map: &ColumnMap| map.list_wrong_columns(values, version).next().is_none();
        if !self.judges_values || self.column_maps.iter().any(is_right) {
            return Vec::new();
        }
        let candidates = self
            .column_maps
            .iter()
            .map(|map| Vec::from_iter(map.list_wrong_columns(values, version)));
        candidates.min_by_key(Vec::len).unwrap_or_default()
    }
}
