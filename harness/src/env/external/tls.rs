//! The TLS settings of an environment file. Relative paths start at the file's directory.

use std::collections::BTreeMap;
use std::path::Path;

use cdcbench_connection::{DorisOptions, ListedAddress, Scheme, Tls, TlsOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::file::DorisEntry;
use crate::engine::{Address, DorisTls};
use crate::input::{self, BadInput, Scalar};

/// `sslmode`, `sslrootcert`, `sslcert` and `sslkey`, or the JDBC drivers' names for them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct TlsEntry(BTreeMap<String, Scalar>);

impl TlsEntry {
    fn read_options(&self, directory: &Path) -> Result<TlsOptions, BadInput> {
        let mut options = TlsOptions::default();
        for (name, Scalar(value)) in &self.0 {
            options
                .set(name, value)
                .map_err(|error| BadInput(format!("`{name}`: {error}")))?;
        }
        options.resolve_paths(directory);
        Ok(options)
    }
}

/// `host:port` or `https://host:port`.
#[derive(Debug, JsonSchema)]
#[schemars(with = "String")]
pub struct HttpEntry(ListedAddress);

impl HttpEntry {
    pub fn get_address(&self) -> Address {
        self.0.address.clone().into()
    }
}

impl<'de> Deserialize<'de> for HttpEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        input::from_text(deserializer, |text: &str| text.parse().map(Self).map_err(BadInput::new))
    }
}

pub(super) fn resolve_source_tls(entry: &TlsEntry, directory: &Path) -> Result<Tls, BadInput> {
    entry.read_options(directory)?.build().map_err(BadInput::new)
}

/// `entry` has at least one frontend.
pub(super) fn resolve_doris_tls(entry: &DorisEntry, directory: &Path) -> Result<DorisTls, BadInput> {
    let options = DorisOptions {
        frontends: entry.frontends.iter().map(|frontend| frontend.http.0.clone()).collect(),
        query_tls: entry.query_tls.read_options(directory)?,
        ca_certificate: entry.ca_certificate.as_ref().map(|path| directory.join(path)),
        ..DorisOptions::default()
    };
    let addresses = options.build().map_err(BadInput::new)?;
    let frontend_scheme = addresses.frontends[0].scheme;
    if addresses
        .frontends
        .iter()
        .any(|frontend| frontend.scheme != frontend_scheme)
    {
        return Err(BadInput::new(
            "`doris.frontends` mixes http:// and https://; use one scheme",
        ));
    }
    Ok(DorisTls {
        frontend_scheme,
        backend_scheme: if entry.plain_backends {
            Scheme::Http
        } else {
            frontend_scheme
        },
        http: addresses.http_tls,
        query: addresses.query_tls,
    })
}
