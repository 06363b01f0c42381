//! The server's messages, cut from one reused buffer.

use std::io;
use std::ops::Range;
use std::time::Duration;

use tokio::io::{AsyncReadExt, ReadHalf};

use super::{Failure, Outcome, Socket};

const HEADER_LEN: usize = 5;
const READ_BYTES: usize = 256 << 10;
/// The server cannot build a larger message.
const MAX_FRAME_BYTES: usize = 1 << 30;

pub struct Frames {
    reader: ReadHalf<Box<dyn Socket>>,
    buffer: Vec<u8>,
    consumed: usize,
}

impl Frames {
    pub fn new(reader: ReadHalf<Box<dyn Socket>>) -> Self {
        Self {
            reader,
            buffer: Vec::new(),
            consumed: 0,
        }
    }

    /// The length of the next message, if all of it has arrived.
    #[inline]
    fn complete(&self) -> Outcome<Option<usize>> {
        let unread = &self.buffer[self.consumed..];
        let Some(&[_, a, b, c, d]) = unread.first_chunk() else {
            return Ok(None);
        };
        match u32::from_be_bytes([a, b, c, d]) as usize {
            len @ 4..=MAX_FRAME_BYTES => Ok((unread.len() > len).then_some(len + 1)),
            _ => Err(Failure::Malformed("message length")),
        }
    }

    /// The tag and body of the next message, without waiting.
    #[inline]
    pub fn buffered(&mut self) -> Outcome<Option<(u8, &[u8])>> {
        Ok(self.complete()?.map(|len| self.take(len)))
    }

    #[inline]
    fn take(&mut self, len: usize) -> (u8, &[u8]) {
        let frame = &self.buffer[self.consumed..][..len];
        self.consumed += len;
        (frame[0], &frame[HEADER_LEN..])
    }

    pub async fn receive(&mut self, patience: Duration) -> Outcome<(u8, &[u8])> {
        loop {
            if let Some(len) = self.complete()? {
                return Ok(self.take(len));
            }
            self.fill_within(patience).await?;
        }
    }

    pub async fn fill_within(&mut self, patience: Duration) -> Outcome<usize> {
        tokio::time::timeout(patience, self.fill())
            .await
            .map_err(|_| Failure::silence(patience))?
    }

    /// Reads once and returns how much came. Safe to cancel.
    pub async fn fill(&mut self) -> Outcome<usize> {
        if self.consumed > 0 {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            // One huge row must not pin its memory for good.
            self.buffer.shrink_to(self.buffer.len().max(8 * READ_BYTES));
        }
        self.buffer.reserve(READ_BYTES);
        match self.reader.read_buf(&mut self.buffer).await? {
            0 => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the server closed it").into()),
            count => Ok(count),
        }
    }
}

/// A place in a message. Every read is checked.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, at: 0 }
    }

    #[inline]
    pub fn range(&mut self, len: usize) -> Outcome<Range<usize>> {
        if len > self.bytes.len() - self.at {
            return Err(Failure::Malformed("message, which ends too early"));
        }
        self.at += len;
        Ok(self.at - len..self.at)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Outcome<[u8; N]> {
        let range = self.range(N)?;
        Ok(self.bytes[range].try_into().expect("the range has this length"))
    }

    #[inline]
    pub fn u8(&mut self) -> Outcome<u8> {
        self.array().map(u8::from_be_bytes)
    }

    #[inline]
    pub fn u16(&mut self) -> Outcome<u16> {
        self.array().map(u16::from_be_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Outcome<u32> {
        self.array().map(u32::from_be_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Outcome<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// A string that ends in a zero byte.
    /// Lossy, since an unconverted stream has names in the database's encoding.
    pub fn name(&mut self) -> Outcome<String> {
        let len = memchr::memchr(0, self.rest()).ok_or(Failure::Malformed("name"))?;
        let range = self.range(len + 1)?;
        Ok(String::from_utf8_lossy(&self.bytes[range][..len]).into_owned())
    }

    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        &self.bytes[self.at..]
    }
}

/// One value of a row, as a place in its message, so that a list of them can be reused from row to row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Field {
    Null,
    /// A TOASTed value that an update left alone, which the log does not repeat.
    Unchanged,
    Text(Range<usize>),
}

impl Field {
    pub fn to_text(&self, message: &[u8]) -> String {
        match self {
            Self::Text(range) => String::from_utf8_lossy(&message[range.clone()]).into_owned(),
            Self::Null | Self::Unchanged => String::new(),
        }
    }
}

/// Replaces `fields` by those of one row of a query.
#[inline]
pub fn data_row(body: &[u8], fields: &mut Vec<Field>) -> Outcome<()> {
    let mut cursor = Cursor::new(body);
    fields.clear();
    for _ in 0..cursor.u16()? {
        fields.push(match cursor.u32()? {
            u32::MAX => Field::Null,
            len => Field::Text(cursor.range(len as usize)?),
        });
    }
    Ok(())
}
