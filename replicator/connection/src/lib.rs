//! Endpoints and TLS for every connection to a source or to Doris.
//!
//! [`TlsOptions`] reads every spelling of a TLS setting into a [`Tls`], and [`DorisOptions`] does the same for a
//! cluster. [`mysql`], [`postgres`] and [`HttpClient`] open connections that honour the result, and [`TlsConnector`]
//! and [`mysql_login`] serve the clients that speak a wire protocol themselves. [`QueryConnector`] finds and
//! opens Doris's MySQL port.

mod address;
mod doris;
mod endpoint;
mod error;
mod http;
pub mod mysql;
pub mod mysql_login;
pub mod postgres;
mod query;
mod tls;

pub use address::{Address, HttpAddress, ListedAddress, Scheme};
pub use doris::{DorisAddresses, DorisOptions};
pub use endpoint::{Endpoint, Engine};
pub use error::{ConnectError, OptionError, TlsError, format_causes};
pub use http::{HttpClient, Stream, parse_redirect};
pub use query::{
    FRESH_READ_SETTINGS, QueryConnectError, QueryConnection, QueryConnector, QueryPort, QueryPortOrigin, ResultSet,
    parse_backend_address,
};
pub use tls::{ClientIdentity, Tls, TlsConnector, TlsMode, TlsOptions, install_crypto_provider};
