//! Checks a server's certificate as strictly as the mode requires.

use std::path::Path;
use std::sync::LazyLock;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, RootCertStore, SignatureScheme};

use super::{Tls, TlsMode};
use crate::TlsError;

/// Loaded on first use, since most processes never verify against them.
static SYSTEM_ROOTS: LazyLock<Vec<CertificateDer<'static>>> =
    LazyLock::new(|| rustls_native_certs::load_native_certs().certs);

#[derive(Debug)]
pub(crate) enum Roots {
    System,
    Listed(Vec<CertificateDer<'static>>),
}

impl Roots {
    pub fn load(tls: &Tls) -> Result<Self, TlsError> {
        match &tls.roots {
            Some(path) => read_certificates(path).map(Self::Listed),
            None => Ok(Self::System),
        }
    }

    pub fn get_certificates(&self) -> &[CertificateDer<'static>] {
        match self {
            Self::System => &SYSTEM_ROOTS,
            Self::Listed(certificates) => certificates,
        }
    }
}

pub(super) fn read_certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, TlsError> {
    let file_error = |cause: String| TlsError::File {
        path: path.to_owned(),
        cause,
    };
    let certificates = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|error| file_error(error.to_string()))?;
    if certificates.is_empty() {
        return Err(file_error("it holds no certificate".to_owned()));
    }
    Ok(certificates)
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// With `None`, not even handshake signatures are checked. That would prove nothing, and would reject the X.509
    /// version 1 certificates that `openssl x509 -req` makes.
    roots: Option<Roots>,
    checks_host_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn new(tls: &Tls, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, TlsError> {
        let roots = if tls.mode >= TlsMode::VerifyCa {
            Some(Roots::load(tls)?)
        } else {
            None
        };
        Ok(Self {
            roots,
            checks_host_name: tls.mode == TlsMode::VerifyIdentity,
            algorithms,
        })
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(roots) = self.roots.as_ref().map(Roots::get_certificates) else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        // A self-signed certificate is usually marked as a CA, which path validation rejects for a server.
        let is_pinned = roots.iter().any(|root| root == certificate);
        if !is_pinned {
            let mut store = RootCertStore::empty();
            store.add_parsable_certificates(roots.iter().map(|root| CertificateDer::from(root.as_ref())));
            verify_server_cert_signed_by_trust_anchor(&parsed, &store, intermediates, now, self.algorithms.all)?;
        }
        if self.checks_host_name {
            verify_server_name(&parsed, host_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        match self.roots {
            Some(_) => crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms),
            None => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
