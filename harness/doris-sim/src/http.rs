//! An HTTP/1.1 server connection that leaves `100 Continue`, early replies and lost replies to its caller.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use crate::tls::Stream;

const BAD_REQUEST: &[u8] = b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n";
const TLS_HANDSHAKE_RECORD: u8 = 0x16;
const MAX_HEAD_BYTES: u64 = 1 << 20;
/// How much of an unwanted body is read before closing. A client that sends more meets a write error.
const LINGER_BYTES: u64 = 1 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Head {
    pub method: String,
    pub path: String,
    pub query: String,
    headers: Vec<(String, String)>,
}

impl Head {
    fn parse(bytes: &[u8]) -> io::Result<Self> {
        let mut headers = [httparse::EMPTY_HEADER; 128];
        let mut request = httparse::Request::new(&mut headers);
        request.parse(bytes).map_err(malformed)?;
        let target = request.path.unwrap_or_default();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let headers = request.headers.iter().map(|header| {
            let value = str::from_utf8(header.value).map_err(malformed)?;
            Ok((header.name.to_ascii_lowercase(), value.to_owned()))
        });
        Ok(Self {
            method: request.method.unwrap_or_default().to_owned(),
            path: path.to_owned(),
            query: query.to_owned(),
            headers: headers.collect::<io::Result<_>>()?,
        })
    }

    /// By lower-case name. Doris does not tell an empty header from a missing one.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(key, value)| key == name && !value.is_empty())
            .map(|(_, value)| value.as_str())
    }

    pub fn says(&self, name: &str, value: &str) -> bool {
        self.header(name).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    pub fn segments(&self) -> Vec<String> {
        self.get_encoded_segments().map(decode).collect()
    }

    pub fn get_encoded_segments(&self) -> impl Iterator<Item = &str> {
        self.path.split('/').filter(|segment| !segment.is_empty())
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.query
            .split('&')
            .filter_map(|pair| pair.split_once('='))
            .find(|(key, _)| *key == name)
            .map(|(_, v)| decode(v))
    }

    /// The database and table, if this is a Stream Load.
    pub fn load_target(&self) -> Option<(String, String)> {
        let [api, database, table, action] = <[String; 4]>::try_from(self.segments()).ok()?;
        (self.method == "PUT" && api == "api" && action == "_stream_load").then_some((database, table))
    }

    pub fn credentials(&self) -> Option<(String, String)> {
        let encoded = self.header("authorization")?.strip_prefix("Basic ")?;
        let text = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        text.split_once(':')
            .map(|(user, password)| (user.to_owned(), password.to_owned()))
    }

    pub fn content_length(&self) -> Option<u64> {
        self.header("content-length")?.parse().ok()
    }

    pub fn is_chunked(&self) -> bool {
        self.says("transfer-encoding", "chunked")
    }

    fn has_body(&self) -> bool {
        self.is_chunked() || self.content_length().is_some_and(|length| length > 0)
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn malformed(error: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Response {
    Json(String),
    Text(String),
    Redirect(String),
    /// For any path that is not served. A status below 500 also answers a client's liveness probe.
    NotFound(String),
    BadRequest,
}

impl Response {
    pub fn json(body: &serde_json::Value) -> Self {
        Self::Json(format!("{body:#}"))
    }

    pub fn not_found(head: &Head) -> Self {
        Self::NotFound(format!(
            "{} {} is not implemented in doris-sim\n",
            head.method, head.path
        ))
    }
}

pub struct Connection {
    stream: BufReader<Stream>,
    body_unread: bool,
    closing: bool,
}

impl Connection {
    pub fn new(stream: Stream) -> Self {
        Self {
            stream: BufReader::with_capacity(256 << 10, stream),
            body_unread: false,
            closing: false,
        }
    }

    /// The next request, or `None` once the connection is over.
    pub fn next(&mut self) -> io::Result<Option<Head>> {
        if self.closing {
            // The client may be gone already.
            _ = self.stream.get_mut().close_output();
            return Ok(None);
        }
        // A handshake has no empty line to wait for.
        if self.stream.fill_buf()?.first() == Some(&TLS_HANDSHAKE_RECORD) {
            self.stream.get_mut().write_all(BAD_REQUEST)?;
            return Err(malformed("a TLS handshake on a plain port"));
        }
        let mut bytes = Vec::new();
        let mut limited = (&mut self.stream).take(MAX_HEAD_BYTES);
        while !bytes.ends_with(b"\n\r\n") && !bytes.ends_with(b"\n\n") {
            if limited.read_until(b'\n', &mut bytes)? == 0 {
                return Ok(None);
            }
        }
        let head = Head::parse(&bytes).inspect_err(|_| {
            _ = self.stream.get_mut().write_all(BAD_REQUEST);
        })?;
        self.body_unread = head.has_body();
        self.closing = head.says("connection", "close");
        Ok(Some(head))
    }

    /// Invites the body, unless some of it came with the headers, and passes it on in pieces.
    pub fn read_body(&mut self, head: &Head, take: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        if head.has_body() && head.says("expect", "100-continue") && self.stream.buffer().is_empty() {
            self.stream.get_mut().write_all(b"HTTP/1.1 100 Continue\r\n\r\n")?;
        }
        if head.is_chunked() {
            self.read_chunks(take)?;
        } else {
            self.read_exactly(head.content_length().unwrap_or(0), take)?;
        }
        self.body_unread = false;
        Ok(())
    }

    fn read_chunks(&mut self, take: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        loop {
            let Ok(httparse::Status::Complete((_, size))) = httparse::parse_chunk_size(&self.read_line()?) else {
                return Err(malformed("bad chunk size"));
            };
            self.read_exactly(size, take)?;
            while self.read_line()? != b"\r\n" {
                if size > 0 {
                    return Err(malformed("chunk longer than its size"));
                }
            }
            if size == 0 {
                return Ok(());
            }
        }
    }

    fn read_line(&mut self) -> io::Result<Vec<u8>> {
        let mut line = Vec::new();
        (&mut self.stream).take(MAX_HEAD_BYTES).read_until(b'\n', &mut line)?;
        if line.ends_with(b"\n") {
            Ok(line)
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    }

    fn read_exactly(&mut self, mut left: u64, take: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
        while left > 0 {
            let buffered = self.stream.fill_buf()?;
            let length = left.min(buffered.len() as u64) as usize;
            if length == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            take(&buffered[..length])?;
            self.stream.consume(length);
            left -= length as u64;
        }
        Ok(())
    }

    pub fn reply(&mut self, response: &Response) -> io::Result<()> {
        let (status, header, value, body) = match response {
            Response::Json(body) => ("200 OK", "Content-Type", "application/json", body.as_str()),
            Response::Text(body) => ("200 OK", "Content-Type", "text/plain", body.as_str()),
            Response::NotFound(body) => ("404 Not Found", "Content-Type", "text/plain", body.as_str()),
            Response::BadRequest => ("400 Bad Request", "Content-Type", "text/plain", ""),
            Response::Redirect(location) => ("307 Temporary Redirect", "Location", location.as_str(), ""),
        };
        self.closing |= self.body_unread;
        let close = if self.closing { "Connection: close\r\n" } else { "" };
        let length = body.len();
        let message =
            format!("HTTP/1.1 {status}\r\n{header}: {value}\r\nContent-Length: {length}\r\n{close}\r\n{body}");
        self.stream.get_mut().write_all(message.as_bytes())?;
        if self.body_unread {
            self.stream.get_mut().close_output()?;
            self.stream
                .get_ref()
                .socket
                .set_read_timeout(Some(Duration::from_secs(2)))?;
            io::copy(&mut (&mut self.stream).take(LINGER_BYTES), &mut io::sink())?;
        }
        Ok(())
    }
}
