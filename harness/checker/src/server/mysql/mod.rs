//! MariaDB, MySQL and Doris, over the text protocol that all three speak.

mod collection;
mod login;
mod wire;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use cdcbench_connection::FRESH_READ_SETTINGS;
use tokio::sync::mpsc::Sender;

use super::session;
use super::{Column, RawRow, ReadError, Rows, SILENCE_LIMIT, Scanned, Table, send_batches, texts, within};
use crate::kind::Kind;
use crate::layout::{Batch, Encoder};
use crate::value::Rounding;
use crate::{Endpoint, Engine, TableName};
use wire::Wire;

const DORIS_VERSION: &str = "5.7.99";
/// A proxy greets with a version of its own. The limit overrides a default `sql_select_limit` of 0.
const VERSION_QUERY: &str = "SELECT @@version, @@version_comment LIMIT 1";

pub(super) struct Link {
    wire: Wire,
    is_mariadb: bool,
    pub(super) engine: Engine,
    pub(super) rounding: Rounding,
}

impl Rows for &mut Wire {
    async fn next_into(&mut self, encoder: &mut Encoder) -> Result<bool, ReadError> {
        self.row(|cell| encoder.cell(cell)).await
    }
}

impl Link {
    pub(super) async fn open(endpoint: &Endpoint) -> Result<Self, ReadError> {
        let wire = login::log_in(endpoint).await?;
        let mut link = Self {
            wire,
            is_mariadb: false,
            engine: endpoint.engine,
            rounding: Rounding::default(),
        };
        link.identify_server().await?;
        let statements = if link.engine == Engine::Doris {
            session::DORIS
        } else {
            session::MYSQL
        };
        for statement in statements.required {
            link.rows(statement).await?;
        }
        let fresh_read_settings: &[&str] = if link.engine == Engine::Doris {
            &FRESH_READ_SETTINGS
        } else {
            &[]
        };
        for assignment in statements.optional.iter().chain(fresh_read_settings) {
            link.rows_if_known(&format!("SET {assignment}")).await?;
        }
        Ok(link)
    }

    async fn identify_server(&mut self) -> Result<(), ReadError> {
        let [version, comment] = texts(self.rows(VERSION_QUERY).await?.pop().ok_or(ReadError::Shape)?)?;
        self.is_mariadb = version.contains("MariaDB");
        if version == DORIS_VERSION || self.engine == Engine::Doris {
            self.engine = Engine::Doris;
            self.rounding = Rounding::for_doris(&comment);
        }
        Ok(())
    }

    pub(super) async fn rows(&mut self, sql: &str) -> Result<Vec<RawRow>, ReadError> {
        let (mut rows, mut row) = (Vec::new(), Vec::new());
        if self.wire.query(sql).await? {
            while self.wire.row(|cell| row.push(cell.map(Vec::from))).await? {
                rows.push(std::mem::take(&mut row));
            }
        }
        Ok(rows)
    }

    /// No rows, if the server refuses the statement.
    async fn rows_if_known(&mut self, sql: &str) -> Result<Vec<RawRow>, ReadError> {
        match self.rows(sql).await {
            Err(ReadError::Refused(_)) => Ok(Vec::new()),
            other => other,
        }
    }

    pub(super) async fn scan(
        &mut self,
        sql: &str,
        encoder: &mut Encoder,
        out: &Sender<Batch>,
    ) -> Result<Scanned, ReadError> {
        if !within(SILENCE_LIMIT, self.wire.query(sql)).await? {
            return Err(ReadError::Shape);
        }
        send_batches(&mut self.wire, encoder, out).await
    }

    pub(super) async fn catalog(&mut self, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Vec<Table>, ReadError> {
        let mut tables = Vec::new();
        for row in self.rows("SHOW DATABASES").await? {
            let [schema] = texts(row)?;
            if wanted(&schema) {
                tables.extend(self.tables_of(&schema).await?);
            }
        }
        Ok(tables)
    }

    async fn tables_of(&mut self, schema: &str) -> Result<Vec<Table>, ReadError> {
        let engine = self.engine;
        let in_schema = format!("WHERE TABLE_SCHEMA = {}", engine.quote_text(schema));
        let mut numbered: HashMap<String, Vec<(u32, Column)>> = HashMap::new();
        let sql = format!("SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE FROM information_schema.tables {in_schema}");
        for row in self.rows(&sql).await? {
            let [owner, table, table_type] = texts(row)?;
            if owner == schema && !table_type.contains("VIEW") && table_type != "SEQUENCE" {
                numbered.insert(table, Vec::new());
            }
        }
        let json = self.json_checks(schema).await?;
        let sql = format!(
            "SELECT TABLE_SCHEMA, TABLE_NAME, ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, COLUMN_KEY \
             FROM information_schema.columns {in_schema}"
        );
        for row in self.rows(&sql).await? {
            let [owner, table, position, name, declared, key] = texts(row)?;
            let mut column = column(engine, name, declared, &key);
            if column.kind == Kind::Text && json.contains(&[table.clone(), format!("json_valid({})", column.sql)]) {
                column.kind = Kind::Json;
            }
            if let Some(columns) = numbered.get_mut(&table).filter(|_| owner == schema) {
                columns.push((position.parse().map_err(|_| ReadError::Shape)?, column));
            }
        }
        let table = |(name, mut columns): (String, Vec<(u32, Column)>)| {
            columns.sort_by_key(|(position, _)| *position);
            let name = TableName::new(schema, name);
            Table {
                from: super::quote_table(engine, &name),
                name,
                columns: columns.into_iter().map(|(_, column)| column).collect(),
                ancestors: Vec::new(),
            }
        };
        let mut tables: Vec<_> = numbered.into_iter().map(table).collect();
        for table in &mut tables {
            if engine == Engine::MySql && !table.columns.iter().any(|column| column.in_key) {
                let key = self.find_unique_key(&table.name).await?;
                table
                    .columns
                    .iter_mut()
                    .for_each(|column| column.in_key = key.contains(&column.name));
            }
        }
        Ok(tables)
    }

    /// The columns of the first unique index with no nullable column. `COLUMN_KEY` does not show such an index as the
    /// primary key if it is on a prefix, a hash or a generated column.
    async fn find_unique_key(&mut self, table: &TableName) -> Result<Vec<String>, ReadError> {
        let sql = format!(
            "SELECT INDEX_NAME, COLUMN_NAME, NULLABLE FROM information_schema.statistics \
             WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND NON_UNIQUE = 0",
            self.engine.quote_text(&table.schema),
            self.engine.quote_text(&table.name)
        );
        let parts: Vec<[String; 3]> = self
            .rows(&sql)
            .await?
            .into_iter()
            .map(texts)
            .collect::<Result<_, _>>()?;
        let list_parts = |index: &str| parts.iter().filter(|[name, ..]| name == index).collect::<Vec<_>>();
        // A part that is an expression has no column name.
        let is_key_part = |[_, column, nullable]: &&[String; 3]| !column.is_empty() && nullable != "YES";
        let key = parts
            .iter()
            .map(|[index, ..]| list_parts(index))
            .find(|parts| parts.iter().all(is_key_part));
        Ok(key.into_iter().flatten().map(|[_, column, _]| column.clone()).collect())
    }

    /// Tables with their checks, which are all that marks a MariaDB column as JSON.
    async fn json_checks(&mut self, schema: &str) -> Result<HashSet<[String; 2]>, ReadError> {
        if !self.is_mariadb {
            return Ok(HashSet::new());
        }
        let sql = format!(
            "SELECT TABLE_NAME, CHECK_CLAUSE FROM information_schema.check_constraints WHERE CONSTRAINT_SCHEMA = {}",
            self.engine.quote_text(schema)
        );
        self.rows_if_known(&sql).await?.into_iter().map(texts).collect()
    }

    /// Says goodbye, so that the server does not log an aborted connection.
    pub(super) async fn close(mut self) {
        let _ = tokio::time::timeout(Duration::from_secs(1), self.wire.quit()).await;
    }
}

fn column(engine: Engine, name: String, declared_type: String, key: &str) -> Column {
    let quoted = engine.quote_name(&name);
    if engine == Engine::Doris {
        let sql = collection::select_as_json(&quoted, &declared_type).unwrap_or(quoted);
        return Column {
            name,
            sql,
            kind: Kind::of_doris(&declared_type),
            declared_type,
            in_key: key == "UNI",
        };
    }
    let kind = Kind::of_mysql(&declared_type);
    // A FLOAT is shown with six digits and a DOUBLE(m,d) with d decimals; a product with a double is shown in full.
    let sql = if kind.is_float() {
        format!("({quoted} * 1e0)")
    } else {
        quoted
    };
    Column {
        name,
        sql,
        kind,
        declared_type,
        in_key: key == "PRI",
    }
}
