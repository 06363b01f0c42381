//! The tables that Doris would keep on disk for a day after they are dropped or replaced. They cannot be recovered.

use crate::value::time;

const MAX_TABLES_PER_NAME: usize = 3;

#[derive(Default)]
pub struct RecycleBin {
    /// Oldest first.
    pub tables: Vec<RecycledTable>,
}

pub struct RecycledTable {
    pub database_id: u64,
    pub id: u64,
    pub name: String,
    pub drop_time: String,
}

impl RecycleBin {
    pub fn add_table(&mut self, database_id: u64, id: u64, name: &str) {
        let has_same_name = |table: &RecycledTable| table.database_id == database_id && table.name == name;
        let is_full = self.tables.iter().filter(|table| has_same_name(table)).count() == MAX_TABLES_PER_NAME;
        if is_full && let Some(oldest) = self.tables.iter().position(has_same_name) {
            self.tables.remove(oldest);
        }
        self.tables.push(RecycledTable {
            database_id,
            id,
            name: name.to_owned(),
            drop_time: time::now(),
        });
    }
}
