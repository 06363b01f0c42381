//! A copy of a database in memory, kept up from the source's stream the way that the sink keeps Doris.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cdcbench::engine::{Engine, Server, Session};
use cdcbench_replicator::config::Pipeline;
use cdcbench_replicator::model::{Cell, Checkpoint, Column, Error, Fill, Position, Row, Rows, TableSchema};
use cdcbench_replicator::source::mysql::MySql;
use cdcbench_replicator::source::{ChangeWriter, Image, Limit, OpenRequest, Repair, Selection, Source, TableId};
use cdcbench_replicator::txn::{ChangeReader, Event, Record};
use tokio::task::JoinHandle;

use crate::support::{Folder, Up};

pub type Values = Vec<Option<String>>;

pub struct Site {
    pub server: Server,
    _up: Up,
}

impl Site {
    pub async fn start(engine: Engine) -> Self {
        cdcbench::engine::enable_tls();
        let up = Up::start(engine.name());
        let site = Self {
            server: up.server(engine),
            _up: up,
        };
        let setup = "CREATE USER reader IDENTIFIED BY 'secret'; GRANT SELECT ON `m\\_%`.* TO reader; \
                     GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader; \
                     CREATE DATABASE marks; CREATE TABLE marks.marks (id SERIAL)";
        site.server.connect(None).await.unwrap().execute(setup).await.unwrap();
        site
    }

    pub fn is_mariadb(&self) -> bool {
        self.server.engine == Engine::Mariadb
    }

    /// A session in a new database, which accepts any value.
    pub async fn database(&self, name: &str) -> Session {
        let mut session = self.server.connect(None).await.unwrap();
        let setup = format!(
            "CREATE DATABASE m_{name} CHARACTER SET utf8mb4; USE m_{name}; SET NAMES utf8mb4; \
             SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'"
        );
        session.execute(&setup).await.unwrap();
        session
    }

    /// Tables whose names start with an underscore are left out. `options` are further entries of `source`.
    pub fn source(&self, database: &str, user: &str, options: &str) -> MySql {
        let address = &self.server.address;
        let file = format!(
            "source: {{type: mysql, hostname: {}, port: {}, username: {user}, password: secret, \
             tables: 'm_{database}.[a-z]\\.*', {options}}}\n\
             sink: {{type: doris, fenodes: '127.0.0.1:1', username: root, password: ''}}",
            address.host, address.port
        );
        MySql::new(&Pipeline::parse(&file, Path::new("test.yaml"), &|_| None).unwrap())
    }

    pub async fn mirror(&self, database: &str) -> Mirror {
        let mut mirror = Mirror::open(self, self.source(database, "reader", ""), None).await;
        for table in mirror.tables.values_mut() {
            table.needs = Need::Copy;
        }
        mirror.catch_up().await;
        mirror
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Need {
    Nothing,
    Copy,
    Repair,
}

struct Table {
    schema: Arc<TableSchema>,
    rows: BTreeMap<Values, Values>,
    needs: Need,
    /// Keys to read again.
    doubtful: Vec<Values>,
}

pub struct Mirror {
    pub source: MySql,
    pub checkpoint: Checkpoint,
    /// Repairs of whole tables.
    pub repairs: usize,
    /// Schemas that came from the catalog rather than from a statement.
    pub adoptions: usize,
    tables: HashMap<TableId, Table>,
    outlet: ChangeReader,
    stream: JoinHandle<Error>,
    marks: Session,
    is_in_log: bool,
    before: Vec<Option<Option<String>>>,
    _spill: Folder,
}

impl Drop for Mirror {
    fn drop(&mut self) {
        self.stream.abort();
    }
}

impl Mirror {
    /// Starts with empty tables.
    pub async fn open(site: &Site, source: MySql, resume: Option<Checkpoint>) -> Self {
        let (opened, spill) = (
            source.open(OpenRequest::in_memory(resume)).await.unwrap(),
            Folder::new(),
        );
        let (mut feed, outlet) = ChangeWriter::new(opened.checkpoint.position.clone(), spill.path().to_owned());
        let tables = opened
            .tables
            .into_iter()
            .map(|schema| (feed.table(&schema.name), Table::new(schema, Need::Nothing)));
        Self {
            tables: tables.collect(),
            stream: tokio::spawn(async move { opened.log.stream(&mut feed).await.unwrap_err() }),
            checkpoint: opened.checkpoint,
            marks: site.server.connect(None).await.unwrap(),
            source,
            outlet,
            repairs: 0,
            adoptions: 0,
            is_in_log: true,
            before: Vec::new(),
            _spill: spill,
        }
    }

    /// The stream may compare a table with the catalog as late as the first mark, so a second follows it.
    pub async fn catch_up(&mut self) {
        for _ in 0..2 {
            self.marks.execute("INSERT INTO marks.marks VALUES ()").await.unwrap();
            let end = end_of_log(&mut self.marks).await;
            while parts(&self.source.describe(&self.checkpoint.position)) != parts(&end) {
                let batch = tokio::time::timeout(Duration::from_secs(60), self.outlet.next())
                    .await
                    .unwrap()
                    .unwrap();
                let Some(batch) = batch else {
                    panic!("the stream ended: {}", (&mut self.stream).await.unwrap())
                };
                batch.records().for_each(|record| self.take(record));
            }
        }
        for table in self.tables.values_mut() {
            self.repairs += usize::from(table.needs == Need::Repair);
            table.refresh(&self.source, &self.checkpoint.position).await;
        }
    }

    /// Catches up, and compares what the stream left with what reads return.
    pub async fn assert_equal(&mut self, context: &str) {
        self.catch_up().await;
        for table in self.tables.values() {
            let read = read_all(&self.source, &table.schema, 1000).await;
            for row in &read {
                assert_eq!(
                    table.rows.get(&table.key(row)),
                    Some(row),
                    "{} after {context}",
                    table.schema.name
                );
            }
            assert_eq!(table.rows.len(), read.len(), "{} after {context}", table.schema.name);
        }
    }

    /// Runs `sql`, and returns how many tables had to be repaired to be equal again.
    pub async fn follow(&mut self, session: &mut Session, sql: &str) -> usize {
        let before = self.repairs;
        session
            .execute(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
        self.assert_equal(sql).await;
        self.repairs - before
    }

    /// The error that the stream ends in.
    pub async fn failure(&mut self) -> Error {
        let drained = async { while self.outlet.next().await.unwrap().is_some() {} };
        tokio::time::timeout(Duration::from_secs(60), drained).await.unwrap();
        (&mut self.stream).await.unwrap()
    }

    pub fn names(&self) -> Vec<&str> {
        let mut names: Vec<_> = self
            .tables
            .values()
            .map(|table| table.schema.name.table.as_str())
            .collect();
        names.sort_unstable();
        names
    }

    fn table(&self, name: &str) -> &Table {
        self.tables
            .values()
            .find(|table| table.schema.name.table == name)
            .unwrap()
    }

    pub fn schema(&self, name: &str) -> Arc<TableSchema> {
        self.table(name).schema.clone()
    }

    pub fn rows(&self, name: &str) -> Vec<Values> {
        self.table(name).rows.values().cloned().collect()
    }

    /// Like `1,10 2,NULL`.
    pub fn show(&self, name: &str) -> String {
        let row = |row: &Values| {
            row.iter()
                .map(|cell| cell.as_deref().unwrap_or("NULL"))
                .collect::<Vec<_>>()
                .join(",")
        };
        self.rows(name).iter().map(row).collect::<Vec<_>>().join(" ")
    }

    fn take(&mut self, record: Record) {
        match record {
            Record::Begin(commit) => {
                self.is_in_log = commit.is_some();
                commit
                    .into_iter()
                    .for_each(|commit| self.checkpoint.position.add(commit.txn));
            }
            Record::Row(id, image, row) => self.row(id, image, row),
            Record::Event(Event::Declare(id, schema)) => {
                self.adoptions += usize::from(!self.is_in_log);
                self.tables
                    .entry(id)
                    .or_insert_with(|| Table::new(schema.clone(), Need::Copy))
                    .evolve(schema);
            }
            Record::Event(Event::Drop(id)) => drop(self.tables.remove(&id)),
            Record::Event(Event::Truncate(id)) => self.tables.get_mut(&id).unwrap().rows.clear(),
            Record::Event(Event::Repair(id, repair)) => self.tables.get_mut(&id).unwrap().doubt(repair),
            Record::Event(Event::Unseen) => self.tables.values_mut().for_each(|table| table.doubt(Repair::Table)),
            Record::Event(Event::State(state)) => self.checkpoint.state = state,
            Record::Event(_) | Record::End => {}
        }
    }

    fn row(&mut self, id: TableId, image: Image, row: Row) {
        let table = self.tables.get_mut(&id).unwrap();
        let mut cells: Vec<_> = row
            .cells()
            .map(|cell| (cell != Cell::Absent).then(|| text(cell)))
            .collect();
        assert_eq!(cells.len(), table.schema.columns.len());
        if image == Image::After {
            cells
                .iter_mut()
                .zip(self.before.drain(..))
                .for_each(|(cell, before)| *cell = cell.take().or(before));
        }
        let values: Values = cells.iter().cloned().map(Option::flatten).collect();
        let key = table.key(&values);
        if matches!(image, Image::Before | Image::Delete) {
            table.rows.remove(&key);
            self.before = cells;
        } else if cells.contains(&None) {
            table.doubtful.push(key);
        } else {
            table.rows.insert(key, values);
        }
    }
}

impl Table {
    fn new(schema: Arc<TableSchema>, needs: Need) -> Self {
        Self {
            schema,
            rows: BTreeMap::new(),
            needs,
            doubtful: Vec::new(),
        }
    }

    fn key(&self, row: &Values) -> Values {
        self.schema.key.iter().map(|&index| row[index].clone()).collect()
    }

    fn doubt(&mut self, repair: Repair) {
        let Repair::Matching { columns, values } = repair else {
            return self.needs = Need::Repair;
        };
        let index = |id| self.schema.columns.iter().position(|column| column.id == id).unwrap();
        let values = texts(&values);
        let matches = |row: &Values| values.contains(&columns.iter().map(|&id| row[index(id)].clone()).collect());
        self.doubtful.extend(
            self.rows
                .iter()
                .filter(|(_, row)| matches(row))
                .map(|(key, _)| key.clone()),
        );
    }

    fn evolve(&mut self, schema: Arc<TableSchema>) {
        let old = std::mem::replace(&mut self.schema, schema.clone());
        let ids = |schema: &TableSchema| {
            schema
                .key
                .iter()
                .map(|&index| schema.columns[index].id)
                .collect::<Vec<_>>()
        };
        let was_at: Vec<_> = schema
            .columns
            .iter()
            .map(|new| old.columns.iter().position(|c| c.id == new.id))
            .collect();
        let unfilled = schema
            .columns
            .iter()
            .zip(&was_at)
            .any(|(new, at)| at.is_none() && new.fill == Fill::Unknown);
        if old.lineage != schema.lineage || ids(&old) != ids(&schema) || unfilled {
            self.needs = Need::Repair;
        }
        for row in self.rows.values_mut() {
            let cell = |(column, at): (&Column, &Option<usize>)| match (at, &column.fill) {
                (Some(at), _) => row[*at].clone(),
                (None, Fill::Constant(text)) => Some(text.clone()),
                (None, _) => None,
            };
            *row = schema.columns.iter().zip(&was_at).map(cell).collect();
        }
    }

    async fn refresh(&mut self, source: &MySql, after: &Position) {
        let doubtful = std::mem::take(&mut self.doubtful);
        let read = if std::mem::replace(&mut self.needs, Need::Nothing) > Need::Nothing {
            self.rows.clear();
            read_all(source, &self.schema, 1000).await
        } else if doubtful.is_empty() {
            return;
        } else {
            self.rows.retain(|key, _| !doubtful.contains(key));
            read_keys(source, &self.schema, &doubtful, after).await
        };
        for row in read {
            self.rows.insert(self.key(&row), row);
        }
    }
}

pub async fn end_of_log(session: &mut Session) -> String {
    let variable = if session.engine() == Engine::Mariadb {
        "gtid_binlog_pos"
    } else {
        "gtid_executed"
    };
    session.value(&format!("SELECT @@GLOBAL.{variable}")).await.unwrap()
}

/// The servers write the parts of a position in their own order.
fn parts(position: &str) -> BTreeSet<&str> {
    position.split([',', ':']).map(str::trim).collect()
}

fn text(cell: Cell) -> Option<String> {
    let Cell::Value(bytes) = cell else { return None };
    Some(String::from_utf8(bytes.to_vec()).unwrap())
}

fn texts(rows: &Rows) -> Vec<Values> {
    rows.iter().map(|row| row.cells().map(text).collect()).collect()
}

pub async fn read_all(source: &MySql, schema: &TableSchema, page: usize) -> Vec<Values> {
    let (mut rows, mut after) = (Vec::new(), None);
    loop {
        let (range, limit) = (
            Selection::Range { after, through: None },
            Limit {
                rows: page,
                bytes: 1 << 24,
            },
        );
        let chunk = source.read(schema, &range, limit, &Position::default()).await.unwrap();
        rows.extend(texts(&chunk.rows));
        assert!(rows.len() < 100_000, "the pages of {} never end", schema.name);
        after = chunk.more;
        if after.is_none() {
            return rows;
        }
    }
}

pub async fn read_keys(source: &MySql, schema: &TableSchema, keys: &[Values], after: &Position) -> Vec<Values> {
    let mut wanted = Rows::default();
    for key in keys {
        wanted.push_cells(
            key.iter()
                .map(|cell| cell.as_ref().map_or(Cell::Null, |text| Cell::Value(text.as_bytes()))),
        );
    }
    let limit = Limit {
        rows: 100_000,
        bytes: 1 << 30,
    };
    texts(
        &source
            .read(schema, &Selection::Keys(wanted), limit, after)
            .await
            .unwrap()
            .rows,
    )
}
