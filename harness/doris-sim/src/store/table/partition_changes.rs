//! How statements and loads change the partitions of a table. All partitions share the table's key space.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{PartitionVersions, Partitioning, Table};
use crate::error::{Outcome, doris_error, require};
use crate::lock;
use crate::sql::PartitionChange;
use crate::store::schema::Schema;
use crate::value::row::{Batch, Splitter};

impl Table {
    /// Waits for the load that is being published.
    pub fn change_partitions(&self, table_name: &str, change: PartitionChange) -> Outcome<()> {
        let _writer = lock(&self.writer);
        let view = self.get_applied_view();
        let mut partitioning = view
            .schema
            .partitioning
            .clone()
            .ok_or_else(|| doris_error!("Alter table [{table_name}] failed. Not a partitioned table"))?;
        let mut truncated_partitions = Vec::new();
        match change {
            PartitionChange::Add(spec) => {
                partitioning.add_partition(spec)?;
                self.set_partitioning(partitioning);
                return Ok(());
            }
            PartitionChange::Drop { name, if_exists } => {
                let exists = partitioning.find_by_name(&name).is_some();
                require!(exists || if_exists, "Error in list of partitions to {name}");
                partitioning.partitions.retain(|partition| partition.name != name);
            }
            PartitionChange::Truncate(names) => {
                for name in &names {
                    let exists = partitioning.find_by_name(name).is_some();
                    require!(exists, "Partition {name} does not exist");
                }
                let partitions = &mut partitioning.partitions;
                truncated_partitions.extend(partitions.extract_if(.., |partition| names.contains(&partition.name)));
            }
        }

        lock(&self.current).before_load = Some(view.snapshot.clone());
        let mut splitter = Splitter::default();
        let removal = view.scan_all(&mut |key, row| {
            let value = splitter.split(row).get(partitioning.slot, &None);
            if partitioning.find_by_value(value).is_none() {
                self.storage.rows.remove(key)?;
            }
            Ok(())
        });
        for partition in truncated_partitions {
            partitioning.insert_partition(partition);
        }
        self.set_partitioning(partitioning);
        lock(&self.current).before_load = None;
        removal
    }

    pub fn get_partition_versions(&self, number: u64) -> PartitionVersions {
        let mut versions = lock(&self.partition_versions);
        versions.entry(number).or_insert_with(PartitionVersions::new).clone()
    }

    /// Creates the automatic partitions that `batch` needs, and adds a version to each partition that it writes.
    ///
    /// As in Doris, the rows of a partition that was dropped or truncated since the load was planned with
    /// `planned_schema` are lost. Returns the other rows. The caller holds the writer's lock.
    pub(super) fn route_rows(&self, planned_schema: &Schema, batch: Batch) -> Outcome<Batch> {
        let schema = self.schema();
        let (Some(planned), Some(mut current)) = (&planned_schema.partitioning, schema.partitioning.clone()) else {
            return Ok(batch);
        };
        let mut routed = Batch::default();
        let mut written_numbers = BTreeSet::new();
        let mut splitter = Splitter::default();
        for row in batch.rows() {
            let value = splitter.split(row).get(current.slot, &None);
            let planned_number = planned.find_by_value(value).map(|partition| partition.number);
            let needs_partition = planned_number.is_none() && current.find_by_value(value).is_none();
            if needs_partition && let Some(partition) = current.build_automatic_partition(value)? {
                current.insert_partition(partition);
            }
            if let Some(partition) = current.find_by_value(value)
                && planned_number.is_none_or(|number| number == partition.number)
            {
                written_numbers.insert(partition.number);
                routed.push(row);
            }
        }
        self.set_partitioning(current);
        let mut all_versions = lock(&self.partition_versions);
        for number in written_numbers {
            let versions = all_versions.entry(number).or_insert_with(PartitionVersions::new);
            versions.record_commit();
            versions.record_publication();
        }
        Ok(routed)
    }

    fn set_partitioning(&self, partitioning: Partitioning) {
        Arc::make_mut(&mut lock(&self.current).schema).partitioning = Some(partitioning);
    }
}
