//! Why a server could not be read.

use std::time::Duration;

use cdcbench_connection::{ConnectError, TlsError};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Network(#[from] std::io::Error),
    #[error("the account logs in with {0}; use one with mysql_native_password or caching_sha2_password")]
    LoginMethod(String),
    #[error("{}", root_cause(.0))]
    Postgres(#[from] tokio_postgres::Error),
    #[error("{0}: {1}")]
    Scan(String, Box<ReadError>),
    #[error("{}; {}", .0, .0.describe_remediation("`sslmode=disable`", "`sslrootcert`"))]
    Tls(#[from] TlsError),
    #[error("no answer within {} s", .0.as_secs())]
    Silent(Duration),
    #[error("the server's answer has an unexpected shape; is it the kind of server that was named?")]
    Shape,
    #[error("cannot keep unmatched rows in {}: {}", std::env::temp_dir().display(), .0)]
    Spill(std::io::Error),
    #[error("the comparison ended early: {0}")]
    Ended(#[from] tokio::task::JoinError),
}

impl<E: Into<ReadError>> From<ConnectError<E>> for ReadError {
    fn from(error: ConnectError<E>) -> Self {
        match error {
            ConnectError::Tls(error) => Self::Tls(error),
            ConnectError::Other(error) => error.into(),
        }
    }
}

/// The driver wraps the message that says what happened in ones that do not.
fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
