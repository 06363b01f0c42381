//! Connects and authenticates.

use cdcbench_connection::mysql_login::{Login, LoginError, LoginStep};
use cdcbench_connection::{Address, ConnectError, TlsConnector, TlsError};
use tokio::net::TcpStream;

use super::wire::Wire;
use crate::{Endpoint, ReadError};

pub(super) async fn log_in(endpoint: &Endpoint) -> Result<Wire, ReadError> {
    let Address { host, port } = &endpoint.address;
    let socket = TcpStream::connect((host.as_str(), *port)).await?;
    socket.set_nodelay(true)?;
    let mut wire = Wire::new(socket, 0);
    let mut login = Login::new(wire.receive().await?, &endpoint.tls, endpoint.expose_password())?;
    if let Some(request) = login.build_tls_request() {
        wire.send(&request).await?;
        let encrypted = TlsConnector::new(&endpoint.tls)?.encrypt(host, wire.stream).await;
        let stream = encrypted.map_err(|error| match error {
            ConnectError::Other(cause) if let Some(error) = TlsError::find_mysql_error_packet(&cause) => {
                ConnectError::Tls(error)
            }
            error => error,
        })?;
        wire = Wire::new(stream, wire.sequence);
    }
    wire.send(&login.build_response(&endpoint.user)).await?;
    loop {
        match login.handle_packet(wire.receive().await?)? {
            LoginStep::Send(packet) => wire.send(&packet).await?,
            LoginStep::Receive => {}
            LoginStep::Done => return Ok(wire),
        }
    }
}

impl From<LoginError> for ReadError {
    fn from(error: LoginError) -> Self {
        match error {
            LoginError::Tls(error) => Self::Tls(error),
            LoginError::UnsupportedPlugin(name) => Self::LoginMethod(name),
            LoginError::UnexpectedPacket(_) => Self::Shape,
        }
    }
}
