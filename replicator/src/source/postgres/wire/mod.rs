//! A thin PostgreSQL client. It serves both SQL and replication, and hands out values borrowed from its buffer.

mod connect;
mod failure;
mod frames;

use std::time::Duration;

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, WriteHalf};

pub use self::connect::{Connector, Purpose};
pub use self::failure::{Failure, Outcome, RACED_WITH_DDL};
pub use self::frames::{Cursor, Field, Frames, data_row};

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub type Writer = WriteHalf<Box<dyn Socket>>;

/// After an error or a cancelled call it may be in the middle of a reply, unless the call says otherwise.
pub struct Connection {
    frames: Frames,
    writer: Writer,
    /// The longest silence to wait through for a reply.
    patience: Duration,
    version: u32,
}

/// One row of a reply as text, with NULL as empty.
pub type TextRow = Vec<String>;

impl Connection {
    /// The server's major release.
    pub fn get_version(&self) -> u32 {
        self.version
    }

    async fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>) -> Outcome<()> {
        let mut out = BytesMut::new();
        write(&mut out)?;
        let sent = async { self.writer.write_all(&out).await.and(self.writer.flush().await) };
        Ok(tokio::time::timeout(self.patience, sent)
            .await
            .map_err(|_| Failure::silence(self.patience))??)
    }

    async fn receive(&mut self) -> Outcome<(u8, &[u8])> {
        self.frames.receive(self.patience).await
    }

    /// Runs statements and returns the rows of them all. The connection stays usable after a server's error.
    pub async fn query(&mut self, sql: &str) -> Outcome<Vec<TextRow>> {
        self.send(|out| frontend::query(sql, out)).await?;
        let (mut rows, mut fields, mut failure) = (Vec::new(), Vec::new(), None);
        loop {
            match self.receive().await {
                Ok((b'D', body)) => {
                    data_row(body, &mut fields)?;
                    rows.push(fields.iter().map(|field| field.to_text(body)).collect());
                }
                Ok((b'E', body)) => failure = Some(Failure::from_server(body)),
                Ok((b'Z', _)) => return failure.map_or(Ok(rows), Err),
                Ok(_) => {}
                Err(broken) => return Err(failure.unwrap_or(broken)),
            }
        }
    }

    /// The last row that the statements return, which must have `N` values.
    pub async fn row<const N: usize>(&mut self, sql: &str) -> Outcome<[String; N]> {
        let row = self.query(sql).await?.pop().and_then(|row| row.try_into().ok());
        row.ok_or(Failure::Malformed("reply"))
    }

    /// Like [`row`](Self::row), for a statement that is far quicker or far slower than most.
    pub async fn row_within<const N: usize>(&mut self, patience: Duration, sql: &str) -> Outcome<[String; N]> {
        let usual = std::mem::replace(&mut self.patience, patience);
        let row = self.row(sql).await;
        self.patience = usual;
        row
    }

    pub async fn json<T: DeserializeOwned>(&mut self, sql: &str) -> Outcome<T> {
        let [text] = self.row(sql).await?;
        serde_json::from_str(&text).map_err(|error| Failure::Refused(format!("unexpected catalog contents: {error}")))
    }

    /// Starts a query, inside a transaction, whose rows are then taken by [`fetch`](Self::fetch).
    pub async fn open_portal(&mut self, sql: &str) -> Outcome<()> {
        self.send(|out| {
            frontend::parse("", sql, [], out)?;
            let no_value = |(), _: &mut BytesMut| Ok(postgres_protocol::IsNull::Yes);
            frontend::bind("", "", [], [], no_value, [], out).map_err(|_| std::io::Error::other("cannot bind"))
        })
        .await
    }

    /// Passes up to `count` rows of the open portal to `each`, and says whether more may follow.
    pub async fn fetch(&mut self, count: usize, mut each: impl FnMut(&[u8]) -> Outcome<()> + Send) -> Outcome<bool> {
        let count = i32::try_from(count.max(1)).unwrap_or(i32::MAX);
        self.send(|out| frontend::execute("", count, out).map(|()| frontend::sync(out)))
            .await?;
        let mut suspended = false;
        loop {
            while let Some((tag, body)) = self.frames.buffered()? {
                match tag {
                    b'D' => each(body)?,
                    b'E' => return Err(Failure::from_server(body)),
                    b's' => suspended = true,
                    b'Z' => return Ok(suspended),
                    _ => {}
                }
            }
            self.frames.fill_within(self.patience).await?;
        }
    }

    /// Sends `START_REPLICATION`, after which both directions carry copy data.
    pub async fn start_copy_both(mut self, command: &str) -> Outcome<(Frames, Writer)> {
        self.send(|out| frontend::query(command, out)).await?;
        loop {
            match self.receive().await? {
                (b'W', _) => return Ok((self.frames, self.writer)),
                (b'E', body) => return Err(Failure::from_server(body)),
                _ => {}
            }
        }
    }
}
