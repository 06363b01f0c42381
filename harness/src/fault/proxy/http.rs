//! HTTP/1.1 framing. It is done here, not by a server library, because a library answers `Expect` itself
//! and decides when connections close, and a pipeline must see exactly what Doris did.

use std::io;

use bytes::{Buf, Bytes, BytesMut};
use futures_util::{Stream, stream};
use tokio::io::{AsyncRead, AsyncReadExt};

use super::CHUNK_BYTES;

const MAX_HEADERS: usize = 128;
/// A `columns` header names every column of a table.
const MAX_HEAD_BYTES: usize = 1 << 20;

fn malformed(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

/// The first line and the headers of a request or a reply.
#[derive(Clone)]
pub(super) struct Head {
    line: String,
    headers: Vec<(String, Vec<u8>)>,
}

impl Head {
    pub fn new(line: &str) -> Self {
        Self {
            line: line.to_owned(),
            headers: Vec::new(),
        }
    }

    fn parse(bytes: &[u8]) -> io::Result<Option<(Self, usize)>> {
        let Some(line_end) = memchr::memchr(b'\n', bytes) else {
            return Ok(None);
        };
        let line = str::from_utf8(&bytes[..line_end])
            .map_err(malformed)?
            .trim_end_matches('\r')
            .to_owned();
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let httparse::Status::Complete((length, headers)) =
            httparse::parse_headers(&bytes[line_end + 1..], &mut headers).map_err(malformed)?
        else {
            return Ok(None);
        };
        let headers = headers
            .iter()
            .map(|header| (header.name.to_owned(), header.value.to_vec()))
            .collect();
        Ok(Some((Self { line, headers }, line_end + 1 + length)))
    }

    pub fn method(&self) -> &str {
        self.word(0)
    }

    /// A request's path, without its query.
    pub fn path(&self) -> &str {
        self.word(1).split('?').next().unwrap_or_default()
    }

    pub fn status(&self) -> u16 {
        self.word(1).parse().unwrap_or(0)
    }

    pub fn is_interim(&self) -> bool {
        (100..200).contains(&self.status())
    }

    fn word(&self, index: usize) -> &str {
        self.line.split(' ').nth(index).unwrap_or_default()
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(each, _)| each.eq_ignore_ascii_case(name))?;
        str::from_utf8(value).ok()
    }

    pub fn remove(&mut self, name: &str) {
        self.headers.retain(|(each, _)| !each.eq_ignore_ascii_case(name));
    }

    pub fn set(&mut self, name: &str, value: impl Into<Vec<u8>>) {
        self.remove(name);
        self.headers.push((name.to_owned(), value.into()));
    }

    /// How the body is delimited, if the head says.
    pub fn framing(&self) -> Option<Framing> {
        if self
            .get("transfer-encoding")
            .is_some_and(|coding| coding.eq_ignore_ascii_case("chunked"))
        {
            return Some(Framing::Chunked);
        }
        self.get("content-length")?.trim().parse().ok().map(Framing::Length)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("{}\r\n", self.line).into_bytes();
        for (name, value) in &self.headers {
            bytes.extend([name.as_bytes(), b": ", value, b"\r\n"].concat());
        }
        bytes.extend(b"\r\n");
        bytes
    }

    /// The whole message, with this body.
    pub fn with_body(mut self, body: &[u8]) -> Vec<u8> {
        self.remove("transfer-encoding");
        self.set("Content-Length", body.len().to_string());
        [&self.encode(), body].concat()
    }
}

#[derive(Clone, Copy)]
pub(super) enum Framing {
    Length(usize),
    Chunked,
    UntilClose,
}

/// A whole body.
#[derive(Default)]
pub(super) struct Body {
    /// As it was sent, with any chunk framing.
    pub wire: Vec<u8>,
    pub content: Vec<u8>,
}

/// Where a reader is in a body.
#[derive(Clone, Copy)]
enum Place {
    Content { remaining: usize, chunked: bool },
    UntilClose,
    ChunkSize,
    ChunkEnd,
    Trailer,
    End,
}

impl From<Framing> for Place {
    fn from(framing: Framing) -> Self {
        match framing {
            Framing::Length(0) => Self::End,
            Framing::Length(remaining) => Self::Content {
                remaining,
                chunked: false,
            },
            Framing::Chunked => Self::ChunkSize,
            Framing::UntilClose => Self::UntilClose,
        }
    }
}

pub(super) struct Reader<R> {
    from: R,
    buffer: BytesMut,
}

impl<R: AsyncRead + Unpin> Reader<R> {
    pub fn new(from: R) -> Self {
        Self {
            from,
            buffer: BytesMut::new(),
        }
    }

    /// The next head, or nothing if the peer has closed the connection.
    pub async fn head(&mut self) -> io::Result<Option<Head>> {
        loop {
            if let Some((head, length)) = Head::parse(&self.buffer)? {
                self.buffer.advance(length);
                return Ok(Some(head));
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    /// A body as it was sent, in pieces as they arrive.
    pub fn pieces(&mut self, framing: Framing) -> impl Stream<Item = io::Result<Bytes>> {
        stream::try_unfold((self, Place::from(framing)), |(reader, place)| async move {
            Ok(reader.piece(place).await?.map(|(piece, next)| (piece, (reader, next))))
        })
    }

    pub async fn body(&mut self, framing: Framing) -> io::Result<Body> {
        let mut body = Body::default();
        let mut place = Place::from(framing);
        while let Some((piece, next)) = self.piece(place).await? {
            body.wire.extend_from_slice(&piece);
            if matches!(place, Place::Content { .. } | Place::UntilClose) {
                body.content.extend_from_slice(&piece);
            }
            place = next;
        }
        Ok(body)
    }

    /// The body of the next final reply.
    pub async fn reply(&mut self) -> io::Result<Vec<u8>> {
        loop {
            let head = self.head().await?.ok_or(io::ErrorKind::UnexpectedEof)?;
            if !head.is_interim() {
                return Ok(self.body(head.framing().unwrap_or(Framing::UntilClose)).await?.content);
            }
        }
    }

    async fn piece(&mut self, place: Place) -> io::Result<Option<(Bytes, Place)>> {
        Ok(Some(match place {
            Place::End => return Ok(None),
            Place::UntilClose if self.buffer.is_empty() && !self.fill().await? => return Ok(None),
            Place::UntilClose => (self.buffer.split().freeze(), place),
            Place::Content { remaining, chunked } => {
                let piece = self.up_to(remaining).await?;
                let next = match (remaining - piece.len(), chunked) {
                    (0, true) => Place::ChunkEnd,
                    (0, false) => Place::End,
                    (remaining, _) => Place::Content { remaining, chunked },
                };
                (piece, next)
            }
            Place::ChunkSize => {
                let line = self.line().await?;
                match httparse::parse_chunk_size(&line) {
                    Ok(httparse::Status::Complete((_, 0))) => (line, Place::Trailer),
                    Ok(httparse::Status::Complete((_, size))) => (
                        line,
                        Place::Content {
                            remaining: size as usize,
                            chunked: true,
                        },
                    ),
                    _ => return Err(malformed("bad chunk size")),
                }
            }
            Place::ChunkEnd => (self.line().await?, Place::ChunkSize),
            Place::Trailer => {
                let line = self.line().await?;
                let next = if line.trim_ascii().is_empty() {
                    Place::End
                } else {
                    Place::Trailer
                };
                (line, next)
            }
        }))
    }

    async fn up_to(&mut self, length: usize) -> io::Result<Bytes> {
        if self.buffer.is_empty() && !self.fill().await? {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(self.buffer.split_to(length.min(self.buffer.len())).freeze())
    }

    async fn line(&mut self) -> io::Result<Bytes> {
        loop {
            if let Some(end) = memchr::memchr(b'\n', &self.buffer) {
                return Ok(self.buffer.split_to(end + 1).freeze());
            }
            if !self.fill().await? {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }

    /// Reads more, unless the peer has closed the connection.
    async fn fill(&mut self) -> io::Result<bool> {
        if self.buffer.len() > MAX_HEAD_BYTES {
            return Err(malformed("an HTTP head of over 1 MB"));
        }
        self.buffer.reserve(CHUNK_BYTES);
        Ok(self.from.read_buf(&mut self.buffer).await? > 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_chunked_body_ends_where_the_next_request_begins() {
        let wire = "3;x=y\r\na\nb\r\n2\r\ncd\r\n0\r\nTrailer: 1\r\n\r\n";
        let text = format!("PUT /a?b HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{wire}GET /next HTTP/1.1\r\n\r\n");
        let mut reader = Reader::new(text.as_bytes());

        let head = reader.head().await.unwrap().unwrap();
        let body = reader.body(head.framing().unwrap()).await.unwrap();

        assert_eq!((head.method(), head.path()), ("PUT", "/a"));
        assert_eq!(body.content, b"a\nbcd");
        assert_eq!(body.wire, wire.as_bytes());
        assert_eq!(reader.head().await.unwrap().unwrap().path(), "/next");
    }

    #[tokio::test]
    async fn a_short_body_is_an_error() {
        assert!(Reader::new(&b"abc"[..]).body(Framing::Length(4)).await.is_err());
    }

    #[tokio::test]
    async fn a_head_is_sent_on_as_it_came() {
        let text = "PUT /x HTTP/1.1\r\nExpect: 100-continue\r\ncolumns: `名`,`b`\r\n\r\n";

        assert_eq!(
            Reader::new(text.as_bytes()).head().await.unwrap().unwrap().encode(),
            text.as_bytes()
        );
    }
}
