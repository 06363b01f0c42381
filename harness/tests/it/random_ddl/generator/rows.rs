//! INSERT, UPDATE and DELETE.

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::Generator;
use super::model::{Column, ColumnType, Name, Role, format_list};

impl Generator {
    pub(super) fn append_dml(&mut self) {
        let table_name = self.choose_table();
        self.write_to_table(table_name);
    }

    pub(super) fn write_to_every_table(&mut self) {
        let table_names: Vec<_> = self.tables.keys().copied().collect();
        for table_name in table_names {
            self.write_to_table(table_name);
        }
    }

    fn write_to_table(&mut self, table_name: Name) {
        let statement = match self.rng.random_range(0..10) {
            0..3 => None,
            3..7 => self.update_values(table_name),
            7 => self.update_id(table_name),
            _ => self.delete_rows(table_name),
        };
        if statement.is_none() {
            self.insert_rows(table_name);
        }
    }

    /// Appends no step if every id is in use.
    pub(super) fn insert_rows(&mut self, table_name: Name) {
        let row_count = self.rng.random_range(2..=4);
        let ids = self.tables[table_name]
            .list_unused_ids()
            .sample(&mut self.rng, row_count);
        self.insert_ids(table_name, table_name, &ids);
    }

    /// Inserts into `target`, which is the table `table_name` or a future partition of it.
    pub(super) fn insert_ids(&mut self, table_name: Name, target: &str, ids: &[u32]) {
        if ids.is_empty() {
            return;
        }
        let mut columns = self.tables[table_name].columns.clone();
        // An omitted column takes its default.
        columns.retain(|column| !column.is_nullable || self.rng.random_bool(0.85));
        let mut rows = Vec::new();
        for id in ids {
            let values = columns.iter().map(|column| match column.role {
                Role::Id => id.to_string(),
                Role::Serial | Role::Value => self.generate_value(column),
            });
            rows.push(format!("({})", format_list(values)));
        }
        let column_names = format_list(columns.iter().map(|column| column.name));
        self.append_sql(format!(
            "INSERT INTO {target} ({column_names}) VALUES {}",
            format_list(rows)
        ));
        self.get_table_mut(table_name).ids.extend(ids);
    }

    fn update_values(&mut self, table_name: Name) -> Option<()> {
        let column = self.choose_value_column(table_name)?;
        let ids = self.choose_ids(table_name, 4)?;
        let value = self.generate_value(&column);
        let condition = self.format_id_condition(table_name, &ids);
        self.append_sql(format!(
            "UPDATE {table_name} SET {} = {value} WHERE {condition}",
            column.name
        ));
        Some(())
    }

    fn update_id(&mut self, table_name: Name) -> Option<()> {
        let table = &self.tables[table_name];
        let old_id = *table.ids.iter().choose(&mut self.rng)?;
        let new_id = table.list_unused_ids().choose(&mut self.rng)?;
        let id_column = table.get_column_name(Role::Id);
        self.append_sql(format!(
            "UPDATE {table_name} SET {id_column} = {new_id} WHERE {id_column} = {old_id}"
        ));
        let ids = &mut self.get_table_mut(table_name).ids;
        ids.remove(&old_id);
        ids.insert(new_id);
        Some(())
    }

    fn delete_rows(&mut self, table_name: Name) -> Option<()> {
        let ids = self.choose_ids(table_name, 2)?;
        let condition = self.format_id_condition(table_name, &ids);
        self.append_sql(format!("DELETE FROM {table_name} WHERE {condition}"));
        self.get_table_mut(table_name).ids.retain(|id| !ids.contains(id));
        Some(())
    }

    pub(super) fn generate_value(&mut self, column: &Column) -> String {
        if column.is_nullable && self.rng.random_bool(0.1) {
            return "NULL".into();
        }
        let serial = self.allocate_serial();
        let can_be_toasted = self.is_postgres() && column.column_type == ColumnType::Text;
        if can_be_toasted && self.rng.random_bool(0.2) {
            // PostgreSQL stores this value out of line, and omits it from the log of an UPDATE that keeps it.
            return format!("(SELECT string_agg(md5('{serial}.' || n), '') FROM generate_series(1, 150) n)");
        }
        column.column_type.format_literal(serial)
    }

    /// Returns `None` if the table is empty.
    fn choose_ids(&mut self, table_name: Name, max_count: usize) -> Option<Vec<u32>> {
        let count = self.rng.random_range(1..=max_count);
        let ids = self.tables[table_name].ids.iter().copied().sample(&mut self.rng, count);
        (!ids.is_empty()).then_some(ids)
    }

    fn format_id_condition(&self, table_name: Name, ids: &[u32]) -> String {
        format!(
            "{} IN ({})",
            self.tables[table_name].get_column_name(Role::Id),
            format_list(ids)
        )
    }
}
