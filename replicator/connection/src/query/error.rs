//! Why no query port could be used, and what to change in the pipeline file.

use std::fmt;
use std::time::Duration;

use mysql_async::DriverError;

use crate::{Address, ConnectError, HttpAddress, TlsError};

/// Too many connections (three codes), a server that is shutting down, and Doris's code for everything else.
const TRANSIENT_LOGIN_CODES: [u16; 5] = [1040, 1203, 1226, 1053, 1105];

const JDBC_URL_REMEDIATION: &str = "set the sink's `jdbc-url` to jdbc:mysql://HOST:PORT, with an address at which a frontend's `query_port` is reached";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueryPortOrigin {
    JdbcUrl,
    /// A frontend has listed the port.
    Listed,
    /// No frontend lists the port to this account.
    Default,
}

#[derive(Debug, Clone)]
pub struct QueryPort {
    pub address: Address,
    pub origin: QueryPortOrigin,
}

impl fmt::Display for QueryPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let origin = match self.origin {
            QueryPortOrigin::JdbcUrl => "from `jdbc-url`",
            QueryPortOrigin::Listed => "the port that Doris lists",
            QueryPortOrigin::Default => "the default, since Doris does not list its port to this account",
        };
        write!(f, "Doris's MySQL port at {} ({origin})", self.address)
    }
}

/// Each message ends with its remediation.
#[derive(Debug, thiserror::Error)]
pub enum QueryConnectError {
    #[error("cannot ask frontend {frontend} for its MySQL port: {cause}; check `fenodes`, or set `jdbc-url`")]
    FrontendUnavailable { frontend: HttpAddress, cause: String },
    #[error(
        "{frontend} lists no nodes of a Doris cluster; `fenodes` must name a frontend's `http_port`, 8030 by default. \
         If a proxy hides `/api/backends`, {JDBC_URL_REMEDIATION}"
    )]
    NotFrontend { frontend: HttpAddress },
    #[error("{port} does not answer: {cause}; {JDBC_URL_REMEDIATION}")]
    Unreachable { port: QueryPort, cause: String },
    /// The server is starting, stopping or at its limit of connections.
    #[error("{port} accepts no session now: {cause}")]
    Busy { port: QueryPort, cause: String },
    #[error("frontend {frontend}: {error}; {}", error.describe_frontend_remediation())]
    FrontendTls { frontend: HttpAddress, error: TlsError },
    #[error("frontend {frontend} requires HTTPS; write `fenodes: {target}`")]
    HttpsRequired { frontend: HttpAddress, target: HttpAddress },
    #[error("frontend {frontend} refused the account: {cause}; check the sink's `username` and `password`")]
    FrontendDenied { frontend: HttpAddress, cause: String },
    #[error("{port}: {error}; {}", describe_tls_remediation(error))]
    Tls { port: QueryPort, error: TlsError },
    #[error(
        "{port} refused the account: {cause}; check the sink's `username` and `password` and the hosts that the \
         account may connect from, or if that is another server, {JDBC_URL_REMEDIATION}"
    )]
    Denied { port: QueryPort, cause: String },
    #[error("{port} is not the cluster of `fenodes`: {cause}; {JDBC_URL_REMEDIATION}")]
    OtherServer { port: QueryPort, cause: &'static str },
}

impl QueryConnectError {
    pub fn is_permanent(&self) -> bool {
        !matches!(
            self,
            Self::FrontendUnavailable { .. } | Self::Unreachable { .. } | Self::Busy { .. }
        )
    }

    /// Whether a frontend answers over HTTP while the port that was inferred for it does not.
    pub fn is_inferred_port_unreachable(&self) -> bool {
        matches!(self, Self::Unreachable { port, .. } if port.origin != QueryPortOrigin::JdbcUrl)
    }
}

fn describe_tls_remediation(error: &TlsError) -> String {
    error.describe_remediation(
        "`doris.tls.excluded-protocols: mysql` and no `sslMode` in `jdbc-url`",
        "the `sslrootcert` parameter of `jdbc-url`",
    )
}

impl QueryPort {
    pub(super) fn describe_timeout(&self, timeout: Duration) -> QueryConnectError {
        QueryConnectError::Unreachable {
            port: self.clone(),
            cause: format!("no reply in {} s", timeout.as_secs()),
        }
    }

    pub(super) fn describe_login_error(&self, error: ConnectError<mysql_async::Error>) -> QueryConnectError {
        let port = self.clone();
        match error {
            ConnectError::Tls(error) => QueryConnectError::Tls { port, error },
            ConnectError::Other(mysql_async::Error::Server(error)) if TRANSIENT_LOGIN_CODES.contains(&error.code) => {
                QueryConnectError::Busy {
                    port,
                    cause: error.message,
                }
            }
            ConnectError::Other(mysql_async::Error::Server(error)) => QueryConnectError::Denied {
                port,
                cause: error.message,
            },
            ConnectError::Other(mysql_async::Error::Driver(
                error @ (DriverError::CleartextPluginDisabled | DriverError::UnknownAuthPlugin { .. }),
            )) => QueryConnectError::Denied {
                port,
                cause: error.to_string(),
            },
            ConnectError::Other(error) => QueryConnectError::Unreachable {
                port,
                cause: error.to_string(),
            },
        }
    }
}
