//! Changes of a primary key.

use rand::seq::IteratorRandom;

use super::model::{Key, Name, Role};
use super::{Generator, Undo};

const KEYS: [Key; 4] = [
    &[Role::Id],
    &[Role::Serial],
    &[Role::Id, Role::Serial],
    &[Role::Serial, Role::Id],
];

impl Generator {
    pub(super) fn allocate_key_name(&mut self) -> String {
        format!("key{}", self.allocate_serial())
    }

    pub(super) fn change_key_randomly(&mut self, table_name: Name) -> Option<Undo> {
        let table = &self.tables[table_name];
        let old_key = table.key;
        let is_allowed = |key: &Key| *key != old_key && (!table.is_partitioned() || key.contains(&Role::Id));
        let new_key = KEYS.into_iter().filter(is_allowed).choose(&mut self.rng)?;
        self.change_key(table_name, new_key);
        Some(Box::new(move |generator| generator.change_key(table_name, old_key)))
    }

    /// PostgreSQL only. In one transaction, drops the key, adds 1 to every id, and restores the key.
    pub(super) fn shift_ids_without_key(&mut self, table_name: Name) -> Option<()> {
        let table = &self.tables[table_name];
        if !self.is_postgres() || table.is_partitioned() {
            return None;
        }
        let id_column = table.get_column_name(Role::Id);
        let statements = [
            format!(
                "ALTER TABLE {table_name} REPLICA IDENTITY FULL, DROP CONSTRAINT {}",
                table.key_name
            ),
            format!("UPDATE {table_name} SET {id_column} = {id_column} + 1"),
            format!("ALTER TABLE {table_name} ADD {}", table.format_key_constraint()),
        ];
        self.append_sql(statements.join("; "));
        let ids = &mut self.get_table_mut(table_name).ids;
        *ids = ids.iter().map(|id| id + 1).collect();
        Some(())
    }

    /// Uses one statement, because the replicator stops on a table without a key.
    fn change_key(&mut self, table_name: Name, new_key: Key) {
        let new_key_name = self.allocate_key_name();
        let table = self.get_table_mut(table_name);
        let old_key_name = std::mem::replace(&mut table.key_name, new_key_name);
        table.key = new_key;
        let new_constraint = table.format_key_constraint();
        let old_constraint = if self.is_postgres() {
            &format!("CONSTRAINT {old_key_name}")
        } else {
            "PRIMARY KEY"
        };
        self.append_sql(format!(
            "ALTER TABLE {table_name} DROP {old_constraint}, ADD {new_constraint}"
        ));
    }
}
