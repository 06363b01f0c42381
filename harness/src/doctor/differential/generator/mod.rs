//! Generates what the replicator and the harness can send to Doris, and the near misses that they avoid.
//!
//! A sequence creates one table, and then changes and queries it. Its text depends only on the seed and its index: it
//! assumes that every change is accepted.

mod changes;
mod names;
mod queries;
mod random;
mod tables;
mod types;
mod values;

use cdcbench_replicator::sink::{DorisTable, Layout, plan};

use super::statement::{DATABASE_PREFIX, Request, Sequence, Statement, StatementKind};
use random::Random;

pub fn generate_sequence(seed: u64, index: u64) -> Sequence {
    let mut random = Random::new(seed, index);
    let mut database = format!("{DATABASE_PREFIX}{index}");
    if random.is_chosen(0.08) {
        database = random.generate_unusual_database_name(&format!("{database}_"));
    }
    let table_name = if random.is_chosen(0.15) {
        random.generate_unusual_name()
    } else {
        random.generate_plain_name(0)
    };
    let table = DorisTable {
        database: database.clone(),
        table: table_name,
    };
    let mut builder = SequenceBuilder {
        random,
        table,
        layout: Layout::default(),
        statements: Vec::new(),
    };
    builder.add_statements();
    builder.insert_unicode_setting();
    Sequence {
        database,
        statements: builder.statements,
    }
}

struct SequenceBuilder {
    random: Random,
    table: DorisTable,
    /// The table's columns after the statements so far.
    layout: Layout,
    statements: Vec<Statement>,
}

impl SequenceBuilder {
    fn add_statements(&mut self) {
        self.add_sql(StatementKind::CreateDatabase, plan::create_database(&self.table));
        self.add_create_table();
        self.add_checks();
        for _ in 0..self.random.pick_in(1..6) {
            self.add_query();
            self.add_change();
            self.add_checks();
        }
        if self.random.is_chosen(0.3) {
            self.add_removal();
            self.add_query();
        }
    }

    /// Names outside ASCII need the variable. It also changes which punctuation Doris 2.1 accepts.
    fn insert_unicode_setting(&mut self) {
        let is_unicode_change =
            |statement: &Statement| statement.kind.changes_catalog() && !statement.request.to_string().is_ascii();
        let probability = if self.statements.iter().any(is_unicode_change) {
            0.9
        } else {
            0.2
        };
        if self.random.is_chosen(probability) {
            self.add_sql(StatementKind::SessionSetting, "SET enable_unicode_name_support = true");
            self.statements.rotate_right(1);
        }
    }

    /// Shows what a change did to the catalog, and whether a load can still be planned.
    fn add_checks(&mut self) {
        if self.random.is_chosen(0.5) {
            self.add_table_description();
        }
        if self.random.is_chosen(0.6) {
            self.add_load();
        }
    }

    fn add_sql(&mut self, kind: StatementKind, sql: impl Into<String>) {
        self.statements.push(Statement {
            kind,
            request: Request::Sql(sql.into()),
        });
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::ValueEnum;

    use super::*;

    fn generate_sequences(seed: u64) -> Vec<Sequence> {
        (0..300).map(|index| generate_sequence(seed, index)).collect()
    }

    #[test]
    fn the_seed_alone_decides_the_statements() {
        assert_eq!(generate_sequences(1), generate_sequences(1));
        assert_ne!(generate_sequences(1), generate_sequences(2));
    }

    #[test]
    fn every_kind_of_statement_is_generated() {
        let statements = generate_sequences(1)
            .into_iter()
            .flat_map(|sequence| sequence.statements);
        let kinds = BTreeSet::from_iter(statements.map(|statement| statement.kind));
        assert_eq!(Vec::from_iter(kinds), StatementKind::value_variants());
    }

    #[test]
    fn every_change_names_the_sequences_own_database() {
        let sequences = generate_sequences(3);
        let databases = BTreeSet::from_iter(sequences.iter().map(|sequence| &sequence.database));
        assert_eq!(databases.len(), sequences.len());
        for sequence in &sequences {
            assert!(sequence.database.starts_with(DATABASE_PREFIX));
            let quoted_database = cdcbench_replicator::sink::sql::name(&sequence.database);
            for statement in &sequence.statements {
                let is_write = statement.kind.changes_catalog() || statement.kind == StatementKind::Delete;
                assert!(
                    !is_write || statement.request.to_string().contains(&quoted_database),
                    "{statement:?}"
                );
            }
        }
    }
}
