//! A server, and a source on it whose output is kept for the test to look at.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use cdcbench::engine::{Account, Engine, Server, Session};
use cdcbench_replicator::config::Pipeline;
use cdcbench_replicator::model::{Cell, Checkpoint, Error, Result, Row, TableSchema};
use cdcbench_replicator::source::postgres::Postgres;
use cdcbench_replicator::source::{ChangeWriter, Chunk, Image, Limit, OpenRequest, Selection, Source, TableId};
use cdcbench_replicator::txn::{ChangeReader, Commit, Event, Record};
use secrecy::ExposeSecret;
use tokio::task::JoinHandle;

use crate::support::{Up, cdcbench};

pub const DEADLINE: Duration = Duration::from_secs(60);
pub const WHOLE: Selection = Selection::Range {
    after: None,
    through: None,
};
pub const NO_LIMIT: Limit = Limit {
    rows: usize::MAX,
    bytes: usize::MAX,
};

#[derive(Clone, Copy)]
pub enum Version {
    /// The distribution's own server.
    Installed,
    Newest,
}

pub fn newest_home() -> PathBuf {
    cdcbench::env::installed_home("postgres-18").expect("ci/setup installs PostgreSQL 18")
}

pub struct Rig {
    pub admin: Session,
    /// Owns the database `shop`, has REPLICATION, and is no superuser.
    pub owner: Server,
    pub sql: Session,
    _up: Up,
}

impl Rig {
    pub async fn start(version: Version) -> Self {
        let mut command = cdcbench();
        if let Version::Newest = version {
            command.env("CDCBENCH_POSTGRES_HOME", newest_home());
        }
        let up = Up::with(command.args(["up", "--source", "postgres"]));
        let server = up.server(Engine::Postgres);
        let owner = Server {
            account: Account::throwaway("app"),
            ..server.clone()
        };
        let mut admin = server.connect(None).await.unwrap();
        admin.create_pipeline_account(&owner.account).await.unwrap();
        admin.create_database("shop", &owner.account).await.unwrap();
        let (admin, sql) = (
            server.connect(Some("shop")).await.unwrap(),
            owner.connect(Some("shop")).await.unwrap(),
        );
        Self {
            admin,
            owner,
            sql,
            _up: up,
        }
    }

    pub async fn run(&mut self, sql: &str) {
        self.sql
            .execute(sql)
            .await
            .unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    pub async fn session(&self) -> Session {
        self.owner.connect(Some("shop")).await.unwrap()
    }

    /// Changes a server setting, and waits until new sessions have it.
    pub async fn configure(&mut self, name: &str, value: &str) {
        self.admin
            .execute(&format!("ALTER SYSTEM SET {name} = '{value}'"))
            .await
            .unwrap();
        self.admin.execute("SELECT pg_reload_conf()").await.unwrap();
        self.await_true(&format!("SELECT current_setting('{name}') = '{value}'"))
            .await;
    }

    pub async fn await_true(&mut self, sql: &str) {
        let holds = async {
            while self.admin.value(sql).await.unwrap() != "t" {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(DEADLINE, holds)
            .await
            .unwrap_or_else(|_| panic!("never true: {sql}"));
    }

    /// `options` are further `, key: value` pairs of the source block.
    pub fn source(&self, options: &str) -> Postgres {
        let Server { address, account, .. } = &self.owner;
        let text = format!(
            "source: {{type: postgres, hostname: {}, port: {}, username: app, password: {}, slot.name: s, \
                tables: 'shop.public.\\.*'{options}}}\n\
             sink: {{type: doris, fenodes: '127.0.0.1:1', username: root}}",
            address.host,
            address.port,
            account.password.expose_secret()
        );
        Postgres::new(&Pipeline::parse(&text, Path::new("test.yaml"), &|_| None).unwrap())
    }

    pub async fn follow(&self, resume: Option<Checkpoint>) -> Follower {
        Follower::open(self.source(""), resume, self.session().await)
            .await
            .unwrap()
    }
}

/// A row with `NULL` and `?` for null and absent cells.
pub fn cells(row: Row) -> Vec<String> {
    let text = |cell| match cell {
        Cell::Value(text) => String::from_utf8(Vec::from(text)).unwrap(),
        Cell::Null => "NULL".into(),
        Cell::Absent => "?".into(),
    };
    row.cells().map(text).collect()
}

#[derive(Debug, PartialEq)]
pub enum Heard {
    Row(String, Image, Vec<String>),
    /// Such as `declare t(id, v)`, `truncate t` or `repair t`.
    Event(String),
}

pub struct Follower {
    pub source: Postgres,
    pub checkpoint: Checkpoint,
    tables: HashMap<TableId, Arc<TableSchema>>,
    outlet: ChangeReader,
    open: Option<Commit>,
    stream: JoinHandle<Result<!>>,
    sql: Session,
}

impl Follower {
    pub async fn open(source: Postgres, resume: Option<Checkpoint>, sql: Session) -> Result<Self> {
        let opened = source.open(OpenRequest::in_memory(resume)).await?;
        let (mut feed, outlet) = ChangeWriter::new(opened.checkpoint.position.clone(), std::env::temp_dir());
        let tables = opened
            .tables
            .iter()
            .map(|schema| (feed.table(&schema.name), schema.clone()))
            .collect();
        let stream = tokio::spawn(async move { opened.log.stream(&mut feed).await });
        Ok(Self {
            source,
            checkpoint: opened.checkpoint,
            tables,
            outlet,
            open: None,
            stream,
            sql,
        })
    }

    pub fn schema(&self, table: &str) -> &TableSchema {
        self.tables
            .values()
            .find(|schema| schema.name.table == table)
            .expect("the table is declared")
    }

    pub async fn read(&self, table: &str, selection: &Selection, limit: Limit) -> Chunk {
        self.source
            .read(self.schema(table), selection, limit, &self.checkpoint.position)
            .await
            .unwrap()
    }

    /// All that the stream gives up to the present end of the log.
    pub async fn catch_up(&mut self) -> Vec<Heard> {
        let sql = "SET synchronous_commit = local; SELECT pg_logical_emit_message(true, 'test', '') - '0/0'";
        let end: u64 = self.sql.value(sql).await.unwrap().parse().unwrap();
        let mut heard = Vec::new();
        while self.checkpoint.position.spans().last().unwrap().last < end {
            self.listen(&mut heard).await;
        }
        heard
    }

    /// The events up to and including `last`, for those that only a look at the catalog brings.
    pub async fn events_through(&mut self, last: &str) -> Vec<String> {
        let mut heard = Vec::new();
        let awaited = async {
            while !heard.contains(&Heard::Event(last.into())) {
                self.listen(&mut heard).await;
            }
        };
        assert!(
            tokio::time::timeout(DEADLINE, awaited).await.is_ok(),
            "no `{last}` in {heard:?}"
        );
        heard
            .into_iter()
            .filter_map(|item| {
                if let Heard::Event(text) = item {
                    Some(text)
                } else {
                    None
                }
            })
            .collect()
    }

    async fn listen(&mut self, heard: &mut Vec<Heard>) {
        let Some(batch) = tokio::time::timeout(DEADLINE, self.outlet.next())
            .await
            .unwrap()
            .unwrap()
        else {
            panic!("the stream ended: {:?}", (&mut self.stream).await);
        };
        for record in batch.records() {
            match record {
                Record::Begin(commit) => self.open = commit,
                Record::Row(table, image, row) => heard.push(Heard::Row(self.name(table), image, cells(row))),
                Record::Event(event) => heard.extend(self.describe(event).map(Heard::Event)),
                Record::End => self
                    .open
                    .iter()
                    .for_each(|commit| self.checkpoint.position.add(commit.txn)),
            }
        }
        self.outlet.acknowledge(self.checkpoint.position.clone());
    }

    fn name(&self, table: TableId) -> String {
        self.tables[&table].name.table.clone()
    }

    fn describe(&mut self, event: Event) -> Option<String> {
        match event {
            Event::Declare(table, schema) => {
                let names: Vec<&str> = schema.columns.iter().map(|column| column.name.as_str()).collect();
                let text = format!("declare {}({})", schema.name.table, names.join(", "));
                self.tables.insert(table, schema);
                Some(text)
            }
            Event::Drop(table) => Some(format!("drop {}", self.name(table))),
            Event::Truncate(table) => Some(format!("truncate {}", self.name(table))),
            Event::UnappliedTruncate(_) => None,
            Event::Repair(table, _) => Some(format!("repair {}", self.name(table))),
            Event::State(state) => {
                self.checkpoint.state = state;
                None
            }
            other => panic!("PostgreSQL has no use for {other:?}"),
        }
    }

    pub async fn ended(mut self) -> Error {
        while self.outlet.next().await.unwrap().is_some() {}
        self.stream.await.unwrap().unwrap_err()
    }

    /// Ends the session as a crash would.
    pub async fn crash(self) -> Checkpoint {
        self.stream.abort();
        let _ = self.stream.await;
        self.checkpoint
    }
}

pub fn row(table: &str, image: Image, values: &[&str]) -> Heard {
    Heard::Row(
        table.into(),
        image,
        values.iter().map(|value| (*value).into()).collect(),
    )
}
