//! Generates a sequence of steps from a seed, with no I/O.
//!
//! The generator tracks each table's definition and row ids, so the source accepts every statement.

mod columns;
mod keys;
mod model;
mod partitions;
mod rows;
mod tables;
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use cdcbench::engine::Engine;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::sequence::{FlushInterval, Step};
use model::{Name, Table};

const INITIAL_TABLE_COUNT: usize = 2;
const OUTAGE_COUNT: usize = 3;
const MAX_SLEEP_MILLISECONDS: u64 = 400;

/// Appends the inverse of a schema change. It is valid while only DML has followed that change.
type Undo = Box<dyn FnOnce(&mut Generator)>;

/// Each returns `None`, and appends no step, if it does not apply to the table or the engine.
const REVERSIBLE_CHANGES: &[fn(&mut Generator, Name) -> Option<Undo>] = &[
    Generator::create_random_table,
    Generator::clone_table,
    Generator::drop_table_unless_last,
    Generator::rename_table_randomly,
    Generator::swap_with_random_table,
    Generator::replace_table,
    Generator::add_random_column,
    Generator::drop_random_column,
    Generator::rename_random_column,
    Generator::swap_random_columns,
    Generator::retype_random_column,
    Generator::change_key_randomly,
];

/// Each returns `None`, and appends no step, if it does not apply to the table or the engine.
const IRREVERSIBLE_CHANGES: &[fn(&mut Generator, Name) -> Option<()>] = &[
    Generator::truncate_table,
    Generator::rewrite_table,
    Generator::recreate_random_column,
    Generator::convert_random_column,
    Generator::shift_ids_without_key,
    Generator::add_partition,
    Generator::drop_partition,
    Generator::truncate_partition,
    Generator::move_partition_to_table,
    Generator::update_unlogged_partition,
];

/// Even seeds use the short flush interval, and odd seeds the long one.
pub fn generate_sequence(engine: Engine, seed: u64) -> Vec<Step> {
    let flush_interval = if seed.is_multiple_of(2) {
        FlushInterval::Short
    } else {
        FlushInterval::Long
    };
    let mut generator = Generator {
        engine,
        rng: ChaCha8Rng::seed_from_u64(seed),
        tables: BTreeMap::new(),
        last_serial: 0,
        steps: Vec::new(),
    };
    generator.append_sequence(flush_interval);
    generator.steps
}

struct Generator {
    engine: Engine,
    rng: ChaCha8Rng,
    /// The source's tables after `steps`, without `heartbeat`.
    tables: BTreeMap<Name, Table>,
    last_serial: u32,
    steps: Vec<Step>,
}

impl Generator {
    fn append_sequence(&mut self, flush_interval: FlushInterval) {
        self.append_sql("CREATE TABLE heartbeat (id INT PRIMARY KEY, beat INT)");
        self.append_sql("INSERT INTO heartbeat VALUES (1, 0)");
        for name in &model::TABLE_NAMES[..INITIAL_TABLE_COUNT] {
            let table = self.generate_table();
            self.create_table(name, table);
            self.insert_rows(name);
        }
        self.steps.push(Step::Start(flush_interval));
        if self.rng.random_bool(0.8) {
            self.steps.push(Step::WaitForSchema);
        }

        for outage_number in 1..=OUTAGE_COUNT {
            self.append_heartbeat();
            self.append_workload();
            self.append_outage();
            // The last process uses the short interval, so that no comparison waits for the long one. A further
            // restart before the comparison would hide a fault that a restart corrects.
            let is_last = outage_number == OUTAGE_COUNT;
            let next_interval = if is_last { FlushInterval::Short } else { flush_interval };
            self.append_restart(next_interval);
            if next_interval == FlushInterval::Short && self.rng.random_bool(0.5) {
                self.append_comparison();
            }
        }
        self.append_workload();
        self.append_comparison();
        self.steps.push(Step::Stop);
    }

    /// Ends the replicator's process, and changes the source while it is down.
    fn append_outage(&mut self) {
        match self.rng.random_range(0..10) {
            0..4 => self.append_kill_and_undo(),
            4..8 => self.append_kill_after_ddl(),
            8 => self.append_kill_in_transaction(),
            _ => {
                self.append_delay();
                self.steps.push(Step::Stop);
                self.append_workload();
            }
        }
    }

    fn append_kill_and_undo(&mut self) {
        self.append_heartbeat();
        let undo = self.apply_random_change(REVERSIBLE_CHANGES);
        self.append_delay();
        self.steps.push(Step::Kill);
        if self.rng.random_bool(0.5) {
            self.write_to_every_table();
        }
        undo(self);
    }

    fn append_kill_after_ddl(&mut self) {
        self.append_heartbeat();
        self.append_ddl();
        self.append_delay();
        self.steps.push(Step::Kill);
        self.write_to_every_table();
        if self.rng.random_bool(0.5) {
            self.append_workload();
        }
    }

    fn append_kill_in_transaction(&mut self) {
        self.append_sql("BEGIN");
        self.append_transaction_statements();
        self.append_sleep();
        self.steps.push(Step::Kill);
        self.append_transaction_statements();
        self.append_sql("COMMIT");
    }

    /// Starts the replicator, and sometimes kills it again during its recovery.
    fn append_restart(&mut self, flush_interval: FlushInterval) {
        self.steps.push(Step::Start(flush_interval));
        if self.rng.random_bool(0.2) {
            self.append_sleep();
            self.steps.push(Step::Kill);
            self.steps.push(Step::Start(flush_interval));
        }
        if self.rng.random_bool(0.5) {
            self.steps.push(Step::WaitForSchema);
        }
    }

    /// The heartbeat is the last change in the log, so equal rows imply that the whole log was read.
    fn append_comparison(&mut self) {
        self.append_heartbeat();
        self.steps.push(Step::WaitForRows);
    }

    /// At the long flush interval this change stays buffered, which keeps the source's checkpoint before later DDL.
    fn append_heartbeat(&mut self) {
        self.append_sql("UPDATE heartbeat SET beat = beat + 1");
    }

    /// Lets the replicator process none, some or all of the preceding DDL.
    fn append_delay(&mut self) {
        if self.rng.random_bool(0.6) {
            self.steps.push(Step::WaitForSchema);
        }
        if self.rng.random_bool(0.7) {
            self.append_sleep();
        }
    }

    fn append_sleep(&mut self) {
        let milliseconds = self.rng.random_range(1..=MAX_SLEEP_MILLISECONDS);
        self.steps.push(Step::Sleep(Duration::from_millis(milliseconds)));
    }

    fn append_workload(&mut self) {
        for _ in 0..self.rng.random_range(2..=5) {
            match self.rng.random_range(0..10) {
                0..4 => self.append_ddl(),
                4..7 => self.append_dml(),
                7..9 => self.append_transaction(),
                _ => self.append_sleep(),
            }
        }
    }

    fn append_transaction(&mut self) {
        let tables_at_begin = self.tables.clone();
        self.append_sql("BEGIN");
        self.append_transaction_statements();
        if self.rng.random_bool(0.3) {
            let tables_at_savepoint = self.tables.clone();
            self.append_sql("SAVEPOINT nested");
            self.append_transaction_statements();
            self.append_sql("ROLLBACK TO SAVEPOINT nested");
            self.tables = tables_at_savepoint;
        }
        self.append_transaction_statements();
        if self.rng.random_bool(0.25) {
            self.append_sql("ROLLBACK");
            self.tables = tables_at_begin;
        } else {
            self.append_sql("COMMIT");
        }
    }

    fn append_transaction_statements(&mut self) {
        for _ in 0..self.rng.random_range(1..=2) {
            // In MariaDB and MySQL, DDL commits the transaction.
            if self.is_postgres() && self.rng.random_bool(0.4) {
                self.append_ddl();
            } else {
                self.append_dml();
            }
        }
    }

    fn append_ddl(&mut self) {
        if self.rng.random_bool(0.65) {
            drop(self.apply_random_change(REVERSIBLE_CHANGES));
        } else {
            self.apply_random_change(IRREVERSIBLE_CHANGES);
        }
    }

    fn apply_random_change<T>(&mut self, changes: &[fn(&mut Self, Name) -> Option<T>]) -> T {
        loop {
            let table_name = self.choose_table();
            let change = self.choose_from(changes);
            if let Some(result) = change(self, table_name) {
                return result;
            }
        }
    }

    fn append_sql(&mut self, sql: impl Into<String>) {
        self.steps.push(Step::Execute(sql.into()));
    }

    fn is_postgres(&self) -> bool {
        self.engine == Engine::Postgres
    }

    /// A number that no earlier value or name in the sequence has used.
    fn allocate_serial(&mut self) -> u32 {
        self.last_serial += 1;
        self.last_serial
    }

    fn choose_from<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.rng.random_range(0..options.len())]
    }

    fn choose_table(&mut self) -> Name {
        self.tables
            .keys()
            .copied()
            .choose(&mut self.rng)
            .expect("the last table is never dropped")
    }

    fn get_table_mut(&mut self, name: Name) -> &mut Table {
        self.tables
            .get_mut(name)
            .unwrap_or_else(|| panic!("the model has no table {name}"))
    }
}
