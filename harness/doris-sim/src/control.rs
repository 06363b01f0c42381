//! The harness's control connection to the store, for operations that real Doris does not offer.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::control_request::{CommitsRequest, ControlRequest, ReadMode};
use crate::fault_kind::FaultKind;
use crate::rpc::{self, Request};

/// What has been committed since the store started, spooled loads included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub loads: u64,
    pub rows: u64,
    pub bytes: u64,
    /// Since the last commit that had rows; `None` before the first.
    pub ms_since_last_commit: Option<u64>,
}

/// One row of one committed load, as the table held it after that row was applied.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommittedRow {
    /// Rises in commit order. Of several rows for a key in one load, only the last was ever visible.
    pub load: u64,
    pub label: Arc<str>,
    /// Rises by one whenever the name stops referring to a table, or starts to refer to another.
    pub generation: u32,
    /// The table had this row when it got the name. All such rows became visible at once, whatever their load.
    pub is_inherited: bool,
    pub deleted: bool,
    /// The columns asked for, as SELECT prints them. A column that an earlier table of this name lacked is NULL.
    pub values: Vec<Option<String>>,
}

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    #[error("cannot reach doris-sim's store: {0}")]
    Unreachable(#[from] io::Error),
    #[error("doris-sim: {0}")]
    Refused(String),
}

/// A client of the store. It connects on first use, and clones share their connections.
#[derive(Debug, Clone)]
pub struct Control {
    store: SocketAddr,
    idle: Arc<Mutex<Vec<Connection>>>,
}

impl Control {
    pub fn new(store: SocketAddr) -> Self {
        Self {
            store,
            idle: Arc::default(),
        }
    }

    /// Injects `kind` into every load until [`Self::cease`] or [`Self::heal`].
    pub async fn inject_fault(&self, kind: FaultKind) -> Result<(), ControlError> {
        self.ask(ControlRequest::InjectFault { kind, loads: None }).await
    }

    /// Injects `kind` into the next `loads` loads only.
    pub async fn inject_fault_for(&self, kind: FaultKind, loads: u64) -> Result<(), ControlError> {
        self.ask(ControlRequest::InjectFault {
            kind,
            loads: Some(loads),
        })
        .await
    }

    pub async fn cease(&self, kind: FaultKind) -> Result<(), ControlError> {
        self.ask(ControlRequest::Cease(kind)).await
    }

    /// How many times `kind` was injected since the store started.
    pub async fn fired(&self, kind: FaultKind) -> Result<u64, ControlError> {
        self.ask(ControlRequest::Fired(kind)).await
    }

    /// Stops every fault.
    pub async fn heal(&self) -> Result<(), ControlError> {
        self.ask(ControlRequest::Heal).await
    }

    /// Forgets every finished load, and returns how many there were.
    pub async fn expire_labels(&self) -> Result<u64, ControlError> {
        self.ask(ControlRequest::ExpireLabels).await
    }

    /// Forgets every deleted key, as a base compaction does, and returns how many there were.
    pub async fn remove_tombstones(&self) -> Result<u64, ControlError> {
        self.ask(ControlRequest::RemoveTombstones).await
    }

    /// While on, loads are answered unparsed. Switching off returns once all are applied, and
    /// is refused if one of them turned out to be a load that Doris would have failed.
    pub async fn spool(&self, on: bool) -> Result<(), ControlError> {
        self.ask(ControlRequest::Spool(on)).await
    }

    pub async fn totals(&self) -> Result<Totals, ControlError> {
        self.ask(ControlRequest::Totals).await
    }

    /// Every undrained row that was applied under this name, also to tables that were since truncated, dropped or
    /// replaced. A row that lost to a higher sequence value was never applied.
    pub async fn commits(
        &self,
        database: &str,
        table: &str,
        columns: &[impl AsRef<str>],
    ) -> Result<Commits, ControlError> {
        self.read_commits(database, table, columns, ReadMode::Keep).await
    }

    /// Returns what [`Self::commits`] would, and deletes it from the record. It never splits a load, or the rows that
    /// a table inherited. Read the result to its end before the next drain of the same name.
    pub async fn drain_commits(
        &self,
        database: &str,
        table: &str,
        columns: &[impl AsRef<str>],
    ) -> Result<Commits, ControlError> {
        self.read_commits(database, table, columns, ReadMode::Drain).await
    }

    async fn read_commits(
        &self,
        database: &str,
        table: &str,
        columns: &[impl AsRef<str>],
        mode: ReadMode,
    ) -> Result<Commits, ControlError> {
        let request = CommitsRequest {
            database: database.to_owned(),
            table: table.to_owned(),
            columns: columns.iter().map(|column| column.as_ref().to_owned()).collect(),
            mode,
        };
        let mut connection = Connection::open(self.store).await?;
        connection.send(ControlRequest::Commits(request)).await?;
        let page: Vec<CommittedRow> = connection.receive().await?;
        Ok(Commits {
            connection: (!page.is_empty()).then_some(connection),
            page: page.into_iter(),
        })
    }

    async fn ask<T: DeserializeOwned>(&self, request: ControlRequest) -> Result<T, ControlError> {
        let idle = self.idle.lock().expect("no panic holds this lock").pop();
        let mut connection = match idle {
            Some(connection) => connection,
            None => Connection::open(self.store).await?,
        };
        connection.send(request).await?;
        let reply = connection.receive().await?;
        self.idle.lock().expect("no panic holds this lock").push(connection);
        Ok(reply)
    }
}

/// The record of a table's commits, read a page at a time.
#[derive(Debug)]
pub struct Commits {
    connection: Option<Connection>,
    page: std::vec::IntoIter<CommittedRow>,
}

impl Commits {
    pub async fn next(&mut self) -> Result<Option<CommittedRow>, ControlError> {
        if self.page.len() == 0
            && let Some(connection) = &mut self.connection
        {
            self.page = connection.receive::<Vec<CommittedRow>>().await?.into_iter();
            if self.page.len() == 0 {
                self.connection = None;
            }
        }
        Ok(self.page.next())
    }
}

#[derive(Debug)]
struct Connection(BufReader<TcpStream>);

impl Connection {
    async fn open(store: SocketAddr) -> io::Result<Self> {
        let stream = TcpStream::connect(store).await?;
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream)))
    }

    async fn send(&mut self, request: ControlRequest) -> io::Result<()> {
        self.0.write_all(&rpc::frame(&Request::Control(request))?).await
    }

    async fn receive<T: DeserializeOwned>(&mut self) -> Result<T, ControlError> {
        let mut frame = vec![0; self.0.read_u32_le().await? as usize];
        self.0.read_exact(&mut frame).await?;
        postcard::from_bytes::<Result<T, String>>(&frame)
            .map_err(io::Error::other)?
            .map_err(ControlError::Refused)
    }
}
