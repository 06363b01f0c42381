//! Connections to PostgreSQL through `tokio_postgres`.

use std::error::Error;

use tokio_postgres::config::SslMode;
use tokio_postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{ConnectError, Endpoint, Tls, TlsConnector, TlsError, TlsMode};

/// The oldest major release that cdcbench can read or run scenarios on.
pub const MIN_VERSION: u32 = 13;

/// Returns the server's major release, and whether a pooler stands between it and the client. The server behind a
/// pooler never sees the client's start-up message, so the pooler has to `SET` the `application_name` from it.
pub const VERSION_AND_POOLER_QUERY: &str = "\
    SELECT pg_catalog.current_setting('server_version_num')::int / 10000, source <> 'client'
    FROM pg_catalog.pg_settings WHERE name = 'application_name'";

/// Returns the client, and the future that must be polled for it to make progress.
pub async fn connect(
    endpoint: &Endpoint,
    application_name: &str,
) -> Result<
    (
        Client,
        impl Future<Output = Result<(), tokio_postgres::Error>> + Send + use<>,
    ),
    ConnectError<tokio_postgres::Error>,
> {
    let mut config = Config::new();
    config.host(&endpoint.address.host).port(endpoint.address.port);
    config.user(&endpoint.user).application_name(application_name);
    if endpoint.password.is_some() {
        config.password(endpoint.expose_password());
    }
    if let Some(database) = endpoint.database() {
        config.dbname(database);
    }
    let (ssl_mode, connector) = match endpoint.tls.mode {
        TlsMode::Disabled => (SslMode::Disable, TlsConnector::new(&Tls::default())?),
        TlsMode::Preferred => (SslMode::Prefer, TlsConnector::new(&endpoint.tls)?),
        _ => (SslMode::Require, TlsConnector::new(&endpoint.tls)?),
    };
    config.ssl_mode(ssl_mode);
    config
        .connect(MakeRustlsConnect::new(connector.clone_config()))
        .await
        .map_err(classify_error)
}

fn classify_error(error: tokio_postgres::Error) -> ConnectError<tokio_postgres::Error> {
    // The driver has no type for this cause.
    let is_not_offered = error
        .source()
        .is_some_and(|cause| cause.to_string() == "server does not support TLS");
    if is_not_offered {
        TlsError::NotOffered.into()
    } else {
        ConnectError::classify(error)
    }
}
