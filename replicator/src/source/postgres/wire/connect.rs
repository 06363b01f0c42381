//! Opening a connection: TCP, TLS, start-up and authentication.

use std::io;
use std::time::Duration;

use cdcbench_connection::postgres::{MIN_VERSION, VERSION_AND_POOLER_QUERY};
use cdcbench_connection::{ConnectError, TlsConnector, TlsError, TlsMode};
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
use postgres_protocol::message::frontend;
use secrecy::ExposeSecret;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{Connection, Cursor, Failure, Frames, Outcome, Socket};
use crate::config::Server;

const PATIENCE: Duration = Duration::from_secs(60);

/// Values must print alike in a read and in the stream, whatever the server, database or role sets.
const SETTINGS: &[(&str, &str)] = &[
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, YMD"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("extra_float_digits", "3"),
    ("bytea_output", "hex"),
    ("search_path", "pg_catalog"),
    ("statement_timeout", "0"),
    ("idle_in_transaction_session_timeout", "0"),
    ("default_transaction_isolation", "read committed"),
    ("default_transaction_read_only", "off"),
    ("synchronous_commit", "local"),
    // Fail, rather than leave out the rows that a policy hides.
    ("row_security", "off"),
    ("jit", "off"),
];

/// These exist from versions 14 and 17. An older server would reject a start-up message that names them.
const DISABLE_NEWER_TIMEOUTS: &str = "\
    SELECT set_config(name, '0', false) FROM unnest('{idle_session_timeout, transaction_timeout}'::text[]) name
    WHERE current_setting(name, true) <> '0'";

const UNDEFINED_OBJECT: &str = "42704";

#[derive(Debug, Clone, Copy)]
pub enum Purpose<'a> {
    Sql,
    /// With the `application_name` by which this replicator knows its own sender.
    Replication(&'a str),
}

#[derive(Debug, Clone)]
pub struct Connector {
    pub server: Server,
    pub database: String,
}

impl Connector {
    pub async fn connect(&self, purpose: Purpose<'_>) -> Outcome<Connection> {
        let Server {
            host,
            port,
            connect_timeout,
            ..
        } = &self.server;
        let opened = tokio::time::timeout(*connect_timeout, self.open(purpose)).await;
        opened
            .unwrap_or_else(|_| Err(Failure::silence(*connect_timeout)))
            .map_err(|failure| match failure {
                Failure::Link(error) => io::Error::new(error.kind(), format!("{host}:{port}: {error}")).into(),
                // PgBouncer's words for a setting that it does not track.
                Failure::Server { message, .. } if message.contains("unsupported startup parameter") => {
                    self.describe_pooler(&message)
                }
                // Every supported release knows all of `SETTINGS`.
                Failure::Server { code, message } if code == UNDEFINED_OBJECT => self.describe_old_release(&message),
                other => other,
            })
    }

    async fn open(&self, purpose: Purpose<'_>) -> Outcome<Connection> {
        let tcp = TcpStream::connect((self.server.host.as_str(), self.server.port)).await?;
        tcp.set_nodelay(true)?;
        let (reader, writer) = tokio::io::split(self.secure(tcp).await?);
        let mut connection = Connection {
            frames: Frames::new(reader),
            writer,
            patience: PATIENCE,
            version: 0,
        };
        let mut parameters = vec![("user", self.server.username.as_str()), ("database", &self.database)];
        parameters.extend_from_slice(SETTINGS);
        parameters.extend(match purpose {
            // A read that queues for a lock would hold up those behind it.
            Purpose::Sql => [("application_name", "cdcbench"), ("lock_timeout", "2s")],
            Purpose::Replication(name) => [("application_name", name), ("replication", "database")],
        });
        connection
            .send(|out| frontend::startup_message(parameters, out))
            .await?;
        self.authenticate(&mut connection).await?;
        connection.version = self.fetch_supported_version(&mut connection).await?;
        connection.query(DISABLE_NEWER_TIMEOUTS).await?;
        Ok(connection)
    }

    /// Changes nothing in the session, which a pooler would hand to its next client.
    async fn fetch_supported_version(&self, connection: &mut Connection) -> Outcome<u32> {
        let [version, is_pooled] = connection.row(VERSION_AND_POOLER_QUERY).await?;
        let version = version.parse().map_err(|_| Failure::Malformed("version number"))?;
        if is_pooled == "t" {
            return Err(self.describe_pooler("the start-up parameters did not reach the server"));
        }
        if version < MIN_VERSION {
            return Err(self.describe_old_release(&format!("it is version {version}")));
        }
        Ok(version)
    }

    fn describe_pooler(&self, evidence: &str) -> Failure {
        let Server { host, port, .. } = &self.server;
        Failure::Refused(format!(
            "{host}:{port} is a connection pooler ({evidence}); set `hostname` and `port` to PostgreSQL itself"
        ))
    }

    fn describe_old_release(&self, evidence: &str) -> Failure {
        let Server { host, port, .. } = &self.server;
        Failure::Refused(format!(
            "PostgreSQL at {host}:{port} is too old ({evidence}); upgrade it to {MIN_VERSION} or later"
        ))
    }

    async fn secure(&self, mut tcp: TcpStream) -> Outcome<Box<dyn Socket>> {
        let Server { host, port, tls, .. } = &self.server;
        if tls.mode == TlsMode::Disabled {
            return Ok(Box::new(tcp));
        }
        let mut request = bytes::BytesMut::new();
        frontend::ssl_request(&mut request);
        tcp.write_all(&request).await?;
        match tcp.read_u8().await? {
            b'S' => {}
            b'N' if tls.is_required() => return Err(self.describe_tls_error(&TlsError::NotOffered)),
            b'N' => return Ok(Box::new(tcp)),
            b'E' => return Err(io::Error::other("the server cannot take a connection now").into()),
            _ => {
                let message = format!("{host}:{port} is not a PostgreSQL server; check `hostname` and `port`");
                return Err(Failure::Refused(message));
            }
        }
        let connector = TlsConnector::new(tls).map_err(|error| self.describe_tls_error(&error))?;
        match connector.encrypt(host, tcp).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(ConnectError::Tls(error)) => Err(self.describe_tls_error(&error)),
            Err(ConnectError::Other(error)) => Err(error.into()),
        }
    }

    fn describe_tls_error(&self, error: &TlsError) -> Failure {
        let Server { host, port, .. } = &self.server;
        let remediation = error.describe_remediation("`jdbc.properties.sslmode`", "`jdbc.properties.sslrootcert`");
        Failure::Refused(format!("source {host}:{port}: {error}; {remediation}"))
    }

    async fn authenticate(&self, connection: &mut Connection) -> Outcome<()> {
        let password = self.server.password.expose_secret().as_bytes();
        let mut scram = None;
        loop {
            let request = match connection.receive().await? {
                (b'R', body) => body.to_vec(),
                (b'E', body) => return Err(Failure::from_server(body)),
                (b'Z', _) if scram.is_none() => return Ok(()),
                (b'Z', _) => return Err(Failure::Malformed("SCRAM exchange, which it did not finish")),
                _ => continue,
            };
            let mut request = Cursor::new(&request);
            match (request.u32()?, &mut scram) {
                (0, _) => {}
                (3, _) => connection.send(|out| frontend::password_message(password, out)).await?,
                (5, _) => {
                    let hash = md5_hash(self.server.username.as_bytes(), password, request.u32()?.to_be_bytes());
                    connection
                        .send(|out| frontend::password_message(hash.as_bytes(), out))
                        .await?;
                }
                (10, _) => {
                    let first = scram
                        .insert(ScramSha256::new(password, ChannelBinding::unsupported()))
                        .message();
                    connection
                        .send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, first, out))
                        .await?;
                }
                (11, Some(exchange)) => {
                    exchange.update(request.rest())?;
                    connection
                        .send(|out| frontend::sasl_response(exchange.message(), out))
                        .await?;
                }
                (12, Some(exchange)) => {
                    exchange.finish(request.rest())?;
                    scram = None;
                }
                _ => {
                    let remedy = "allow scram-sha-256, md5 or cert for this account in pg_hba.conf";
                    return Err(Failure::Refused(format!(
                        "PostgreSQL asks for an unsupported way to log in; {remedy}"
                    )));
                }
            }
        }
    }
}
