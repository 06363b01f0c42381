//! Adding, dropping, renaming, swapping and retyping columns.

use rand::RngExt;
use rand::seq::IteratorRandom;

use super::model::{Column, ColumnType, Name, Role, format_list};
use super::{Generator, Undo};

/// The name of a column in the middle of a swap.
const INTERMEDIATE_NAME: Name = "swapping";

impl Generator {
    pub(super) fn generate_column(&mut self, name: Name) -> Column {
        let family = self.choose_from(&[ColumnType::NUMBERS, ColumnType::STRINGS, ColumnType::TIMES]);
        let column_type = self.choose_from(family);
        Column {
            name,
            column_type,
            role: Role::Value,
            is_nullable: self.rng.random_bool(0.8),
        }
    }

    pub(super) fn add_random_column(&mut self, table_name: Name) -> Option<Undo> {
        let column_name = self.tables[table_name]
            .list_unused_column_names()
            .choose(&mut self.rng)?;
        let column = self.generate_column(column_name);
        self.add_column(table_name, column);
        Some(Box::new(move |generator| {
            generator.drop_column(table_name, column_name)
        }))
    }

    pub(super) fn drop_random_column(&mut self, table_name: Name) -> Option<Undo> {
        let column = self.choose_value_column(table_name)?;
        self.drop_column(table_name, column.name);
        Some(Box::new(move |generator| generator.add_column(table_name, column)))
    }

    /// Drops a column and adds one with the same name and type, in one statement.
    pub(super) fn recreate_random_column(&mut self, table_name: Name) -> Option<()> {
        let column = self.choose_value_column(table_name)?;
        let definition = self.generate_added_definition(&column);
        self.append_sql(format!(
            "ALTER TABLE {table_name} DROP COLUMN {}, ADD COLUMN {definition}",
            column.name
        ));
        Some(())
    }

    pub(super) fn rename_random_column(&mut self, table_name: Name) -> Option<Undo> {
        let old_name = self.choose_alterable_column(table_name).name;
        let new_name = self.tables[table_name]
            .list_unused_column_names()
            .choose(&mut self.rng)?;
        self.rename_column(table_name, old_name, new_name);
        Some(Box::new(move |generator| {
            generator.rename_column(table_name, new_name, old_name)
        }))
    }

    pub(super) fn swap_random_columns(&mut self, table_name: Name) -> Option<Undo> {
        let first = self.choose_alterable_column(table_name).name;
        let second = self.choose_value_column(table_name)?.name;
        if first == second {
            return None;
        }
        self.swap_columns(table_name, first, second);
        Some(Box::new(move |generator| {
            generator.swap_columns(table_name, first, second)
        }))
    }

    /// Widens or narrows a column within its type family.
    pub(super) fn retype_random_column(&mut self, table_name: Name) -> Option<Undo> {
        let column = self.choose_alterable_column(table_name);
        let old_type = column.column_type;
        let family = if column.role == Role::Value {
            old_type.get_family()
        } else {
            ColumnType::KEYS
        };
        let new_type = family
            .iter()
            .copied()
            .filter(|candidate| *candidate != old_type)
            .choose(&mut self.rng)?;
        self.retype_column(table_name, column.name, new_type);
        Some(Box::new(move |generator| {
            generator.retype_column(table_name, column.name, old_type)
        }))
    }

    /// Converts a number or a time to a string, or on PostgreSQL a string to its length.
    pub(super) fn convert_random_column(&mut self, table_name: Name) -> Option<()> {
        let column = self.choose_value_column(table_name)?;
        let is_string = ColumnType::STRINGS.contains(&column.column_type);
        if is_string && !self.is_postgres() {
            return None;
        }
        let new_type = self.choose_from(if is_string {
            ColumnType::NUMBERS
        } else {
            ColumnType::STRINGS
        });
        self.retype_column(table_name, column.name, new_type);
        Some(())
    }

    pub(super) fn choose_value_column(&mut self, table_name: Name) -> Option<Column> {
        self.tables[table_name].list_value_columns().choose(&mut self.rng)
    }

    /// The sources refuse to rename or retype a partition key.
    fn choose_alterable_column(&mut self, table_name: Name) -> Column {
        let table = &self.tables[table_name];
        let candidates = table.columns.iter().filter(|column| !table.is_partition_key(column));
        *candidates
            .choose(&mut self.rng)
            .expect("the serial column is never a partition key")
    }

    fn add_column(&mut self, table_name: Name, column: Column) {
        let definition = self.generate_added_definition(&column);
        self.append_sql(format!("ALTER TABLE {table_name} ADD COLUMN {definition}"));
        self.get_table_mut(table_name).columns.push(column);
    }

    /// The definition of `column` with a random default and position.
    fn generate_added_definition(&mut self, column: &Column) -> String {
        let mut definition = column.format_definition(self.engine);
        if !column.is_nullable || self.rng.random_bool(0.6) {
            let default = self.generate_default(column.column_type);
            definition.push_str(&format!(" DEFAULT {default}"));
        }
        if !self.is_postgres() && self.rng.random_bool(0.25) {
            definition.push_str(" FIRST");
        }
        definition
    }

    fn generate_default(&mut self, column_type: ColumnType) -> String {
        let serial = self.allocate_serial();
        let literal = column_type.format_literal(serial);
        let is_computed = self.rng.random_bool(0.3);
        match column_type {
            ColumnType::DateTime { precision } if is_computed => format!("CURRENT_TIMESTAMP({precision})"),
            ColumnType::Int if is_computed && self.is_postgres() => "random() * 1000".into(),
            // MySQL takes the default of a TEXT column only as an expression.
            ColumnType::Text => format!("({literal})"),
            _ => literal,
        }
    }

    fn drop_column(&mut self, table_name: Name, column_name: Name) {
        self.append_sql(format!("ALTER TABLE {table_name} DROP COLUMN {column_name}"));
        self.get_table_mut(table_name)
            .columns
            .retain(|column| column.name != column_name);
    }

    fn rename_column(&mut self, table_name: Name, old_name: Name, new_name: Name) {
        self.append_sql(format!(
            "ALTER TABLE {table_name} RENAME COLUMN {old_name} TO {new_name}"
        ));
        self.get_table_mut(table_name).get_column_mut(old_name).name = new_name;
    }

    /// Exchanges two names, either atomically or in three statements.
    fn swap_columns(&mut self, table_name: Name, first: Name, second: Name) {
        let renames = [(first, INTERMEDIATE_NAME), (second, first), (INTERMEDIATE_NAME, second)];
        let statements = renames.map(|(old, new)| format!("ALTER TABLE {table_name} RENAME COLUMN {old} TO {new}"));
        if self.rng.random_bool(0.4) {
            statements.into_iter().for_each(|sql| self.append_sql(sql));
        } else if self.is_postgres() {
            self.append_sql(statements.join("; "));
        } else {
            let clauses = [(first, second), (second, first)].map(|(old, new)| format!("RENAME COLUMN {old} TO {new}"));
            self.append_sql(format!("ALTER TABLE {table_name} {}", format_list(clauses)));
        }
        for (old_name, new_name) in renames {
            self.get_table_mut(table_name).get_column_mut(old_name).name = new_name;
        }
    }

    fn retype_column(&mut self, table_name: Name, column_name: Name, new_type: ColumnType) {
        let engine = self.engine;
        let column = self.get_table_mut(table_name).get_column_mut(column_name);
        let old_type = std::mem::replace(&mut column.column_type, new_type);
        let definition = column.format_definition(engine);
        let clauses = if self.is_postgres() {
            let type_name = new_type.format_sql(engine);
            let conversion = format_using_clause(column_name, old_type, new_type);
            format!("ALTER {column_name} DROP DEFAULT, ALTER {column_name} TYPE {type_name}{conversion}")
        } else {
            format!("MODIFY {definition}")
        };
        self.append_sql(format!("ALTER TABLE {table_name} {clauses}"));
    }
}

/// The USING clause for a conversion that PostgreSQL's assignment cast could reject, or else an empty string.
fn format_using_clause(column_name: Name, old_type: ColumnType, new_type: ColumnType) -> String {
    match (old_type, new_type) {
        (ColumnType::Text | ColumnType::Varchar { .. }, _) if ColumnType::NUMBERS.contains(&new_type) => {
            format!(" USING length({column_name})")
        }
        (ColumnType::Text, ColumnType::Varchar { .. }) => format!(" USING left({column_name}, 20)"),
        _ => String::new(),
    }
}
