//! The MySQL protocol's packets and text results, read in place. General drivers allocate for every value.

use std::io;

use bytes::{Buf, BytesMut};
use mysql_common::io::ParseBuf;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::ReadError;

const HEADER_BYTES: usize = 4;
/// A packet of this length is continued by the next.
const FULL_PACKET: usize = 0xff_ffff;
const READ_BYTES: usize = 128 << 10;

const COM_QUIT: u8 = 1;
const COM_QUERY: u8 = 3;
const OK: u8 = 0;
const NULL: u8 = 0xfb;
const END: u8 = 0xfe;
const ERROR: u8 = 0xff;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) struct Wire {
    pub(super) stream: Box<dyn Stream>,
    pub(super) sequence: u8,
    buffer: BytesMut,
    /// The front of the buffer that was handed out last.
    lent: usize,
    joined: Vec<u8>,
}

impl Wire {
    pub(super) fn new(stream: impl Stream + 'static, sequence: u8) -> Self {
        Self {
            stream: Box::new(stream),
            sequence,
            buffer: BytesMut::new(),
            lent: 0,
            joined: Vec::new(),
        }
    }

    pub(super) async fn send(&mut self, payload: &[u8]) -> Result<(), ReadError> {
        let mut bytes = Vec::with_capacity(HEADER_BYTES + payload.len());
        for piece in payload
            .chunks(FULL_PACKET)
            .chain(payload.len().is_multiple_of(FULL_PACKET).then_some(&[][..]))
        {
            bytes.extend((piece.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes());
            bytes.extend_from_slice(piece);
            self.sequence = self.sequence.wrapping_add(1);
        }
        self.stream.write_all(&bytes).await?;
        Ok(self.stream.flush().await?)
    }

    /// Drops the packet that was lent, and lends the next if all of it is here.
    #[inline]
    fn lend(&mut self) -> Option<usize> {
        self.buffer.advance(std::mem::take(&mut self.lent));
        let &[low, middle, high, sequence] = self.buffer.first_chunk()?;
        let length = u32::from_le_bytes([low, middle, high, 0]) as usize;
        (self.buffer.len() >= HEADER_BYTES + length).then(|| {
            (self.lent, self.sequence) = (HEADER_BYTES + length, sequence.wrapping_add(1));
            length
        })
    }

    /// The next message, unless it is an error.
    pub(super) async fn receive(&mut self) -> Result<&[u8], ReadError> {
        self.joined = Vec::new();
        let message = loop {
            match self.lend() {
                Some(length) if length < FULL_PACKET && self.joined.is_empty() => {
                    break &self.buffer[HEADER_BYTES..self.lent];
                }
                Some(length) => {
                    self.joined.extend_from_slice(&self.buffer[HEADER_BYTES..self.lent]);
                    if length < FULL_PACKET {
                        break &self.joined[..];
                    }
                }
                None => {
                    self.buffer.reserve(READ_BYTES);
                    if self.stream.read_buf(&mut self.buffer).await? == 0 {
                        return Err(
                            io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed the connection").into(),
                        );
                    }
                }
            }
        };
        match message {
            [ERROR, _, _, b'#', _, _, _, _, _, text @ ..] | [ERROR, _, _, text @ ..] => {
                Err(ReadError::Refused(String::from_utf8_lossy(text).into()))
            }
            _ => Ok(message),
        }
    }

    /// True if rows follow, which must then be read to their end.
    pub(super) async fn query(&mut self, sql: &str) -> Result<bool, ReadError> {
        self.sequence = 0;
        self.send(&[&[COM_QUERY], sql.as_bytes()].concat()).await?;
        if self.receive().await?.first() == Some(&OK) {
            return Ok(false);
        }
        while !is_end(self.receive().await?) {}
        Ok(true)
    }

    /// Hands over the cells of the next row. False at the end of the result.
    pub(super) async fn row(&mut self, mut cell: impl FnMut(Option<&[u8]>)) -> Result<bool, ReadError> {
        let mut row = ParseBuf(self.receive().await?);
        if is_end(row.0) {
            return Ok(false);
        }
        while let Some(&first) = row.0.first() {
            if first == NULL {
                row.skip(1);
                cell(None);
            } else {
                cell(Some(row.checked_eat_lenenc_str().ok_or(ReadError::Shape)?));
            }
        }
        Ok(true)
    }

    pub(super) async fn quit(&mut self) -> Result<(), ReadError> {
        self.sequence = 0;
        self.send(&[COM_QUIT]).await
    }
}

/// A row that starts with the same byte holds a value of at least 16 MiB.
fn is_end(message: &[u8]) -> bool {
    message.first() == Some(&END) && message.len() < 9
}
