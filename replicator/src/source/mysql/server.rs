//! One source server: a pool of connections to it, and what is learned about it once.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};
use parking_lot::Mutex;

use super::connect::{self, Failure};
use super::ddl::Dialect;
use super::gtid::{self, Tags};
use super::instance::{self, INSTANCE_ID_SQL, InstanceId, MAX_CONNECT_ATTEMPTS};
use super::literal;
use super::release::Release;
use super::table::Charset;
use super::value::{Code, Encoding};
use crate::config;
use crate::model::{Error, Position, Result};

/// An idle connection is not used after this long, since the server or a firewall may have dropped it.
const IDLE_LIMIT: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flavor {
    MariaDb,
    MySql,
}

#[derive(Clone, Copy)]
struct Identity {
    instance: InstanceId,
    dialect: Dialect,
}

pub struct Server {
    pub config: config::Server,
    pub tags: Arc<Tags>,
    /// Of the server that the first connection reached. All others must reach the same one.
    identity: OnceLock<Identity>,
    /// Of the newest connection, since an upgrade keeps the identity.
    release: Mutex<Option<Release>>,
    has_moved: AtomicBool,
    idle: Mutex<Vec<(Instant, Conn)>>,
    encodings: tokio::sync::Mutex<HashMap<Charset, Encoding>>,
}

impl Server {
    pub fn new(config: config::Server) -> Self {
        Self {
            config,
            tags: Arc::default(),
            identity: OnceLock::new(),
            release: Mutex::default(),
            has_moved: AtomicBool::new(false),
            idle: Mutex::default(),
            encodings: tokio::sync::Mutex::default(),
        }
    }

    pub async fn session(&self) -> Result<Session<'_>> {
        let pooled = {
            let mut idle = self.idle.lock();
            idle.retain(|(since, _)| since.elapsed() < IDLE_LIMIT);
            idle.pop().zip(self.identity.get())
        };
        if let Some(((_, conn), identity)) = pooled {
            return Ok(Session {
                server: self,
                conn: Some(conn),
                dialect: identity.dialect,
                reusable: true,
            });
        }
        for _ in 0..MAX_CONNECT_ATTEMPTS {
            let conn = Some(connect::open(&self.config).await?);
            let dialect = Dialect::plain(Flavor::MySql, false);
            let mut session = Session {
                server: self,
                conn,
                dialect,
                reusable: false,
            };
            let set_up = session.set_up().await;
            session.reusable = false;
            let (instance, release) = set_up?;
            let identity = Identity {
                instance,
                dialect: session.dialect,
            };
            if self.identity.get_or_init(|| identity).instance == instance {
                *self.release.lock() = Some(release);
                session.reusable = true;
                return Ok(session);
            }
        }
        self.has_moved.store(true, Ordering::Relaxed);
        Err(instance::build_moved_error())
    }

    /// Whether the address has stopped leading to the server that it first led to.
    pub fn has_moved(&self) -> bool {
        self.has_moved.load(Ordering::Relaxed)
    }

    /// Known once a session has been opened.
    pub fn get_instance(&self) -> InstanceId {
        self.identity.get().expect("a session has been opened").instance
    }

    /// Known once a session has been opened.
    pub fn get_release(&self) -> Release {
        self.release.lock().expect("a session has been opened")
    }

    pub fn get_guard(&self) -> String {
        self.get_instance().build_guard()
    }

    /// The error for the failure of a statement that has the guard.
    pub async fn explain_failure(&self, failure: Failure) -> Error {
        if instance::is_guard_failure(&failure) {
            self.explain_misrouting().await
        } else {
            failure.into()
        }
    }

    /// A statement ran on another server. That is a failover, unless new connections still reach this one.
    pub async fn explain_misrouting(&self) -> Error {
        self.idle.lock().clear();
        match self.session().await {
            Ok(_) => instance::build_splitting_error(),
            Err(error) => error,
        }
    }

    pub fn describe(&self, position: &Position) -> String {
        match position.spans().iter().all(|span| u64::try_from(span.origin).is_ok()) {
            true => gtid::write_mariadb(position),
            false => self.tags.write_mysql(position),
        }
    }

    /// None for `binary`, which is not text.
    pub async fn encoding(&self, charset: &Charset) -> Result<Option<Encoding>> {
        if charset.is_binary() || Encoding::unicode(charset).is_some() {
            return Ok(Encoding::unicode(charset));
        }
        let mut encodings = self.encodings.lock().await;
        if !encodings.contains_key(charset) {
            let codes = self.session().await?.codes(charset).await?;
            encodings.insert(charset.clone(), Encoding::table(charset, codes));
        }
        Ok(encodings.get(charset).cloned())
    }
}

/// A connection that goes back to the pool when dropped, unless a query on it was cut short.
pub struct Session<'a> {
    pub server: &'a Server,
    conn: Option<Conn>,
    pub dialect: Dialect,
    reusable: bool,
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        if let Some(conn) = self.conn.take().filter(|_| self.reusable) {
            self.server.idle.lock().push((Instant::now(), conn));
        }
    }
}

impl Session<'_> {
    pub fn flavor(&self) -> Flavor {
        self.dialect.flavor
    }

    pub fn into_conn(mut self) -> Conn {
        self.conn.take().expect("held until dropped")
    }

    /// Undoes every server default that could change what a read returns.
    async fn set_up(&mut self) -> Result<(InstanceId, Release)> {
        let facts = self
            .first(&format!(
                "SELECT @@version, @@lower_case_table_names, {INSTANCE_ID_SQL}"
            ))
            .await?;
        let release = Release::parse(facts.first().map_or("", String::as_str))?;
        let flavor = release.flavor;
        self.dialect = Dialect::plain(flavor, facts.get(1).is_some_and(|setting| setting != "0"));
        let time_limit = if flavor == Flavor::MariaDb {
            "max_statement_time"
        } else {
            "max_execution_time"
        };
        self.rows(&format!(
            "SET NAMES utf8mb4, character_set_results = binary, time_zone = '+00:00', autocommit = 1, \
             sql_mode = 'ALLOW_INVALID_DATES', sql_quote_show_create = 1, sql_select_limit = {}, sql_big_selects = 1, \
             sql_auto_is_null = 0, max_sort_length = 4096, lock_wait_timeout = 5, {time_limit} = 0 \
             /*M!100318 , in_predicate_conversion_threshold = 0 */ \
             /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */",
            u64::MAX
        ))
        .await?;
        self.rows("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            .await?;
        let instance = facts.get(2).and_then(|id| id.parse().ok()).map(InstanceId);
        let instance = instance.ok_or_else(|| Error::retry("the source did not state its host name and port"))?;
        Ok((instance, release))
    }

    /// The rows of a small result, with NULL as the empty string.
    pub async fn rows(&mut self, sql: &str) -> Result<Vec<Vec<String>>, Failure> {
        self.reusable = false;
        let query = self.conn.as_mut().expect("held until dropped").query::<Row, _>(sql);
        let result = within(self.server.config.connect_timeout, query).await;
        self.reusable = result.as_ref().err().is_none_or(|failure| failure.code().is_some());
        let text = |value| match value {
            Value::Bytes(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
            _ => String::new(),
        };
        Ok(result?
            .into_iter()
            .map(|row| row.unwrap().into_iter().map(text).collect())
            .collect())
    }

    pub async fn first(&mut self, sql: &str) -> Result<Vec<String>, Failure> {
        Ok(self.rows(sql).await?.into_iter().next().unwrap_or_default())
    }

    pub async fn value(&mut self, sql: &str) -> Result<String, Failure> {
        Ok(self.first(sql).await?.into_iter().next().unwrap_or_default())
    }

    /// A result of two columns, by the first in lower case.
    pub async fn pairs(&mut self, sql: &str) -> Result<BTreeMap<String, String>, Failure> {
        let pairs = self
            .rows(sql)
            .await?
            .into_iter()
            .filter_map(|row| <[String; 2]>::try_from(row).ok());
        Ok(pairs.map(|[name, value]| (name.to_ascii_lowercase(), value)).collect())
    }

    /// Runs a query by the binary protocol, and hands over each row as it arrives.
    pub async fn select(&mut self, sql: &str, mut visit: impl FnMut(Row) + Send) -> Result<(), Failure> {
        self.reusable = false;
        let (conn, patience) = (
            self.conn.as_mut().expect("held until dropped"),
            self.server.config.connect_timeout,
        );
        let statement = within(patience, conn.prep(sql)).await?;
        let mut rows = within(patience, conn.exec_iter(&statement, ())).await?;
        while let Some(row) = within(patience, rows.next()).await? {
            visit(row);
        }
        drop(rows);
        within(patience, conn.close(statement)).await?;
        self.reusable = true;
        Ok(())
    }

    /// The end of the log.
    pub async fn position(&mut self) -> Result<Position> {
        self.positions(match self.flavor() {
            Flavor::MariaDb => "SELECT @@gtid_binlog_pos",
            Flavor::MySql => "SELECT @@GLOBAL.gtid_executed",
        })
        .await
    }

    /// Like `position`, but with MariaDB's earlier writers of each domain as well.
    pub async fn whole_log(&mut self) -> Result<Position> {
        match self.flavor() {
            Flavor::MariaDb => self.positions("SELECT @@gtid_binlog_state").await,
            Flavor::MySql => self.position().await,
        }
    }

    /// Whether some of the log after `position` has been purged.
    pub async fn has_purged_past(&mut self, position: &Position) -> Result<bool> {
        if self.flavor() == Flavor::MySql {
            return Ok(!position.covers(&self.fetch_purged().await?));
        }
        let oldest = literal::utf8(&self.value("SHOW BINARY LOGS").await?);
        let purged = self.positions(&format!("SELECT BINLOG_GTID_POS({oldest}, 4)")).await?;
        Ok(!gtid::reaches_in_every_domain(position, &purged))
    }

    /// MySQL's `gtid_purged`.
    pub async fn fetch_purged(&mut self) -> Result<Position> {
        self.positions("SELECT @@GLOBAL.gtid_purged").await
    }

    /// Oldest first.
    pub async fn list_log_files(&mut self) -> Result<Vec<String>, Failure> {
        Ok(self
            .rows("SHOW BINARY LOGS")
            .await?
            .into_iter()
            .filter_map(|row| row.into_iter().next())
            .collect())
    }

    /// Whether this server has run every transaction in `position`.
    pub async fn has_run(&mut self, position: &Position) -> Result<bool> {
        Ok(match self.flavor() {
            Flavor::MariaDb => {
                let run = self.positions("SELECT @@gtid_binlog_state, @@gtid_slave_pos").await?;
                run.covers(&gtid::newest_by_domain(position))
            }
            Flavor::MySql => self.position().await?.covers(position),
        })
    }

    pub fn parse_position(&self, text: &str) -> Option<Position> {
        match self.flavor() {
            Flavor::MariaDb => gtid::parse_mariadb(text),
            Flavor::MySql => self.server.tags.parse_mysql(text),
        }
    }

    async fn positions(&mut self, sql: &str) -> Result<Position> {
        let text = match self
            .first(&format!("{sql} FROM DUAL WHERE {}", self.server.get_guard()))
            .await
        {
            Ok(row) => row.join(","),
            Err(failure) => return Err(self.server.explain_failure(failure).await),
        };
        let unknown = || {
            Error::stop(
                format!("the source's GTIDs `{text}` cannot be read"),
                "report this as a bug",
            )
        };
        self.parse_position(&text).ok_or_else(unknown)
    }

    /// The newest binlog file, its size, and the databases that the log is confined to and leaves out.
    pub async fn log_status(&mut self) -> Result<Vec<String>, Failure> {
        self.first(self.server.get_release().get_log_status_sql()).await
    }

    /// Every byte sequence that is one character of a legacy character set, and that character.
    async fn codes(&mut self, charset: &Charset) -> Result<Vec<Code>, Failure> {
        let name = charset.name();
        let sizes = format!("SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = '{name}'");
        let bytes = (0..256)
            .map(|byte| format!("SELECT {byte} AS n"))
            .collect::<Vec<_>>()
            .join(" UNION ALL ");
        let pairs = |prefix: u32| {
            format!(" UNION ALL SELECT {prefix} + a.n * 256 + b.n FROM ({bytes}) a, ({bytes}) b WHERE a.n > 127")
        };
        let longer = match self.value(&sizes).await?.as_str() {
            "1" => String::new(),
            // The Japanese EUC sets have a third plane behind the byte 8F.
            "3" => pairs(0) + &pairs(0x8F_0000),
            _ => pairs(0),
        };
        let text = format!("CONVERT(CHAR(n) USING {name})");
        let unicode = format!("CONVERT({text} USING utf8mb4)");
        let codes = format!(
            "SELECT n, {unicode}, HEX(CONVERT({unicode} USING {name})) = HEX({text}) FROM ({bytes}{longer}) codes \
             WHERE CHAR_LENGTH({text}) = 1 AND LENGTH({text}) = LENGTH(CHAR(n))"
        );
        let parse_code = |row: Vec<String>| {
            let [bytes, character, is_reversible] = <[String; 3]>::try_from(row).ok()?;
            let character = character.chars().next()?;
            Some(Code {
                bytes: bytes.parse().ok()?,
                character,
                is_reversible: is_reversible == "1",
            })
        };
        Ok(self.rows(&codes).await?.into_iter().filter_map(parse_code).collect())
    }
}

async fn within<T>(patience: Duration, work: impl Future<Output = mysql_async::Result<T>>) -> Result<T, Failure> {
    let mut work = std::pin::pin!(work);
    // Nearly every row has arrived already, and a timer would cost more than reading it.
    if let Poll::Ready(done) = futures_util::poll!(&mut work) {
        return Ok(done?);
    }
    Ok(tokio::time::timeout(patience, work)
        .await
        .map_err(|_| Failure::Silence)??)
}
