//! Connections to MariaDB, MySQL and Doris through `mysql_async`.

use std::path::Path;

use mysql_async::{ClientIdentity, Conn, DriverError, IoError, OptsBuilder, SslOpts};
use rustls::RootCertStore;

use crate::tls::Roots;
use crate::{ConnectError, Endpoint, Tls, TlsConnector, TlsError, TlsMode, install_crypto_provider};

/// Adds the address, account, database and TLS settings of `endpoint` to `options`, and connects.
pub async fn connect(endpoint: &Endpoint, options: OptsBuilder) -> Result<Conn, ConnectError<mysql_async::Error>> {
    let options = options
        .ip_or_hostname(&endpoint.address.host)
        .tcp_port(endpoint.address.port)
        .user(Some(&endpoint.user))
        .pass(Some(endpoint.expose_password()))
        .db_name(endpoint.database())
        .prefer_socket(false);
    let ssl_options = build_ssl_options(&endpoint.tls)?;
    let tls_options = options.clone().ssl_opts(ssl_options);
    match Conn::new(tls_options.clone()).await.map_err(classify_error) {
        // Any release sends its error packet after a handshake that stalled, so one failure is no proof.
        Err(ConnectError::Tls(TlsError::Incompatible(_))) => Conn::new(tls_options).await.map_err(classify_error),
        Err(ConnectError::Tls(TlsError::NotOffered)) if !endpoint.tls.is_required() => {
            Conn::new(options).await.map_err(classify_error)
        }
        outcome => outcome,
    }
}

fn classify_error(error: mysql_async::Error) -> ConnectError<mysql_async::Error> {
    let tls_error = match &error {
        mysql_async::Error::Driver(DriverError::NoClientSslFlagFromServer) => Some(TlsError::NotOffered),
        mysql_async::Error::Io(IoError::Tls(cause)) => Some(TlsError::Handshake(cause.to_string())),
        mysql_async::Error::Io(IoError::Io(cause)) => {
            TlsError::find_rejection(cause).or_else(|| TlsError::find_mysql_error_packet(cause))
        }
        _ => None,
    };
    tls_error.map_or(ConnectError::Other(error), ConnectError::Tls)
}

/// The driver takes no verifier from outside, so its own is given the same roots and the same checks.
fn build_ssl_options(tls: &Tls) -> Result<Option<SslOpts>, TlsError> {
    if tls.mode == TlsMode::Disabled {
        return Ok(None);
    }
    install_crypto_provider();
    let mut options = SslOpts::default();
    if let Some(identity) = &tls.identity {
        // This names the file at fault, which the driver's errors do not.
        TlsConnector::new(tls)?;
        let certificate = read_file(&identity.certificate)?;
        let key = read_file(&identity.key)?;
        options = options.with_client_identity(Some(ClientIdentity::new(certificate.into(), key.into())));
    }
    if tls.mode < TlsMode::VerifyCa {
        return Ok(Some(options.with_danger_accept_invalid_certs(true)));
    }
    if tls.mode == TlsMode::VerifyCa {
        // The driver ignores a wrong host name by finding this word in the error. Current rustls no longer writes it,
        // but quotes the expected name, and does so only once the chain has been verified.
        options = options
            .with_danger_skip_domain_validation(true)
            .with_danger_tls_hostname_override(Some("NotValidForName"));
    }
    let roots = Roots::load(tls)?;
    let valid_roots = roots
        .get_certificates()
        .iter()
        .filter(|&root| RootCertStore::empty().add(root.clone()).is_ok());
    let encoded_roots = valid_roots.map(|root| root.to_vec().into()).collect();
    Ok(Some(
        options.with_disable_built_in_roots(true).with_root_certs(encoded_roots),
    ))
}

fn read_file(path: &Path) -> Result<Vec<u8>, TlsError> {
    std::fs::read(path).map_err(|error| TlsError::File {
        path: path.to_owned(),
        cause: error.to_string(),
    })
}
