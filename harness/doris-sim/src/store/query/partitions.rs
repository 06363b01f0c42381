//! SHOW PARTITIONS.

use super::grid::{Grid, NULL};
use crate::store::catalog::Entry;
use crate::store::table::PartitionVersions;

/// Every column is text, as in Doris, so the HTTP query API returns the numbers as JSON strings.
const COLUMN_NAMES: &str = "PartitionId PartitionName VisibleVersion VisibleVersionTime State PartitionKey Range \
    DistributionKey Buckets ReplicationNum StorageMedium CooldownTime RemoteStoragePolicy LastConsistencyCheckTime \
    DataSize IsInMemory ReplicaAllocation IsMutable SyncWithBaseTables UnsyncTables CommittedVersion RowCount";

/// The value of `RowCount` before the BEs have reported one.
const UNREPORTED_ROW_COUNT: i32 = -1;

/// The ID of a range partition is its number plus this multiple of the table's ID.
const PARTITION_ID_FACTOR: u64 = 1_000_000;

pub fn show_partitions(table_name: &str, entry: &Entry) -> Grid {
    let table = &entry.table;
    let schema = table.schema();
    let hash_columns = schema.hash_slots.iter().filter_map(|slot| schema.in_slot(*slot));
    let hash_names: Vec<_> = hash_columns.map(|column| column.name.as_str()).collect();
    let distribution_key = if hash_names.is_empty() {
        "RANDOM".to_owned()
    } else {
        hash_names.join(", ")
    };
    let replica_allocation = format!("tag.location.default: {}", schema.replicas);
    let partition_column = schema.columns.iter().find(|column| schema.is_partitioned_by(column));
    let partition_key = partition_column.map_or("", |column| column.name.as_str());

    let mut grid = Grid::new(COLUMN_NAMES);
    let mut push_partition = |id: u64, name: &str, versions: PartitionVersions, range: &str| {
        #[rustfmt::skip]
        grid.push(&[
            &id, &name, &versions.visible, &versions.visible_time, &"NORMAL", &partition_key, &range,
            &distribution_key, &entry.tablets.len(), &schema.replicas, &"HDD", &"9999-12-31 23:59:59", &"", &NULL,
            &"0.000 ", &false, &replica_allocation, &true, &true, &NULL, &versions.committed, &UNREPORTED_ROW_COUNT,
        ]);
    };
    match &schema.partitioning {
        // A `Table` has the lifetime of a partition: TRUNCATE replaces it, and renames and schema changes keep it.
        None => push_partition(table.id, table_name, table.get_versions(), ""),
        Some(partitioning) => {
            for partition in &partitioning.partitions {
                let id = table.id * PARTITION_ID_FACTOR + partition.number;
                let versions = table.get_partition_versions(partition.number);
                push_partition(id, &partition.name, versions, &partitioning.format_range(partition));
            }
        }
    }
    grid
}
