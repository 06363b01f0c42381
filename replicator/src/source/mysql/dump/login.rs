//! Connects and authenticates for the binlog, with the same TLS modes and plugins as the driver's connections.

use cdcbench_connection::mysql_login::{Login, LoginError, LoginStep};
use cdcbench_connection::{ConnectError, TlsConnector};
use mysql_async::DriverError;
use secrecy::ExposeSecret;
use tokio::net::TcpStream;

use super::wire::{Wire, reject_packet, wrap_io_error};
use crate::config::Server;
use crate::model::{Error, Result};
use crate::source::mysql::connect::{Failure, describe_tls_error};

pub async fn connect(server: &Server) -> Result<Wire> {
    tokio::time::timeout(server.connect_timeout, log_in(server))
        .await
        .map_err(|_| Failure::Silence)?
}

async fn log_in(server: &Server) -> Result<Wire> {
    let socket = TcpStream::connect((server.host.as_str(), server.port))
        .await
        .map_err(wrap_io_error)?;
    socket.set_nodelay(true).map_err(wrap_io_error)?;
    let mut wire = Wire::new(Box::new(socket), 0);
    let greeting = wire.read_packet().await?;
    let describe_error = |error| describe_login_error(server, error);
    let mut login = Login::new(&greeting, &server.tls, server.password.expose_secret()).map_err(describe_error)?;
    if let Some(request) = login.build_tls_request() {
        wire.write_packet(&request).await?;
        wire = start_tls(wire, server).await?;
    }
    wire.write_packet(&login.build_response(&server.username)).await?;
    loop {
        match login
            .handle_packet(&wire.read_packet().await?)
            .map_err(describe_error)?
        {
            LoginStep::Send(packet) => wire.write_packet(&packet).await?,
            LoginStep::Receive => {}
            LoginStep::Done => return Ok(wire),
        }
    }
}

async fn start_tls(wire: Wire, server: &Server) -> Result<Wire> {
    let (socket, next_sequence_number) = wire.into_parts();
    let connector = TlsConnector::new(&server.tls).map_err(|error| describe_tls_error(server, &error))?;
    match connector.encrypt(&server.host, socket).await {
        Ok(socket) => Ok(Wire::new(Box::new(socket), next_sequence_number)),
        Err(ConnectError::Tls(error)) => Err(describe_tls_error(server, &error)),
        Err(ConnectError::Other(error)) => Err(wrap_io_error(error).into()),
    }
}

fn describe_login_error(server: &Server, error: LoginError) -> Error {
    match error {
        LoginError::Tls(error) => describe_tls_error(server, &error),
        LoginError::UnsupportedPlugin(name) => Failure::Driver(DriverError::UnknownAuthPlugin { name }.into()).into(),
        LoginError::UnexpectedPacket(packet) => reject_packet(packet).into(),
    }
}
