//! List partitions by id: adding, dropping, truncating, attaching, detaching and exchanging them.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::Generator;
use super::model::{Name, PARTITION_COUNT, Role, Table, format_list, get_partition_ids};

/// Ends the name of a partition that was a table of its own first.
const ATTACHED_SUFFIX: &str = "_attached";

struct Partition {
    index: u32,
    name: String,
}

impl Generator {
    pub(super) fn allocate_partition_name(&mut self) -> String {
        format!("p{}", self.allocate_serial())
    }

    /// The SQL that follows the column list of CREATE TABLE.
    pub(super) fn format_partitioning(&self, table_name: Name, table: &Table) -> String {
        if !table.is_partitioned() {
            return String::new();
        }
        let method = format!(" PARTITION BY LIST ({})", table.get_column_name(Role::Id));
        let definitions = table
            .partitions
            .iter()
            .map(|(index, name)| self.format_partition(table_name, *index, name));
        if self.is_postgres() {
            format!("{method}; {}", Vec::from_iter(definitions).join("; "))
        } else {
            format!("{method} ({})", format_list(definitions))
        }
    }

    /// A statement on PostgreSQL, and a clause on MariaDB and MySQL.
    fn format_partition(&self, table_name: Name, index: u32, name: &str) -> String {
        let bound = format_bound(index);
        if self.is_postgres() {
            format!("CREATE TABLE {name} PARTITION OF {table_name} FOR {bound}")
        } else {
            format!("PARTITION {name} {bound}")
        }
    }

    pub(super) fn add_partition(&mut self, table_name: Name) -> Option<()> {
        let table = &self.tables[table_name];
        if !table.is_partitioned() {
            return None;
        }
        let index = (0..PARTITION_COUNT).find(|index| !table.partitions.contains_key(index))?;
        let mut name = self.allocate_partition_name();
        let ids = get_partition_ids(index).sample(&mut self.rng, 2);
        let definition = self.format_partition(table_name, index, &name);
        if !self.is_postgres() {
            self.append_sql(format!("ALTER TABLE {table_name} ADD PARTITION ({definition})"));
            self.insert_ids(table_name, table_name, &ids);
        } else if self.rng.random_bool(0.5) {
            self.append_sql(definition);
            self.insert_ids(table_name, table_name, &ids);
        } else {
            name += ATTACHED_SUFFIX;
            self.append_sql(format!("CREATE TABLE {name} (LIKE {table_name} INCLUDING ALL)"));
            self.insert_ids(table_name, &name, &ids);
            self.append_sql(format!(
                "ALTER TABLE {table_name} ATTACH PARTITION {name} FOR {}",
                format_bound(index)
            ));
        }
        self.get_table_mut(table_name).partitions.insert(index, name);
        Some(())
    }

    pub(super) fn drop_partition(&mut self, table_name: Name) -> Option<()> {
        let Partition { index, name } = self.choose_partition(table_name)?;
        if self.is_postgres() {
            self.append_sql(format!("DROP TABLE {name}"));
        } else {
            self.append_sql(format!("ALTER TABLE {table_name} DROP PARTITION {name}"));
        }
        self.remove_partition_ids(table_name, index);
        self.get_table_mut(table_name).partitions.remove(&index);
        Some(())
    }

    pub(super) fn truncate_partition(&mut self, table_name: Name) -> Option<()> {
        let Partition { index, name } = self.choose_partition(table_name)?;
        if self.is_postgres() {
            self.append_sql(format!("TRUNCATE TABLE {name}"));
        } else {
            self.append_sql(format!("ALTER TABLE {table_name} TRUNCATE PARTITION {name}"));
        }
        self.remove_partition_ids(table_name, index);
        Some(())
    }

    /// Detaches a partition on PostgreSQL, and exchanges one with an empty table on MariaDB and MySQL.
    pub(super) fn move_partition_to_table(&mut self, table_name: Name) -> Option<()> {
        let Partition { index, name } = self.choose_partition(table_name)?;
        let new_name = self.choose_unused_table_name()?;
        if self.is_postgres() {
            self.append_sql(format!("ALTER TABLE {table_name} DETACH PARTITION {name}"));
            self.append_sql(format!("ALTER TABLE {name} RENAME TO {new_name}"));
            self.get_table_mut(table_name).partitions.remove(&index);
        } else {
            // MySQL refuses to exchange a partition that has instantly added or dropped columns.
            self.append_sql(format!("ALTER TABLE {table_name} FORCE"));
            self.append_sql(format!("CREATE TABLE {new_name} LIKE {table_name}"));
            self.append_sql(format!("ALTER TABLE {new_name} REMOVE PARTITIONING"));
            self.append_sql(format!(
                "ALTER TABLE {table_name} EXCHANGE PARTITION {name} WITH TABLE {new_name}"
            ));
        }
        let ids = self.remove_partition_ids(table_name, index);
        let key_name = format!("{name}_pkey");
        let new_table = Table {
            ids,
            key_name,
            partitions: BTreeMap::new(),
            ..self.tables[table_name].clone()
        };
        self.tables.insert(new_name, new_table);
        Some(())
    }

    /// PostgreSQL only. In one transaction, updates a partition while its changes are not written to the WAL.
    pub(super) fn update_unlogged_partition(&mut self, table_name: Name) -> Option<()> {
        if !self.is_postgres() {
            return None;
        }
        // PostgreSQL rejects the statement while the replicator still publishes a former table under its own name.
        let Partition { name, .. } = self
            .choose_partition(table_name)
            .filter(|partition| !partition.name.ends_with(ATTACHED_SUFFIX))?;
        let column = self.choose_value_column(table_name)?;
        let value = self.generate_value(&column);
        let statements = [
            format!("ALTER TABLE {name} SET UNLOGGED"),
            format!("UPDATE {table_name} SET {} = {value}", column.name),
            format!("ALTER TABLE {name} SET LOGGED"),
        ];
        self.append_sql(statements.join("; "));
        Some(())
    }

    /// Returns `None` for a table with fewer than two partitions, so that the last one is never removed.
    fn choose_partition(&mut self, table_name: Name) -> Option<Partition> {
        let partitions = &self.tables[table_name].partitions;
        if partitions.len() < 2 {
            return None;
        }
        let (index, name) = partitions.iter().choose(&mut self.rng)?;
        Some(Partition {
            index: *index,
            name: name.clone(),
        })
    }

    fn remove_partition_ids(&mut self, table_name: Name, index: u32) -> BTreeSet<u32> {
        self.get_table_mut(table_name)
            .ids
            .extract_if(get_partition_ids(index), |_| true)
            .collect()
    }
}

fn format_bound(partition_index: u32) -> String {
    format!("VALUES IN ({})", format_list(get_partition_ids(partition_index)))
}
