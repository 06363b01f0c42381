//! The MySQL text protocol, with the few capabilities that old FEs advertise.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::ops::ControlFlow;
use std::sync::Arc;

use mysql_common::constants::{CapabilityFlags, ColumnType, StatusFlags};
use mysql_common::io::ParseBuf;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse};
use mysql_common::proto::MySerialize;
use mysql_common::scramble::scramble_native;

use super::Store;
use super::accounts::User;
use super::error_code::{CodedError, ErrorCode};
use super::query::{Completion, Request, Results, SERVER_VERSION, Session};
use super::schema::Column;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::rpc::NodeName;
use crate::sql;
use crate::tls::{Stream, TlsFiles};
use crate::value::{Type, row};

const CAPABILITIES: u32 = 0x8_8208;
const NATIVE_PASSWORD: &[u8] = b"mysql_native_password";
const UTF8: u8 = 33;
const BINARY: u8 = 63;
const MAX_PAYLOAD: usize = 0xFF_FFFF;
const FLUSH_BYTES: usize = 64 << 10;
const EOF: [u8; 5] = [0xFE, 0, 0, 2, 0];

const COM_QUIT: u8 = 0x01;
const COM_INIT_DB: u8 = 0x02;
const COM_QUERY: u8 = 0x03;
const COM_FIELD_LIST: u8 = 0x04;
const COM_PING: u8 = 0x0E;
const COM_STMT_PREPARE: u8 = 0x16;
const COM_RESET_CONNECTION: u8 = 0x1F;

pub fn serve(store: &Arc<Store>, frontend: NodeName, socket: TcpStream, tls: Option<&TlsFiles>) -> io::Result<()> {
    let stream = Stream::accept(socket, None)?;
    let mut wire = Wire {
        stream: BufReader::new(stream),
        out: Vec::new(),
        sequence: 0,
    };
    let mut session = match greet(store, &mut wire, frontend, tls) {
        Ok(session) => session,
        Err(error) => return wire.conclude(Err(CodedError::from_session_error(error))),
    };
    wire.conclude(Ok(Completion::from_affected_rows(0)))?;
    loop {
        let packet = wire.receive()?;
        let Some((&command, argument)) = packet.split_first().filter(|(command, _)| **command != COM_QUIT) else {
            break;
        };
        let outcome = handle_control_request(store, command, argument, &mut session, &mut wire);
        wire.conclude(outcome)?;
    }
    Ok(())
}

fn greet(store: &Store, wire: &mut Wire, frontend: NodeName, tls: Option<&TlsFiles>) -> Outcome<Session> {
    require!(
        store.state().cluster.has_frontend(frontend),
        "this FE is not ready: it has not been added to the cluster"
    );
    let random = uuid::Uuid::new_v4().simple().to_string();
    let nonce = &random.as_bytes()[..20];
    let terminated = [nonce, &[0]].concat();
    let mut capabilities = CapabilityFlags::from_bits_truncate(CAPABILITIES);
    capabilities.set(CapabilityFlags::CLIENT_SSL, tls.is_some());
    wire.send_packet(&HandshakePacket::new(
        10,
        SERVER_VERSION.as_bytes(),
        store.next_id() as u32,
        std::array::from_fn(|index| nonce[index]),
        Some(&terminated[8..]),
        capabilities,
        UTF8,
        StatusFlags::SERVER_STATUS_AUTOCOMMIT,
        Some(NATIVE_PASSWORD),
    ))?;
    let mut packet = wire.receive()?;
    if let Some(files) = tls.filter(|_| is_tls_request(&packet)) {
        wire.start_tls(files)?;
        packet = wire.receive()?;
    }
    // Clients set flags that the server did not offer, without sending the fields that go with them.
    if let Some(flags) = packet.first_chunk_mut() {
        *flags = (u32::from_le_bytes(*flags) & CAPABILITIES).to_le_bytes();
    }
    let response: HandshakeResponse<'_> = ParseBuf(&packet).parse(())?;
    let mut proof = response.scramble_buf().to_vec();
    if response
        .auth_plugin()
        .is_some_and(|plugin| *plugin != AuthPlugin::MysqlNativePassword)
    {
        wire.send_packet(&AuthSwitchRequest::new(NATIVE_PASSWORD, terminated.as_slice()))?;
        proof = wire.receive()?;
    }
    let user = text(response.user())?;
    let compute_proof = |user: &User| {
        scramble_native(nonce, user.password.as_bytes())
            .map(Vec::from)
            .unwrap_or_default()
    };
    let expected_proof = store.state().accounts.users.get(user).map(compute_proof);
    require!(expected_proof == Some(proof), "Access denied for user '{user}'");
    let mut session = store.open_session(frontend, user);
    if let Some(database) = response.db_name().filter(|name| !name.is_empty()) {
        store.use_database(&mut session, text(database)?)?;
    }
    Ok(session)
}

fn is_tls_request(packet: &[u8]) -> bool {
    let flags = packet.first_chunk().map_or(0, |flags| u32::from_le_bytes(*flags));
    CapabilityFlags::from_bits_truncate(flags).contains(CapabilityFlags::CLIENT_SSL)
}

fn text(bytes: &[u8]) -> Outcome<&str> {
    str::from_utf8(bytes).map_err(|_| doris_error!("Unknown character set: only UTF-8 is understood"))
}

fn handle_control_request(
    store: &Arc<Store>,
    command: u8,
    argument: &[u8],
    session: &mut Session,
    wire: &mut Wire,
) -> Result<Completion, CodedError> {
    let mut execute = |request: Request| match request {
        Request::Statement(sql::Statement::Use(_)) => store
            .execute(request, session, wire)
            .map_err(CodedError::from_session_error),
        _ => Ok(store.execute(request, session, wire)?),
    };
    match command {
        COM_QUERY => execute(Request::parse(text(argument)?)?),
        COM_INIT_DB => execute(Request::Statement(sql::Statement::Use(text(argument)?.to_owned()))),
        COM_PING => Ok(Completion::from_affected_rows(0)),
        // Only the interactive client's name completion asks.
        COM_FIELD_LIST => Ok(Completion::ResultSet),
        COM_RESET_CONNECTION => {
            // Many releases also forget the current database.
            *session = store.open_session(session.frontend, &session.user);
            Ok(Completion::from_affected_rows(0))
        }
        COM_STMT_PREPARE => {
            Err(DorisError::not_implemented("Unsupported command(COM_STMT_PREPARE): a prepared statement").into())
        }
        other => Err(DorisError::not_implemented(format_args!("Unsupported command({other}): this command")).into()),
    }
}

/// Frames packets straight into one buffer, since a stored row is already a packet's payload.
struct Wire {
    stream: BufReader<Stream>,
    out: Vec<u8>,
    sequence: u8,
}

impl Wire {
    fn start_tls(&mut self, files: &TlsFiles) -> io::Result<()> {
        let read_ahead = self.stream.buffer().to_vec();
        self.stream.consume(read_ahead.len());
        self.stream.get_mut().start_tls(files, &read_ahead)
    }

    fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut packet = Vec::new();
        loop {
            let mut header = [0; 4];
            self.stream.read_exact(&mut header)?;
            self.sequence = header[3].wrapping_add(1);
            let start = packet.len();
            let length = u32::from_le_bytes(header) as usize & MAX_PAYLOAD;
            packet.resize(start + length, 0);
            self.stream.read_exact(&mut packet[start..])?;
            if length < MAX_PAYLOAD {
                return Ok(packet);
            }
        }
    }

    fn push(&mut self, mut payload: &[u8]) {
        loop {
            let length = if payload.len() < MAX_PAYLOAD {
                payload.len()
            } else {
                MAX_PAYLOAD
            };
            self.out
                .extend_from_slice(&[length as u8, (length >> 8) as u8, (length >> 16) as u8, self.sequence]);
            self.out.extend_from_slice(&payload[..length]);
            self.sequence = self.sequence.wrapping_add(1);
            if length < MAX_PAYLOAD {
                return;
            }
            payload = &payload[length..];
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.get_mut().write_all(&self.out)?;
        self.out.clear();
        Ok(())
    }

    fn send_packet(&mut self, packet: &impl MySerialize) -> io::Result<()> {
        let mut payload = Vec::new();
        packet.serialize(&mut payload);
        self.push(&payload);
        self.flush()
    }

    fn conclude(&mut self, outcome: Result<Completion, CodedError>) -> io::Result<()> {
        match outcome {
            Ok(Completion::ResultSet) => self.push(&EOF),
            Ok(Completion::Done { affected_rows, info }) => {
                let mut ok = vec![0];
                row::push_length(affected_rows, &mut ok);
                ok.extend_from_slice(&[0, 2, 0, 0, 0]);
                if !info.is_empty() {
                    row::push(Some(info.as_bytes()), &mut ok);
                }
                self.push(&ok);
            }
            Err(CodedError {
                code: ErrorCode { number, state },
                error,
            }) => {
                let text = format!("#{state}{}", error.detailed());
                self.push(&[&[0xFF][..], &number.to_le_bytes(), text.as_bytes()].concat());
            }
        }
        self.flush()
    }
}

impl Results for Wire {
    fn start(&mut self, columns: &[Column]) -> Outcome<()> {
        let mut count = Vec::new();
        row::push_length(columns.len() as u64, &mut count);
        self.push(&count);
        columns.iter().for_each(|column| self.push(&definition(column)));
        self.push(&EOF);
        Ok(())
    }

    fn row(&mut self, cells: &[u8]) -> Outcome<ControlFlow<()>> {
        self.push(cells);
        if self.out.len() >= FLUSH_BYTES {
            self.flush()?;
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn definition(column: &Column) -> Vec<u8> {
    let (code, charset, length, decimals): (_, _, u32, _) = match column.ty {
        Type::Boolean => (ColumnType::MYSQL_TYPE_TINY, BINARY, 1, 0),
        Type::Integer { bits: 8 } => (ColumnType::MYSQL_TYPE_TINY, BINARY, 4, 0),
        Type::Integer { bits: 16 } => (ColumnType::MYSQL_TYPE_SHORT, BINARY, 6, 0),
        Type::Integer { bits: 32 } => (ColumnType::MYSQL_TYPE_LONG, BINARY, 11, 0),
        Type::Integer { bits: 64 } => (ColumnType::MYSQL_TYPE_LONGLONG, BINARY, 20, 0),
        Type::Float => (ColumnType::MYSQL_TYPE_FLOAT, BINARY, 12, 31),
        Type::Double => (ColumnType::MYSQL_TYPE_DOUBLE, BINARY, 22, 31),
        Type::Decimal { precision, scale } => (
            ColumnType::MYSQL_TYPE_NEWDECIMAL,
            BINARY,
            u32::from(precision) + 2,
            scale,
        ),
        Type::Date => (ColumnType::MYSQL_TYPE_DATE, BINARY, 10, 0),
        Type::DateTime { scale } => (ColumnType::MYSQL_TYPE_DATETIME, BINARY, 26, scale),
        Type::Integer { .. } | Type::Char { .. } | Type::Varchar { .. } => {
            (ColumnType::MYSQL_TYPE_STRING, UTF8, 255, 0)
        }
        Type::String => (ColumnType::MYSQL_TYPE_BLOB, UTF8, 255, 0),
        Type::Json => (ColumnType::MYSQL_TYPE_JSON, UTF8, 255, 0),
    };
    let mut packet = Vec::new();
    for text in ["def", "", "", "", &column.name, &column.name] {
        row::push(Some(text.as_bytes()), &mut packet);
    }
    packet.extend_from_slice(&[0x0C, charset, 0]);
    packet.extend_from_slice(&length.to_le_bytes());
    packet.extend_from_slice(&[code as u8, 0, 0, decimals, 0, 0]);
    packet
}
