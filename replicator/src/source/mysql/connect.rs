//! Opens connections, and sorts the driver's errors by what happens next.

use cdcbench_connection::{ConnectError, Engine, TlsError, mysql};
use mysql_async::{Conn, DriverError, OptsBuilder, ServerError};

use crate::config::Server;
use crate::model::Error;

/// The servers' own ceiling. One row event can be this large.
const MAX_PACKET: usize = 1 << 30;

/// Too many connections, shutdown, lost links, lock and statement timeouts, killed queries, want of memory, a table
/// rebuilt under a read, and a server taken offline.
const TRANSIENT: &[u16] = &[
    1037, 1038, 1040, 1041, 1043, 1047, 1053, 1080, 1129, 1135, 1152, 1158, 1159, 1160, 1161, 1184, 1203, 1205, 1213,
    1226, 1317, 1412, 1615, 1927, 1969, 3024, 3032, 3169, 4031,
];

#[derive(Debug)]
pub enum Failure {
    Driver(mysql_async::Error),
    Silence,
}

impl From<mysql_async::Error> for Failure {
    fn from(error: mysql_async::Error) -> Self {
        Self::Driver(error)
    }
}

impl Failure {
    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Driver(mysql_async::Error::Server(error)) => Some(error.code),
            _ => None,
        }
    }

    pub fn is_denied(&self) -> bool {
        matches!(self.code(), Some(1044 | 1045 | 1142 | 1143 | 1227))
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let Failure::Driver(error) = failure else {
            return Self::retry("the source did not answer in time");
        };
        match error {
            mysql_async::Error::Server(error) if is_transient(&error) => {
                Self::retry(format!("the source answered: {error}"))
            }
            mysql_async::Error::Server(error) => {
                Self::stop(format!("the source answered: {error}"), remedy(error.code))
            }
            mysql_async::Error::Driver(DriverError::UnknownAuthPlugin { name }) => Self::stop(
                format!("the account signs in by {name}, which is not supported"),
                // MySQL also answers a name that it does not know with a method picked at random.
                "check `username` and `password`, and use mysql_native_password or caching_sha2_password",
            ),
            error => Self::retry(format!("the connection to the source failed: {error}")),
        }
    }
}

fn is_transient(error: &ServerError) -> bool {
    // Aurora reports its patches, restarts and scaling under this generic code.
    const UNKNOWN_ERROR: u16 = 1105;
    let asks_for_retry = error.code == UNKNOWN_ERROR && error.message.trim_end_matches('.').ends_with("Please retry");
    asks_for_retry || TRANSIENT.contains(&error.code)
}

fn remedy(code: u16) -> &'static str {
    match code {
        1045 | 1130 | 1524 | 1698 | 1820 | 1862 | 3118 | 4151 => {
            "check `username` and `password`, and that the account may connect"
        }
        1044 | 1142 | 1143 | 1227 => "grant the account SELECT, REPLICATION SLAVE and REPLICATION CLIENT",
        1236 => {
            "if another client has this `server-id`, choose a different one; \
             if the binlog is gone or the server was replaced, start with --start-over to copy every table again"
        }
        3159 => "set `jdbc.properties.sslMode` to REQUIRED or stricter",
        _ => "put that right and start again",
    }
}

pub async fn open(server: &Server) -> Result<Conn, Error> {
    let endpoint = server.to_endpoint(Engine::MySql);
    let options = OptsBuilder::default()
        .max_allowed_packet(Some(MAX_PACKET))
        .stmt_cache_size(0);
    let outcome = tokio::time::timeout(server.connect_timeout, mysql::connect(&endpoint, options)).await;
    outcome.map_err(|_| Failure::Silence)?.map_err(|error| match error {
        ConnectError::Tls(error) => describe_tls_error(server, &error),
        ConnectError::Other(error) => Failure::Driver(error).into(),
    })
}

pub fn describe_tls_error(server: &Server, error: &TlsError) -> Error {
    let remediation =
        error.describe_remediation("`jdbc.properties.sslMode: DISABLED`", "`jdbc.properties.sslrootcert`");
    Error::stop(
        format_args!("source {}: {error}", server.to_endpoint(Engine::MySql).address),
        remediation,
    )
}
