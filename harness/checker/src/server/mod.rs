//! Read-only connections to the servers.

mod mysql;
mod postgres;
mod session;

use std::time::Duration;

use tokio::sync::mpsc::Sender;

use crate::kind::Kind;
use crate::layout::{Batch, Encoder};
use crate::read_error::ReadError;
use crate::value::Rounding;
use crate::{Endpoint, Engine, TableName};

/// What the checker sets in each session with Doris.
pub const DORIS_SESSION_ASSIGNMENTS: &[&str] = session::DORIS.optional;

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
/// For one small query, or for the next batch of a scan.
const SILENCE_LIMIT: Duration = Duration::from_secs(300);

/// A result that is read row by row.
trait Rows {
    /// Gives the next row's cells to the encoder. False at the end.
    async fn next_into(&mut self, encoder: &mut Encoder) -> Result<bool, ReadError>;
}

async fn send_batches(mut rows: impl Rows, encoder: &mut Encoder, out: &Sender<Batch>) -> Result<Scanned, ReadError> {
    loop {
        let fill = async {
            while !encoder.is_full() {
                if !rows.next_into(encoder).await? {
                    return Ok(false);
                }
                encoder.end_row()?;
            }
            Ok(true)
        };
        let more = within(SILENCE_LIMIT, fill).await?;
        if out.send(encoder.take()).await.is_err() {
            return Ok(Scanned::Abandoned);
        }
        if !more {
            return Ok(Scanned::Whole);
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ReadError>>) -> Result<T, ReadError> {
    tokio::time::timeout(limit, work)
        .await
        .map_err(|_| ReadError::Silent(limit))?
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) name: TableName,
    /// What follows FROM to read the table's own rows.
    pub(crate) from: String,
    pub(crate) columns: Vec<Column>,
    /// For a PostgreSQL partition, the partitioned tables above it.
    pub(crate) ancestors: Vec<TableName>,
}

#[derive(Clone, Debug)]
pub(crate) struct Column {
    pub(crate) name: String,
    /// The expression that reads it in full.
    pub(crate) sql: String,
    pub(crate) kind: Kind,
    /// As the catalog spells it.
    pub(crate) declared_type: String,
    /// In the primary key, or else in the first unique index on `NOT NULL` columns.
    pub(crate) in_key: bool,
}

/// The position of `name`, preferring the same spelling to one that differs in case.
pub(crate) fn find_name<'a>(mut names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    names.clone().position(|other| other == name).or_else(|| {
        let lower = name.to_lowercase();
        names.position(|other| other.to_lowercase() == lower)
    })
}

impl Table {
    pub(crate) fn position(&self, column: &str) -> Option<usize> {
        find_name(self.columns.iter().map(|column| column.name.as_str()), column)
    }
}

pub(crate) type RawRow = Vec<Option<Vec<u8>>>;

/// Catalog text, which the session asks for in UTF-8.
fn texts<const N: usize>(row: RawRow) -> Result<[String; N], ReadError> {
    let cells = row
        .into_iter()
        .map(|cell| String::from_utf8(cell.unwrap_or_default()).map_err(|_| ReadError::Shape));
    cells
        .collect::<Result<Vec<_>, _>>()?
        .try_into()
        .map_err(|_| ReadError::Shape)
}

fn quote_table(engine: Engine, table: &TableName) -> String {
    format!(
        "{}.{}",
        engine.quote_name(&table.schema),
        engine.quote_name(&table.name)
    )
}

enum Link {
    MySql(mysql::Link),
    Postgres(postgres::Link),
}

/// A server and its one connection, which is opened again after a failure.
pub(crate) struct Server {
    endpoint: Endpoint,
    link: Option<Link>,
    /// What answered: Doris can be behind a `mysql://` URL.
    pub(crate) engine: Engine,
    pub(crate) rounding: Rounding,
    /// It evaluates text in UTF-8.
    pub(crate) is_utf8: bool,
    /// False for MySQL 5.7, whose regular expressions match bytes and know no escapes.
    pub(crate) has_unicode_regex: bool,
}

impl Server {
    pub(crate) async fn connect(endpoint: &Endpoint) -> Result<Self, ReadError> {
        let link = open(endpoint).await?;
        let (engine, rounding, is_utf8) = match &link {
            Link::MySql(link) => (link.engine, link.rounding, true),
            Link::Postgres(link) => (Engine::Postgres, Rounding::default(), link.is_utf8),
        };
        let mut server = Self {
            endpoint: endpoint.clone(),
            link: Some(link),
            engine,
            rounding,
            is_utf8,
            has_unicode_regex: true,
        };
        if engine == Engine::MySql {
            server.has_unicode_regex = !server
                .rows("SELECT 1 FROM DUAL WHERE 'é' REGEXP '^.$'")
                .await?
                .is_empty();
        }
        Ok(server)
    }

    async fn take_link(&mut self) -> Result<Link, ReadError> {
        match self.link.take() {
            // `idle_session_timeout` cannot be turned off by a setting that is local to a transaction.
            Some(Link::Postgres(link)) if link.is_closed() => open(&self.endpoint).await,
            Some(link) => Ok(link),
            None => open(&self.endpoint).await,
        }
    }

    /// The base tables of the wanted schemas, sorted by name.
    pub(crate) async fn catalog(&mut self, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Vec<Table>, ReadError> {
        let mut link = self.take_link().await?;
        let mut tables = match &mut link {
            Link::MySql(link) => within(SILENCE_LIMIT, link.catalog(wanted)).await?,
            Link::Postgres(link) => within(SILENCE_LIMIT, link.catalog(wanted)).await?,
        };
        self.link = Some(link);
        tables.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tables)
    }

    /// A result that is small enough to hold.
    pub(crate) async fn rows(&mut self, sql: &str) -> Result<Vec<RawRow>, ReadError> {
        let mut link = self.take_link().await?;
        let rows = match &mut link {
            Link::MySql(link) => within(SILENCE_LIMIT, link.rows(sql)).await?,
            Link::Postgres(link) => within(SILENCE_LIMIT, link.rows(sql)).await?,
        };
        self.link = Some(link);
        Ok(rows)
    }

    /// Whether the account is refused `column`, or some column if that is `None`. Unlike PostgreSQL's, the other
    /// engines' catalogs leave out what an account may not read.
    pub(crate) async fn denies_select(&mut self, table: &TableName, column: Option<&str>) -> Result<bool, ReadError> {
        if self.engine == Engine::Postgres {
            return Ok(false);
        }
        let columns = column.map_or("*".to_owned(), |column| self.engine.quote_name(column));
        match self
            .rows(&format!(
                "SELECT {columns} FROM {} LIMIT 0",
                quote_table(self.engine, table)
            ))
            .await
        {
            Ok(_) => Ok(false),
            Err(ReadError::Refused(message)) => Ok(message.to_ascii_lowercase().contains(" denied")),
            Err(error) => Err(error),
        }
    }

    /// Runs the query on a task of its own, so that the two sides are decoded in parallel.
    pub(crate) async fn scan(
        &mut self,
        (sql, mut encoder): (String, Encoder),
        out: Sender<Batch>,
    ) -> Result<(), ReadError> {
        let mut link = self.take_link().await?;
        let mut task = tokio::task::JoinSet::new();
        task.spawn(async move {
            let scanned = match &mut link {
                Link::MySql(link) => link.scan(&sql, &mut encoder, &out).await?,
                Link::Postgres(link) => link.scan(&sql, &mut encoder, &out).await?,
            };
            Ok::<_, ReadError>((scanned == Scanned::Whole).then_some(link))
        });
        if let Some(outcome) = task.join_next().await {
            self.link = outcome?.map_err(|error| ReadError::Scan(self.endpoint.to_string(), error.into()))?;
        }
        Ok(())
    }

    pub(crate) async fn close(self) {
        if let Some(Link::MySql(link)) = self.link {
            link.close().await;
        }
    }
}

#[derive(PartialEq)]
enum Scanned {
    Whole,
    /// The receiver went away, and reports why.
    Abandoned,
}

async fn open(endpoint: &Endpoint) -> Result<Link, ReadError> {
    Ok(match endpoint.engine {
        Engine::MySql | Engine::Doris => Link::MySql(within(CONNECT_LIMIT, mysql::Link::open(endpoint)).await?),
        Engine::Postgres => Link::Postgres(within(CONNECT_LIMIT, postgres::Link::open(endpoint)).await?),
    })
}
