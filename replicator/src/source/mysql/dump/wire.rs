//! The packets of the client protocol, read piece by piece so that none has to fit in memory.

use std::io::{self, ErrorKind};

use bytes::{Buf, BytesMut};
use futures_util::FutureExt;
use mysql_async::{DriverError, ServerError};
use mysql_common::proto::MySerialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::source::mysql::binlog::little_endian;
use crate::source::mysql::connect::Failure;

pub const OK_MARKER: u8 = 0x00;
pub const ERROR_MARKER: u8 = 0xFF;

const FRAME_HEADER_BYTES: usize = 4;
/// A frame of this length is followed by another frame of the same packet.
const MAX_FRAME_BYTES: usize = 0xFF_FFFF;
const BUFFER_BYTES: usize = 128 << 10;

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub struct Wire {
    socket: Box<dyn Socket>,
    buffer: BytesMut,
    next_sequence_number: u8,
    unread_frame_bytes: usize,
    has_next_frame: bool,
}

impl Wire {
    pub fn new(socket: Box<dyn Socket>, next_sequence_number: u8) -> Self {
        Self {
            socket,
            buffer: BytesMut::new(),
            next_sequence_number,
            unread_frame_bytes: 0,
            has_next_frame: false,
        }
    }

    /// The socket and the next sequence number, for the switch to TLS.
    pub fn into_parts(self) -> (Box<dyn Socket>, u8) {
        (self.socket, self.next_sequence_number)
    }

    /// Sends a command and waits for its OK packet.
    pub async fn execute(&mut self, command: &[u8]) -> Result<(), Failure> {
        self.send_command(command).await?;
        self.read_ok().await
    }

    pub async fn send_command(&mut self, command: &[u8]) -> Result<(), Failure> {
        self.next_sequence_number = 0;
        self.write_packet(command).await
    }

    pub async fn write_packet(&mut self, mut payload: &[u8]) -> Result<(), Failure> {
        let mut frames = Vec::new();
        loop {
            let (frame, rest) = payload.split_at(payload.len().min(MAX_FRAME_BYTES));
            frames.extend_from_slice(&frame.len().to_le_bytes()[..3]);
            frames.push(self.next_sequence_number);
            frames.extend_from_slice(frame);
            self.next_sequence_number = self.next_sequence_number.wrapping_add(1);
            payload = rest;
            if frame.len() < MAX_FRAME_BYTES {
                break;
            }
        }
        self.socket.write_all(&frames).await.map_err(wrap_io_error)?;
        self.socket.flush().await.map_err(wrap_io_error)
    }

    pub async fn read_ok(&mut self) -> Result<(), Failure> {
        let packet = self.read_packet().await?;
        if packet.first() == Some(&OK_MARKER) {
            Ok(())
        } else {
            Err(reject_packet(packet))
        }
    }

    /// Reads a small packet whole. An error packet is returned as the server's error.
    pub async fn read_packet(&mut self) -> Result<Vec<u8>, Failure> {
        let marker = self.start_packet().await?;
        let mut packet = vec![marker];
        self.read_rest(&mut packet).await?;
        Ok(packet)
    }

    /// Starts the next packet, and consumes and returns its first byte. The previous one must be read to its end.
    #[inline]
    pub async fn start_packet(&mut self) -> Result<u8, Failure> {
        self.start_frame().await?;
        if self.unread_frame_bytes == 0 {
            return Err(reject_packet(Vec::new()));
        }
        if self.buffer.is_empty() {
            self.fill_buffer().await?;
        }
        self.unread_frame_bytes -= 1;
        let marker = self.buffer.get_u8();
        if marker == ERROR_MARKER {
            let mut body = Vec::new();
            self.read_rest(&mut body).await?;
            return Err(parse_server_error(&body));
        }
        Ok(marker)
    }

    #[inline]
    pub async fn read_rest(&mut self, out: &mut Vec<u8>) -> Result<(), Failure> {
        self.read_up_to(usize::MAX, out).await
    }

    /// Appends `max_bytes` bytes of the current packet to `out`, or fewer if the packet ends first.
    #[inline]
    pub async fn read_up_to(&mut self, mut max_bytes: usize, out: &mut Vec<u8>) -> Result<(), Failure> {
        while max_bytes > 0 && (self.unread_frame_bytes > 0 || self.has_next_frame) {
            if self.unread_frame_bytes == 0 {
                self.start_frame().await?;
            } else if self.buffer.is_empty() {
                self.fill_buffer().await?;
            }
            let length = max_bytes.min(self.unread_frame_bytes).min(self.buffer.len());
            out.extend_from_slice(&self.buffer[..length]);
            self.buffer.advance(length);
            self.unread_frame_bytes -= length;
            max_bytes -= length;
        }
        Ok(())
    }

    /// Buffers what has arrived, without waiting, and returns whether that holds the whole next packet.
    #[inline]
    pub fn try_buffer_packet(&mut self) -> Result<bool, Failure> {
        while !self.has_whole_packet() {
            if self.buffer.len() >= BUFFER_BYTES || self.fill_buffer().now_or_never().transpose()?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn has_whole_packet(&self) -> bool {
        let header_and_body = self.buffer.split_at_checked(FRAME_HEADER_BYTES);
        header_and_body.is_some_and(|(header, body)| body.len() >= get_frame_length(header))
    }

    #[inline]
    async fn start_frame(&mut self) -> Result<(), Failure> {
        while self.buffer.len() < FRAME_HEADER_BYTES {
            self.fill_buffer().await?;
        }
        self.unread_frame_bytes = get_frame_length(&self.buffer);
        self.has_next_frame = self.unread_frame_bytes == MAX_FRAME_BYTES;
        let sequence_number = self.buffer[3];
        let is_error = self.buffer.get(FRAME_HEADER_BYTES) == Some(&ERROR_MARKER);
        // A server that kills a connection numbers its error packet from zero.
        if sequence_number != self.next_sequence_number && !is_error {
            return Err(Failure::Driver(DriverError::PacketOutOfOrder.into()));
        }
        self.next_sequence_number = sequence_number.wrapping_add(1);
        self.buffer.advance(FRAME_HEADER_BYTES);
        Ok(())
    }

    /// Safe to cancel.
    async fn fill_buffer(&mut self) -> Result<(), Failure> {
        self.buffer.reserve(BUFFER_BYTES);
        match self.socket.read_buf(&mut self.buffer).await.map_err(wrap_io_error)? {
            0 => Err(wrap_io_error(io::Error::new(
                ErrorKind::UnexpectedEof,
                "the server closed the connection",
            ))),
            _ => Ok(()),
        }
    }
}

#[inline]
fn get_frame_length(header: &[u8]) -> usize {
    little_endian(&header[..3]) as usize
}

pub fn serialize(packet: &impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

pub fn wrap_io_error(error: io::Error) -> Failure {
    Failure::Driver(error.into())
}

pub fn reject_packet(payload: Vec<u8>) -> Failure {
    Failure::Driver(DriverError::UnexpectedPacket { payload }.into())
}

/// `body` is an error code, an SQLSTATE after `#` unless the handshake is unfinished, and a message.
fn parse_server_error(body: &[u8]) -> Failure {
    let Some((code, rest)) = body.split_first_chunk() else {
        return reject_packet(body.to_vec());
    };
    let state_and_message = rest.strip_prefix(b"#").and_then(|rest| rest.split_at_checked(5));
    let (state, message) = state_and_message.unwrap_or((b"HY000", rest));
    Failure::Driver(mysql_async::Error::Server(ServerError {
        code: u16::from_le_bytes(*code),
        state: String::from_utf8_lossy(state).into_owned(),
        message: String::from_utf8_lossy(message).into_owned(),
    }))
}
