//! Errors in options and in connecting.

use std::error::Error;
use std::io;
use std::path::PathBuf;

use rustls::{AlertDescription, InvalidMessage};

use crate::DorisOptions;

/// `error` and each of its sources, on one line.
pub fn format_causes(error: &dyn Error) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// An invalid option or URL. The text never repeats the value, which may hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct OptionError(pub(crate) String);

impl From<OptionError> for String {
    fn from(error: OptionError) -> Self {
        error.0
    }
}

/// A TLS failure that a retry cannot clear.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("cannot use {} for TLS: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("the server does not offer TLS")]
    NotOffered,
    #[error("the TLS handshake failed: {0}")]
    Handshake(String),
    #[error("the server accepts none of the offered TLS versions and ciphers ({0})")]
    Incompatible(String),
}

impl TlsError {
    /// What to change. `mode_option` and `roots_option` are named as the caller's file spells them.
    pub fn describe_remediation(&self, mode_option: &str, roots_option: &str) -> String {
        match self {
            Self::File { .. } => {
                "give the path of an unencrypted PEM file (`keytool -exportcert -rfc` writes one from a Java key store)"
                    .to_owned()
            }
            Self::NotOffered => format!("enable TLS on the server, or allow plain text with {mode_option}"),
            Self::Incompatible(_) => format!(
                "enable TLS 1.2 with an ECDHE cipher on the server (Oracle's builds of MySQL 5.7 have none), or use \
                 plain text with {mode_option}"
            ),
            Self::Handshake(cause) if cause.to_lowercase().contains("expired") => {
                "renew the server's certificate".to_owned()
            }
            Self::Handshake(cause)
                if cause.contains("CaUsedAsEndEntity") || cause.contains("UnsupportedCertVersion") =>
            {
                "give the server an X.509 version 3 certificate with `basicConstraints=CA:FALSE`".to_owned()
            }
            Self::Handshake(_) => format!(
                "name the CA that signed the server's certificate in {roots_option}, and connect by a host name in \
                 that certificate"
            ),
        }
    }

    /// What to change in a pipeline file's `sink` after a failure of HTTPS.
    pub fn describe_https_remediation(&self) -> String {
        self.describe_remediation(
            "`http://` before its address",
            &format!("`{}`", DorisOptions::CA_CERTIFICATE_KEY),
        )
    }

    /// As [`Self::describe_https_remediation`], for an address in `fenodes`.
    pub fn describe_frontend_remediation(&self) -> String {
        match self {
            Self::NotOffered => {
                "list the frontend's `https_port` in `fenodes`, or write `http://` there to connect unencrypted"
                    .to_owned()
            }
            _ => self.describe_https_remediation(),
        }
    }

    /// Finds a rejection by either side among the causes of `error`. Corrupt or missing bytes are no rejection.
    pub(crate) fn find_rejection(error: &(dyn Error + 'static)) -> Option<Self> {
        match find_rustls_error(error)? {
            rustls::Error::DecryptError
            | rustls::Error::InvalidMessage(_)
            | rustls::Error::AlertReceived(AlertDescription::InternalError | AlertDescription::BadRecordMac) => None,
            rejection @ (rustls::Error::PeerIncompatible(_)
            | rustls::Error::AlertReceived(
                AlertDescription::HandshakeFailure
                | AlertDescription::ProtocolVersion
                | AlertDescription::InsufficientSecurity,
            )) => Some(Self::Incompatible(rejection.to_string())),
            rejection => Some(Self::Handshake(rejection.to_string())),
        }
    }

    /// Finds the plain packet "Bad handshake", which MySQL built with yaSSL sends in place of an alert. Its first byte
    /// is a length that TLS reads as a record type, so only the version after it is invalid.
    pub fn find_mysql_error_packet(error: &io::Error) -> Option<Self> {
        let cause = find_rustls_error(error)?;
        let is_packet = matches!(
            cause,
            rustls::Error::InvalidMessage(InvalidMessage::UnknownProtocolVersion)
        );
        is_packet.then(|| Self::Incompatible("it answered with a plain error packet".to_owned()))
    }

    /// As [`Self::find_rejection`], for a handshake that starts at the first byte, which a plain server answers in text.
    pub(crate) fn find_in_direct_handshake(error: &(dyn Error + 'static)) -> Option<Self> {
        match find_rustls_error(error)? {
            rustls::Error::InvalidMessage(InvalidMessage::InvalidContentType) => Some(Self::NotOffered),
            _ => Self::find_rejection(error),
        }
    }
}

fn find_rustls_error<'a>(mut error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    loop {
        if let Some(rustls_error) = error.downcast_ref() {
            return Some(rustls_error);
        }
        // `io::Error::source` skips the error that it wraps.
        error = match error.downcast_ref::<io::Error>() {
            Some(io_error) => io_error.get_ref()?,
            None => error.source()?,
        };
    }
}

/// Why a connection failed: TLS, or else the driver's own error `E`.
#[derive(Debug, thiserror::Error)]
pub enum ConnectError<E> {
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Other(E),
}

impl<E: Error + 'static> ConnectError<E> {
    pub(crate) fn classify(error: E) -> Self {
        TlsError::find_rejection(&error).map_or(Self::Other(error), Self::Tls)
    }
}
