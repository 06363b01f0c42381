//! The catalog queries, session settings and row queries of the replicator, the checker and the harness.

use cdcbench_checker::DORIS_SESSION_ASSIGNMENTS;
use cdcbench_connection::FRESH_READ_SETTINGS;
use cdcbench_replicator::model::{Cell, Rows};
use cdcbench_replicator::sink::{DorisColumn, Lookup, SESSION_SETTINGS, sql};

use super::types::get_source_type;
use super::{SequenceBuilder, StatementKind};

const CLUSTER_QUERIES: [&str; 9] = [
    "SELECT @@version_comment",
    "SELECT 1",
    "SHOW FRONTENDS",
    "SHOW BACKENDS",
    "SELECT * FROM frontends()",
    "SELECT * FROM backends()",
    "SHOW GRANTS",
    "SHOW COMPUTE GROUPS",
    "SHOW STORAGE VAULT",
];

impl SequenceBuilder {
    pub(super) fn add_query(&mut self) {
        match self.random.pick_in(0..20) {
            0..6 => self.add_key_lookup(),
            6..8 => self.add_probe(),
            8..10 => self.add_scan(),
            10..12 => self.add_session_setting(),
            12..15 => self.add_information_schema_query(),
            15 => {
                let query = self.random.pick(&CLUSTER_QUERIES);
                self.add_sql(StatementKind::ClusterQuery, query);
            }
            _ => self.add_catalog_query(),
        }
    }

    pub(super) fn add_table_description(&mut self) {
        let table = sql::table(&self.table);
        if self.random.is_chosen(0.6) {
            self.add_sql(StatementKind::Describe, format!("DESC {table}"));
        } else {
            self.add_sql(StatementKind::ShowCreateTable, format!("SHOW CREATE TABLE {table}"));
        }
    }

    fn add_catalog_query(&mut self) {
        let database = sql::name(&self.table.database);
        let table = sql::table(&self.table);
        let jobs = format!(
            "SHOW ALTER TABLE COLUMN FROM {database} WHERE TableName = {} ORDER BY CreateTime DESC LIMIT 20",
            sql::text(&self.table.table)
        );
        let (kind, query) = self.random.pick(&[
            (StatementKind::Sync, "SYNC".to_owned()),
            (StatementKind::Describe, format!("DESC {table}")),
            (StatementKind::Describe, format!("DESC {table} ALL")),
            (StatementKind::Describe, format!("SHOW FULL COLUMNS FROM {table}")),
            (StatementKind::Describe, format!("SHOW CONSTRAINTS FROM {table}")),
            (StatementKind::ShowDatabases, "SHOW DATABASES".to_owned()),
            (StatementKind::ShowTables, format!("SHOW TABLES FROM {database}")),
            (StatementKind::ShowPartitions, format!("SHOW PARTITIONS FROM {table}")),
            (StatementKind::ShowAlterJobs, jobs),
        ]);
        self.add_sql(kind, query);
    }

    fn add_information_schema_query(&mut self) {
        let database = sql::text(&self.table.database);
        let table = sql::text(&self.table.table);
        let in_database = format!("WHERE TABLE_SCHEMA = {database}");
        let query = self.random.pick(&[
            format!("SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = {database}"),
            format!("SELECT TABLE_NAME FROM information_schema.tables {in_database} AND TABLE_NAME = {table}"),
            format!("SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.tables {in_database}"),
            format!(
                "SELECT TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, COLUMN_KEY \
                 FROM information_schema.columns {in_database}"
            ),
        ]);
        self.add_sql(StatementKind::InformationSchema, query);
    }

    fn add_session_setting(&mut self) {
        let assignments = [DORIS_SESSION_ASSIGNMENTS, &FRESH_READ_SETTINGS, &SESSION_SETTINGS].concat();
        let statement = if self.random.is_chosen(0.1) {
            format!("USE {}", sql::name(&self.table.database))
        } else {
            format!("SET {}", self.random.pick(&assignments))
        };
        self.add_sql(StatementKind::SessionSetting, statement);
    }

    fn add_key_lookup(&mut self) {
        let key = Vec::from_iter(self.layout.key().cloned());
        let shard = self.generate_shard_name();
        let mut lookup = Lookup::for_other_shards(&self.table, &self.layout, &[shard.clone(), "shop_2.t".to_owned()]);
        if !self.layout.has_shard() || self.random.is_chosen(0.7) {
            lookup.shard = self.layout.has_shard().then_some(shard);
            lookup.filter = self.generate_lookup_filter();
            lookup.limit = self.random.pick(&[1, 10_000]);
        }
        if self.random.is_chosen(0.5) {
            lookup.after = self
                .generate_rows(&key, 1)
                .iter()
                .next()
                .map(|row| row.bytes().to_vec());
        }
        self.add_sql(StatementKind::KeyLookup, lookup.sql());
    }

    fn generate_lookup_filter(&mut self) -> Option<String> {
        let column = self.random.pick(&self.layout.columns);
        match self.random.pick_in(0..4) {
            0 => None,
            1 => Lookup::build_filled_condition(&column),
            _ => {
                let row_count = self.random.pick(&[1, 1, 2, 3, 5, 200]);
                let rows = self.generate_rows(std::slice::from_ref(&column), row_count);
                Lookup::matching(&[Some((&column, get_source_type(&column.kind)))], &rows)
            }
        }
    }

    fn generate_rows(&mut self, columns: &[DorisColumn], row_count: usize) -> Rows {
        let mut rows = Rows::default();
        for _ in 0..row_count {
            let generate_cell = |column: &DorisColumn| {
                let is_null = column.is_key && column.nullable && self.random.is_chosen(0.2);
                (!is_null).then(|| self.random.generate_value(&column.kind))
            };
            let values = Vec::from_iter(columns.iter().map(generate_cell));
            rows.push_cells(
                values
                    .iter()
                    .map(|value| value.as_ref().map_or(Cell::Null, |v| Cell::Value(v.as_bytes()))),
            );
        }
        rows
    }

    /// The latency probes and the checker's second reading both match each key column against a list.
    fn add_probe(&mut self) {
        let mut conditions = Vec::new();
        for column in self.layout.key() {
            let literal_count = self.random.pick_in(1..5);
            let generate_literal = |_| sql::value(&self.random.generate_value(&column.kind), &column.kind);
            let literals = Vec::from_iter((0..literal_count).map(generate_literal));
            conditions.push(format!("{} IN ({})", sql::name(&column.name), literals.join(",")));
        }
        let columns = sql::names(&self.layout.columns);
        let query = format!(
            "SELECT {columns} FROM {} WHERE {}",
            sql::table(&self.table),
            conditions.join(" AND ")
        );
        self.add_sql(StatementKind::Probe, query);
    }

    fn add_scan(&mut self) {
        let columns = sql::names(&self.layout.columns);
        let table = sql::table(&self.table);
        let query = self.random.pick(&[
            format!("SELECT {columns} FROM {table}"),
            format!("SELECT {columns} FROM {table} LIMIT 0"),
            format!("SELECT COUNT(*) FROM {table}"),
        ]);
        self.add_sql(StatementKind::Scan, query);
    }
}
