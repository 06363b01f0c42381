//! Creating, dropping, renaming, swapping, truncating and rewriting tables.

use std::collections::{BTreeMap, BTreeSet};

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::model::{COLUMN_NAMES, Column, ColumnType, Name, PARTITION_COUNT, Role, TABLE_NAMES, Table, format_list};
use super::{Generator, Undo};

/// The name of a table in the middle of a swap.
const INTERMEDIATE_NAME: Name = "swapping";

impl Generator {
    pub(super) fn generate_table(&mut self) -> Table {
        let id_column = Column {
            name: "id",
            column_type: ColumnType::Int,
            role: Role::Id,
            is_nullable: false,
        };
        let serial_column = Column {
            name: "uid",
            role: Role::Serial,
            ..id_column
        };
        let mut columns = vec![id_column, serial_column];
        for name in &COLUMN_NAMES[..self.rng.random_range(2..=3)] {
            columns.push(self.generate_column(name));
        }
        let mut partitions = BTreeMap::new();
        if self.rng.random_bool(0.3) {
            let partition_count = self.rng.random_range(2..=PARTITION_COUNT);
            partitions.extend((0..partition_count).map(|index| (index, String::new())));
        }
        Table {
            columns,
            key: &[Role::Id],
            key_name: String::new(),
            ids: BTreeSet::new(),
            partitions,
        }
    }

    /// Creates an empty table with the definition of `table`, and new names for its key and partitions.
    pub(super) fn create_table(&mut self, table_name: Name, mut table: Table) {
        table.ids.clear();
        table.key_name = self.allocate_key_name();
        for partition_name in table.partitions.values_mut() {
            *partition_name = self.allocate_partition_name();
        }
        let columns = format_list(table.columns.iter().map(|column| column.format_definition(self.engine)));
        let constraint = table.format_key_constraint();
        let partitioning = self.format_partitioning(table_name, &table);
        self.append_sql(format!(
            "CREATE TABLE {table_name} ({columns}, {constraint}){partitioning}"
        ));
        self.tables.insert(table_name, table);
    }

    pub(super) fn create_random_table(&mut self, _: Name) -> Option<Undo> {
        let new_name = self.choose_unused_table_name()?;
        let table = self.generate_table();
        self.create_table(new_name, table);
        self.insert_rows(new_name);
        Some(Box::new(move |generator| generator.drop_table(new_name)))
    }

    pub(super) fn clone_table(&mut self, table_name: Name) -> Option<Undo> {
        let new_name = self.choose_unused_table_name()?;
        let table = self.tables[table_name].clone();
        let ids = table.ids.clone();
        let column_names = format_list(table.columns.iter().map(|column| column.name));
        self.create_table(new_name, table);
        self.append_sql(format!(
            "INSERT INTO {new_name} ({column_names}) SELECT {column_names} FROM {table_name}"
        ));
        self.get_table_mut(new_name).ids = ids;
        Some(Box::new(move |generator| generator.drop_table(new_name)))
    }

    pub(super) fn drop_table_unless_last(&mut self, table_name: Name) -> Option<Undo> {
        if self.tables.len() == 1 {
            return None;
        }
        let table = self.tables[table_name].clone();
        self.drop_table(table_name);
        Some(Box::new(move |generator| {
            generator.create_table(table_name, table);
            generator.insert_rows(table_name);
        }))
    }

    pub(super) fn rename_table_randomly(&mut self, table_name: Name) -> Option<Undo> {
        let new_name = self.choose_unused_table_name()?;
        self.rename_tables(&[(table_name, new_name)]);
        Some(Box::new(move |generator| {
            generator.rename_tables(&[(new_name, table_name)])
        }))
    }

    pub(super) fn swap_with_random_table(&mut self, table_name: Name) -> Option<Undo> {
        let other_name = self
            .tables
            .keys()
            .copied()
            .filter(|name| *name != table_name)
            .choose(&mut self.rng)?;
        self.swap_tables(table_name, other_name);
        Some(Box::new(move |generator| generator.swap_tables(table_name, other_name)))
    }

    /// Swaps in a table with the same definition and other rows.
    pub(super) fn replace_table(&mut self, table_name: Name) -> Option<Undo> {
        let other_name = self.choose_unused_table_name()?;
        self.create_table(other_name, self.tables[table_name].clone());
        self.insert_rows(other_name);
        self.swap_tables(table_name, other_name);
        Some(Box::new(move |generator| {
            generator.swap_tables(table_name, other_name);
            generator.drop_table(other_name);
        }))
    }

    pub(super) fn truncate_table(&mut self, table_name: Name) -> Option<()> {
        self.append_sql(format!("TRUNCATE TABLE {table_name}"));
        self.get_table_mut(table_name).ids.clear();
        if self.rng.random_bool(0.7) {
            self.insert_rows(table_name);
        }
        Some(())
    }

    /// Moves the rows to new storage, and changes none of them.
    pub(super) fn rewrite_table(&mut self, table_name: Name) -> Option<()> {
        let table = &self.tables[table_name];
        let sql = if !self.is_postgres() {
            format!("ALTER TABLE {table_name} FORCE")
        } else if table.is_partitioned() {
            // CLUSTER of a partitioned table cannot run in a transaction.
            return None;
        } else {
            format!("CLUSTER {table_name} USING {}", table.key_name)
        };
        self.append_sql(sql);
        Some(())
    }

    pub(super) fn choose_unused_table_name(&mut self) -> Option<Name> {
        TABLE_NAMES
            .into_iter()
            .filter(|name| !self.tables.contains_key(name))
            .choose(&mut self.rng)
    }

    fn drop_table(&mut self, table_name: Name) {
        self.append_sql(format!("DROP TABLE {table_name}"));
        self.tables.remove(table_name);
    }

    fn swap_tables(&mut self, first: Name, second: Name) {
        self.rename_tables(&[(first, INTERMEDIATE_NAME), (second, first), (INTERMEDIATE_NAME, second)]);
    }

    /// Applies the pairs of old and new names in order, either atomically or one by one.
    fn rename_tables(&mut self, renames: &[(Name, Name)]) {
        let statements = renames
            .iter()
            .map(|(old, new)| format!("ALTER TABLE {old} RENAME TO {new}"));
        if self.rng.random_bool(0.4) {
            statements.for_each(|sql| self.append_sql(sql));
        } else if self.is_postgres() {
            self.append_sql(Vec::from_iter(statements).join("; "));
        } else {
            let clauses = format_list(renames.iter().map(|(old, new)| format!("{old} TO {new}")));
            self.append_sql(format!("RENAME TABLE {clauses}"));
        }
        for (old_name, new_name) in renames {
            let table = self.tables.remove(old_name).expect("the renamed table exists");
            self.tables.insert(new_name, table);
        }
    }
}
