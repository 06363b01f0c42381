//! The client side of a TLS handshake.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::client::TlsStream;

use super::Tls;
use super::verifier::{Verifier, read_certificates};
use crate::{ConnectError, TlsError};

#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but the other provider needs a far larger C build"
)]
fn create_crypto_provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// For libraries that use the process's default provider. Calling it again is harmless.
pub fn install_crypto_provider() {
    let _ = create_crypto_provider().install_default();
}

#[derive(Debug, Clone)]
pub struct TlsConnector {
    config: Arc<ClientConfig>,
}

impl TlsConnector {
    /// Reads the files that `tls` names.
    pub fn new(tls: &Tls) -> Result<Self, TlsError> {
        let provider = create_crypto_provider();
        let verifier = Verifier::new(tls, provider.signature_verification_algorithms)?;
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default TLS versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let Some(identity) = &tls.identity else {
            return Ok(Self {
                config: Arc::new(builder.with_no_client_auth()),
            });
        };
        let key_error = |cause: String| TlsError::File {
            path: identity.key.clone(),
            cause,
        };
        let certificates = read_certificates(&identity.certificate)?;
        let key = PrivateKeyDer::from_pem_file(&identity.key).map_err(|error| key_error(error.to_string()))?;
        let config = builder
            .with_client_auth_cert(certificates, key)
            .map_err(|error| key_error(error.to_string()))?;
        Ok(Self {
            config: Arc::new(config),
        })
    }

    pub(crate) fn clone_config(&self) -> ClientConfig {
        ClientConfig::clone(&self.config)
    }

    pub async fn encrypt<S>(&self, host: &str, stream: S) -> Result<TlsStream<S>, ConnectError<io::Error>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let server_name = ServerName::try_from(host.to_owned())
            .map_err(|_| TlsError::Handshake(format!("`{host}` is not a valid host name")))?;
        let connector = tokio_rustls::TlsConnector::from(self.config.clone());
        connector
            .connect(server_name, stream)
            .await
            .map_err(ConnectError::classify)
    }
}
