//! What is required of TLS, and the client that enforces it.

mod connector;
mod options;
mod verifier;

use std::path::PathBuf;
use std::str::FromStr;

pub use connector::{TlsConnector, install_crypto_provider};
pub use options::TlsOptions;
pub(crate) use options::parse_flag;
pub(crate) use verifier::Roots;

use crate::{Engine, OptionError};

/// Ordered from the least to the most strict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
pub enum TlsMode {
    Disabled,
    /// Encrypt if the server offers it.
    #[default]
    Preferred,
    /// Encrypt, and accept any certificate.
    Required,
    /// The certificate must chain to a trusted root.
    VerifyCa,
    /// It must also name the host.
    VerifyIdentity,
}

impl TlsMode {
    /// The spelling that the drivers of `engine` accept.
    pub fn get_name(self, engine: Engine) -> &'static str {
        let (libpq_name, mysql_name) = match self {
            Self::Disabled => ("disable", "DISABLED"),
            Self::Preferred => ("prefer", "PREFERRED"),
            Self::Required => ("require", "REQUIRED"),
            Self::VerifyCa => ("verify-ca", "VERIFY_CA"),
            Self::VerifyIdentity => ("verify-full", "VERIFY_IDENTITY"),
        };
        if engine == Engine::Postgres {
            libpq_name
        } else {
            mysql_name
        }
    }
}

impl FromStr for TlsMode {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        match text.to_ascii_lowercase().replace('_', "-").as_str() {
            "disable" | "disabled" => Ok(Self::Disabled),
            "allow" | "prefer" | "preferred" => Ok(Self::Preferred),
            "require" | "required" | "trust" => Ok(Self::Required),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" | "verify-identity" => Ok(Self::VerifyIdentity),
            _ => Err(OptionError(
                "a TLS mode is disable, prefer, require, verify-ca or verify-full".to_owned(),
            )),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Tls {
    pub mode: TlsMode,
    /// A PEM file of trusted roots. `None` trusts the system's.
    pub roots: Option<PathBuf>,
    pub identity: Option<ClientIdentity>,
}

/// PEM files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClientIdentity {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Tls {
    pub fn from_mode(mode: TlsMode) -> Self {
        Self {
            mode,
            ..Self::default()
        }
    }

    pub fn is_required(&self) -> bool {
        self.mode >= TlsMode::Required
    }

    /// The driver properties from which [`TlsOptions`] rebuilds this value. The default has none.
    pub fn list_properties(&self, engine: Engine) -> Vec<(&'static str, String)> {
        let mut properties = Vec::new();
        if self.mode != TlsMode::default() {
            let name = if engine == Engine::Postgres {
                "sslmode"
            } else {
                "sslMode"
            };
            properties.push((name, self.mode.get_name(engine).to_owned()));
        }
        if let Some(roots) = &self.roots {
            properties.push(("sslrootcert", roots.display().to_string()));
        }
        if let Some(identity) = &self.identity {
            properties.push(("sslcert", identity.certificate.display().to_string()));
            properties.push(("sslkey", identity.key.display().to_string()));
        }
        properties
    }

    /// [`Self::list_properties`] as the query of a URL, with its `?`. The default gives an empty string.
    pub fn to_url_query(&self, engine: Engine) -> String {
        let mut serializer = url::form_urlencoded::Serializer::new(String::new());
        let query = serializer.extend_pairs(self.list_properties(engine)).finish();
        if query.is_empty() { query } else { format!("?{query}") }
    }
}
