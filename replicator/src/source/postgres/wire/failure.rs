//! What can go wrong on a connection, and which of it passes by itself.

use std::io;
use std::time::Duration;

use crate::model::Error;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the connection to PostgreSQL failed: {0}")]
    Link(#[from] io::Error),
    #[error("PostgreSQL answered: {message} (SQLSTATE {code})")]
    Server { code: String, message: String },
    #[error("PostgreSQL sent a malformed {0}")]
    Malformed(&'static str),
    /// Cause and remedy of something that trying again cannot mend.
    #[error("{0}")]
    Refused(String),
}

impl Failure {
    pub fn silence(waited: Duration) -> Self {
        Self::Link(io::Error::new(
            io::ErrorKind::TimedOut,
            format!("no answer for {waited:?}"),
        ))
    }

    pub fn from_server(body: &[u8]) -> Self {
        let field = |kind| {
            body.split(|byte| *byte == 0)
                .find_map(|field| field.strip_prefix(&[kind]))
        };
        let text = |kind| field(kind).map(|text| String::from_utf8_lossy(text).into_owned());
        let message = (*b"MDH").into_iter().filter_map(text).collect::<Vec<_>>().join(". ");
        Self::Server {
            code: text(b'C').unwrap_or_default(),
            message,
        }
    }

    /// Whether the server's SQLSTATE starts with any of these codes or classes.
    pub fn is(&self, codes: &[&str]) -> bool {
        matches!(self, Self::Server { code, .. } if codes.iter().any(|start| code.starts_with(start)))
    }

    fn remedy(&self) -> Option<&'static str> {
        let remedies = [
            ("28", "check `username`, `password` and the server's pg_hba.conf"),
            ("3D", "check the database that `tables` names"),
            ("42501", "grant the privilege to the pipeline's account"),
            (
                "22",
                "correct the value in the source, or leave its table out with `tables.exclude`",
            ),
            ("42", "correct this on the server and start again"),
            ("0A", "correct this on the server and start again"),
            ("54", "correct this on the server and start again"),
        ];
        remedies
            .into_iter()
            .find(|(code, _)| self.is(&[code]))
            .map(|(_, remedy)| remedy)
    }
}

/// An object that is gone or already there means a race with DDL, which a fresh look at the catalog settles.
pub const RACED_WITH_DDL: &[&str] = &["42P01", "42703", "42704", "42710", "3F000"];

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match (&failure, failure.remedy()) {
            (Failure::Refused(_), _) => Self::Stop(failure.to_string()),
            (_, Some(remedy)) if !failure.is(RACED_WITH_DDL) => Self::stop(failure, remedy),
            _ => Self::retry(failure),
        }
    }
}
