//! Schema changes, and the other statements that change a table.

use cdcbench_replicator::sink::{
    Action, ColumnAttributes, DorisTable, LoadColumns, Release, Step, format_default, sql,
};

use super::types::get_source_type;
use super::{Request, SequenceBuilder, Statement, StatementKind};

impl SequenceBuilder {
    pub(super) fn add_change(&mut self) {
        match self.random.pick_in(0..20) {
            0..7 => self.add_new_column(),
            7..9 => self.add_column_drop(),
            9..11 => self.add_column_rename(),
            11..14 => self.add_type_change(),
            14..17 => self.add_replacement(),
            17 => self.add_comment_change(),
            18 if self.layout.has_shard() => self.add_shard_deletion(),
            18 => self.add_comment_change(),
            _ => self.add_sql(
                StatementKind::TruncateTable,
                format!("TRUNCATE TABLE {}", sql::table(&self.table)),
            ),
        }
        if self.layout.has_shard() && self.random.is_chosen(0.3) {
            self.add_shard_deletion();
        }
    }

    pub(super) fn add_removal(&mut self) {
        let has_dropped_tables = self
            .statements
            .iter()
            .any(|statement| statement.kind.fills_recycle_bin());
        // The cleanup finds dropped tables through their database.
        if has_dropped_tables || self.random.is_chosen(0.5) {
            self.add_step(StatementKind::DropTable, self.table.clone(), Action::DropTable);
        } else {
            let database = sql::name(&self.table.database);
            self.add_sql(
                StatementKind::DropDatabase,
                format!("DROP DATABASE IF EXISTS {database} FORCE"),
            );
        }
    }

    pub(super) fn add_load(&mut self) {
        let columns = LoadColumns::new(self.layout.columns.iter().map(|column| &column.name));
        let request = Request::Load {
            table: self.table.clone(),
            columns,
        };
        self.statements.push(Statement {
            kind: StatementKind::Load,
            request,
        });
    }

    fn add_step(&mut self, kind: StatementKind, table: DorisTable, action: Action) {
        // The text must not depend on the target, so each target also gets the forms that are meant for another release.
        let release = if self.random.is_chosen(0.2) {
            Release::V4OrLater
        } else {
            Release::V3
        };
        let comment = if self.random.is_chosen(0.3) {
            self.random.generate_comment()
        } else {
            String::new()
        };
        let attributes = ColumnAttributes {
            has_on_update: self.random.is_chosen(0.3),
            comment,
        };
        self.add_sql(kind, Step { table, action }.format_statement(release, &attributes));
    }

    fn add_new_column(&mut self) {
        let mut column = self.generate_column(false);
        match self.random.pick_in(0..20) {
            // As the replicator rewrites a source's default, and then as it stands.
            0..5 => {
                column.default =
                    format_default(&self.random.generate_value(&column.kind), get_source_type(&column.kind))
            }
            5..13 => column.default = Some(self.random.generate_default(&column.kind)),
            13..16 => column.name = self.generate_unusual_column_name(),
            16 => column.kind = self.random.generate_out_of_range_type(),
            _ => {}
        }
        column.nullable = self.random.is_chosen(0.95);
        self.layout.columns.push(column.clone());
        self.add_step(StatementKind::AddColumn, self.table.clone(), Action::AddColumn(column));
    }

    fn add_column_drop(&mut self) {
        let index = self.pick_column_index();
        let name = self.layout.columns[index].name.clone();
        // Doris keeps a key column, and so does the layout, which must not become empty.
        if !self.layout.columns[index].is_key {
            self.layout.columns.remove(index);
        }
        self.add_step(StatementKind::DropColumn, self.table.clone(), Action::DropColumn(name));
    }

    fn add_column_rename(&mut self) {
        let index = self.random.pick_in(0..self.layout.columns.len());
        let is_unusual = self.random.is_chosen(0.4);
        let to = if is_unusual {
            self.generate_unusual_column_name()
        } else {
            self.generate_column_name()
        };
        let from = std::mem::replace(&mut self.layout.columns[index].name, to.clone());
        self.add_step(
            StatementKind::RenameColumn,
            self.table.clone(),
            Action::RenameColumn { from, to },
        );
    }

    fn add_type_change(&mut self) {
        let index = self.pick_column_index();
        let column = &mut self.layout.columns[index];
        column.kind = self.random.generate_changed_type(&column.kind);
        match self.random.pick_in(0..20) {
            0 => column.nullable = !column.nullable,
            1 => column.default = Some(self.random.generate_value(&column.kind)),
            _ => {}
        }
        let action = Action::ModifyColumn(column.clone());
        self.add_step(StatementKind::ModifyColumn, self.table.clone(), action);
    }

    /// The replicator empties a table by replacing it with a copy, and rebuilds one by replacing it with a new table.
    fn add_replacement(&mut self) {
        let staging_table = self
            .table
            .sibling(&format!("cdcbench_new_{:032x}", self.random.pick_in(0..u128::MAX)));
        if self.random.is_chosen(0.75) {
            self.add_step(
                StatementKind::CreateLike,
                staging_table.clone(),
                Action::CreateLike(self.table.clone()),
            );
        } else {
            let statement = self.build_replicator_table(&staging_table, None);
            self.add_sql(StatementKind::CreateTable, statement);
        }
        if self.random.is_chosen(0.85) {
            self.add_step(
                StatementKind::ReplaceTable,
                staging_table,
                Action::Replace(self.table.clone()),
            );
        } else {
            self.add_step(StatementKind::DropTable, staging_table, Action::DropTable);
        }
    }

    fn add_comment_change(&mut self) {
        let is_signature = self.random.is_chosen(0.6);
        let comment = if is_signature {
            self.generate_signature().to_string()
        } else {
            self.random.generate_comment()
        };
        let statement = format!(
            "ALTER TABLE {} MODIFY COMMENT {}",
            sql::table(&self.table),
            sql::text(&comment)
        );
        self.add_sql(StatementKind::ModifyComment, statement);
    }

    fn add_shard_deletion(&mut self) {
        let shard = self.generate_shard_name();
        self.add_step(StatementKind::Delete, self.table.clone(), Action::DeleteShard(shard));
    }

    pub(super) fn generate_shard_name(&mut self) -> String {
        format!("shop_1.{}", self.random.generate_unusual_name())
    }

    /// It may be the name of a present column, in another letter case.
    fn generate_unusual_column_name(&mut self) -> String {
        if self.random.is_chosen(0.15) {
            return self.random.pick(&self.layout.columns).name.to_uppercase();
        }
        self.random.generate_unusual_name()
    }

    /// Mostly the last column, which has the newest default, and seldom a key column.
    fn pick_column_index(&mut self) -> usize {
        let column_count = self.layout.columns.len();
        if self.random.is_chosen(0.6) {
            column_count - 1
        } else {
            self.random.pick_in(0..column_count)
        }
    }
}
