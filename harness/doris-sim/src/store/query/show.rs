//! The catalog as SHOW, DESC and information_schema present it.

use super::Session;
use super::grants::show_grants;
use super::grid::{Cell, Grid, NULL};
use super::partitions::show_partitions;
use crate::error::{DorisError, Outcome, require};
use crate::sql::{Model, Show, TableName};
use crate::store::State;
use crate::store::catalog::{Database, Entry, INFORMATION_SCHEMA};
use crate::store::create_statement::CreateStatement;
use crate::store::recycle_bin::RecycleBin;
use crate::store::schema::{Column, Rollup, Schema};
use crate::value::Type;

/// The `CHARACTER_MAXIMUM_LENGTH` of a STRING column.
const STRING_LENGTH: usize = 2_147_483_643;

impl State {
    pub(super) fn show(&mut self, show: &Show, session: &Session) -> Outcome<Grid> {
        let schema = |name| Ok::<_, DorisError>(self.named(name, session)?.table.schema());
        let hidden = session.is_on("show_hidden_columns");
        Ok(match show {
            Show::Databases => {
                let mut grid = Grid::new("Database");
                self.database_names(&session.user).for_each(|name| grid.push(&[&name]));
                grid
            }
            Show::Tables { database, full } => {
                self.show_tables(session.database_or(database.as_deref())?, *full, &session.user)?
            }
            Show::Describe(table) => describe(&*schema(table)?, hidden),
            Show::DescribeAll(table) => describe_indexes(&table.table, &*schema(table)?),
            Show::RecycleBin => show_recycle_bin(&self.catalog.recycle_bin),
            Show::Columns { table, full } => show_columns(&*schema(table)?, *full),
            Show::CreateTable(table) => {
                let mut grid = Grid::new("Table Create~Table");
                let statement = CreateStatement {
                    table: &table.table,
                    schema: &*schema(table)?,
                    includes_rollups: false,
                };
                grid.push(&[&table.table, &statement.to_string()]);
                grid
            }
            Show::Partitions(table) => show_partitions(&table.table, self.named(table, session)?),
            Show::Tablets(table) => show_tablets(self.named(table, session)?),
            Show::SchemaChanges { database } => {
                show_jobs(self.catalog.database(session.database_or(database.as_deref())?)?)
            }
            Show::Constraints(table) => schema(table).map(|_| Grid::new("Name Type Definition"))?,
            Show::Frontends | Show::FrontendsFunction => self.show_frontends(session.frontend),
            Show::Backends | Show::BackendsFunction => self.show_backends(),
            Show::Grants => show_grants(self.accounts.users.get_key_value(&session.user)),
            Show::AllGrants => show_grants(&self.accounts.users),
            Show::Variables => {
                let mut grid = Grid::new("Variable_name Value");
                session
                    .variables
                    .iter()
                    .for_each(|(name, value)| grid.push(&[name, value]));
                grid
            }
            Show::Warnings => Grid::new("Level Code Message"),
        })
    }

    fn named(&self, name: &TableName, session: &Session) -> Outcome<&Entry> {
        let (database, table) = session.resolve(name)?;
        self.catalog.entry(database, table)
    }

    fn database_names(&self, user: &str) -> impl Iterator<Item = &str> {
        let mut names = Vec::from_iter(self.catalog.databases.keys().map(String::as_str));
        names.push(INFORMATION_SCHEMA);
        names.sort_unstable();
        names
            .into_iter()
            .filter(move |name| self.accounts.can_see_database(user, name))
    }

    fn show_tables(&mut self, database: &str, full: bool, user: &str) -> Outcome<Grid> {
        let mut grid = Grid::new(&format!(
            "Tables_in_{database} {}",
            if full { "Table_type" } else { "" }
        ));
        let names = match self.catalog.usable(database)?.as_str() {
            INFORMATION_SCHEMA => ["columns", "schemata", "tables"].map(String::from).into(),
            _ => {
                let names = self.catalog.database(database)?.tables.keys().cloned();
                Vec::from_iter(names.filter(|name| self.accounts.can_see_table(user, database, name)))
            }
        };
        names.iter().for_each(|name| {
            if full {
                grid.push(&[name, &"BASE TABLE"])
            } else {
                grid.push(&[name])
            }
        });
        Ok(grid)
    }

    /// `wanted` is the only table name that the query can match, if it has one.
    pub(super) fn information_schema(&self, view: &str, wanted: Option<&str>, user: &str) -> Outcome<Grid> {
        require!(
            !self.cluster.reachable_backends().is_empty(),
            "No backend available as scan node"
        );
        let tables = self.catalog.databases.iter().flat_map(|(database, found)| {
            found
                .tables
                .iter()
                .filter(move |(table, _)| wanted.is_none_or(|wanted| wanted == *table))
                .filter(move |(table, _)| self.accounts.can_see_table(user, database, table))
                .map(move |(table, entry)| (database, table, entry.table.schema()))
        });
        let mut grid;
        match view.to_lowercase().as_str() {
            "schemata" => {
                grid = Grid::new("CATALOG_NAME SCHEMA_NAME DEFAULT_CHARACTER_SET_NAME DEFAULT_COLLATION_NAME");
                self.database_names(user)
                    .for_each(|name| grid.push(&[&"internal", &name, &"utf8mb4", &"utf8mb4_0900_bin"]));
            }
            "tables" => {
                grid = Grid::new("TABLE_CATALOG TABLE_SCHEMA TABLE_NAME TABLE_TYPE ENGINE #TABLE_ROWS TABLE_COMMENT");
                for (database, table, schema) in tables {
                    grid.push(&[
                        &"internal",
                        database,
                        table,
                        &"BASE TABLE",
                        &"Doris",
                        &NULL,
                        &schema.comment,
                    ]);
                }
            }
            "columns" => {
                grid = Grid::new(
                    "TABLE_CATALOG TABLE_SCHEMA TABLE_NAME COLUMN_NAME #ORDINAL_POSITION COLUMN_DEFAULT IS_NULLABLE DATA_TYPE \
                     #CHARACTER_MAXIMUM_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE #DATETIME_PRECISION CHARACTER_SET_NAME \
                     COLLATION_NAME COLUMN_TYPE COLUMN_KEY EXTRA COLUMN_COMMENT #COLUMN_SIZE #DECIMAL_DIGITS",
                );
                tables.for_each(|(database, table, schema)| push_columns(&mut grid, database, table, &schema));
            }
            other => return Err(DorisError::not_implemented(format_args!("information_schema.{other}"))),
        }
        Ok(grid)
    }
}

fn push_columns(grid: &mut Grid, database: &str, table: &str, schema: &Schema) {
    for (index, column) in schema.visible().enumerate() {
        let (data_type, column_type) = catalog_types(column.ty);
        let (precision, scale) = get_precision_and_scale(column.ty);
        let length = if column.ty == Type::String {
            Some(STRING_LENGTH)
        } else {
            column.ty.length()
        };
        let fraction = if let Type::DateTime { scale } = column.ty {
            Some(scale)
        } else {
            None
        };
        let column_size = length.or(precision.map(usize::from));
        let key = match schema.model {
            Model::Unique => "UNI",
            Model::Duplicate => "DUP",
            Model::Aggregate => "AGG",
        };
        #[rustfmt::skip]
        grid.push(&[
            &"internal", &database, &table, &column.name, &(index + 1), &column.default_text(),
            &if column.nullable { "YES" } else { "NO" },
            &data_type, &length, &precision, &scale, &fraction, &NULL, &NULL, &column_type,
            &if column.key { key } else { "" }, &"", &column.comment, &column_size, &scale.or(fraction),
        ]);
    }
}

/// `NUMERIC_PRECISION` and `NUMERIC_SCALE`.
fn get_precision_and_scale(ty: Type) -> (Option<u8>, Option<u8>) {
    match ty {
        Type::Boolean => (None, Some(0)),
        Type::Integer { bits: 128 } => (Some(39), None),
        Type::Integer { bits } => (Some((i128::MAX >> (128 - bits)).ilog10() as u8 + 1), Some(0)),
        Type::Float => (Some(7), Some(7)),
        Type::Double => (Some(15), Some(15)),
        Type::Decimal { precision, scale } => (Some(precision), Some(scale)),
        _ => (None, None),
    }
}

/// `DATA_TYPE` and `COLUMN_TYPE`, which pose as MySQL's.
fn catalog_types(ty: Type) -> (&'static str, String) {
    match ty {
        Type::Boolean => ("tinyint", "tinyint(1)".into()),
        Type::Integer { bits: 128 } => ("bigint unsigned", "largeint".into()),
        Type::Integer { bits } => (
            ty.name(),
            format!("{ty}({})", (i128::MIN >> (128 - bits)).to_string().len()),
        ),
        Type::Decimal { precision, scale } => ("decimal", format!("decimalv3({precision}, {scale})")),
        Type::String => ("varchar", "string".into()),
        _ => (ty.name(), ty.to_string()),
    }
}

fn get_aggregation(schema: &Schema, column: &Column) -> &'static str {
    let merges_on_read = schema.model == Model::Unique && !schema.merges_on_write();
    if column.key {
        ""
    } else if let Some(aggregation) = column.aggregation {
        aggregation.get_name()
    } else if merges_on_read {
        "REPLACE"
    } else {
        "NONE"
    }
}

fn describe(schema: &Schema, hidden: bool) -> Grid {
    let mut grid = Grid::new("Field Type Null Key Default Extra");
    for column in schema.columns.iter().filter(|column| hidden || !column.hidden) {
        let nullable = if column.nullable { "Yes" } else { "No" };
        grid.push(&[
            &column.name,
            &column.format_type(),
            &nullable,
            &column.key,
            &column.default_text(),
            &get_aggregation(schema, column),
        ]);
    }
    grid
}

/// `DESC table ALL`: the columns of the base table and then of each rollup, with an empty row between them.
fn describe_indexes(table: &str, schema: &Schema) -> Grid {
    let mut grid = Grid::new(
        "IndexName IndexKeysType Field Type InternalType Null Key Default Extra Visible DefineExpr WhereClause",
    );
    let base = Rollup {
        name: table.to_owned(),
        slots: schema.visible().map(|column| column.slot).collect(),
    };
    for (index_number, index) in [&base].into_iter().chain(&schema.rollups).enumerate() {
        if index_number > 0 {
            grid.push(&[&"" as &dyn Cell; 12]);
        }
        for (position, column) in index.slots.iter().filter_map(|slot| schema.in_slot(*slot)).enumerate() {
            let index_name = if position == 0 { index.name.as_str() } else { "" };
            let keys_type = if position == 0 {
                schema.model.get_keys_type()
            } else {
                ""
            };
            let nullable = if column.nullable { "Yes" } else { "No" };
            #[rustfmt::skip]
            grid.push(&[
                &index_name, &keys_type, &column.name, &column.format_type(), &column.format_internal_type(),
                &nullable, &column.key, &column.default_text(), &get_aggregation(schema, column), &true, &"", &"",
            ]);
        }
    }
    grid
}

fn show_recycle_bin(recycle_bin: &RecycleBin) -> Grid {
    let mut grid = Grid::new("Type Name DbId TableId PartitionId DropTime DataSize RemoteDataSize");
    for table in &recycle_bin.tables {
        grid.push(&[
            &"Table",
            &table.name,
            &table.database_id,
            &table.id,
            &"",
            &table.drop_time,
            &"0.000 ",
            &"0.000 ",
        ]);
    }
    grid
}

fn show_columns(schema: &Schema, full: bool) -> Grid {
    let mut grid = Grid::new(if full {
        "Field Type Collation Null Key Default Extra Privileges Comment"
    } else {
        "Field Type Null Key Default Extra"
    });
    for column in schema.visible() {
        let [nullable, key] = [column.nullable, column.key].map(|yes| if yes { "YES" } else { "NO" });
        let name = &column.name;
        let ty = &column.format_type();
        let default = &column.default_text();
        let extra = &get_aggregation(schema, column);
        if full {
            grid.push(&[name, ty, &"", &nullable, &key, default, extra, &"", &column.comment]);
        } else {
            grid.push(&[name, ty, &nullable, &key, default, extra]);
        }
    }
    grid
}

fn show_tablets(entry: &Entry) -> Grid {
    let mut grid = Grid::new("#TabletId #BackendId State #VersionCount");
    for (index, replicas) in entry.tablets.iter().enumerate() {
        let tablet = entry.table.id * 1000 + index as u64;
        replicas
            .iter()
            .for_each(|backend| grid.push(&[&tablet, backend, &"NORMAL", &(entry.versions.ceil() as u64)]));
    }
    grid
}

fn show_jobs(database: &Database) -> Grid {
    let mut grid = Grid::new(
        "#JobId TableName CreateTime FinishTime IndexName IndexId OriginIndexId SchemaVersion TransactionId State Msg \
         Progress Timeout",
    );
    for job in &database.jobs {
        #[rustfmt::skip]
        grid.push(&[
            &job.id, &job.table, &job.created, &job.finished, &job.table, &job.id, &job.id, &"1:0", &-1, &job.state,
            &job.message, &NULL, &2_592_000,
        ]);
    }
    grid
}
