//! The `kafka` block of an environment file. Relative paths start at the file's directory.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::file::{Commands, Password};
use crate::engine::{Account, Address};
use crate::env::kafka::KafkaCluster;
use crate::input::{BadInput, OneOrMany};
use crate::model::{ConnectEndpoint, KafkaClientIdentity, KafkaSasl, KafkaSecurity, KafkaTls, SaslMechanism};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KafkaEntry {
    /// Bootstrap servers. In faults they are `kafka1` and on, in this order.
    brokers: OneOrMany<Address>,
    tls: Option<TlsEntry>,
    sasl: Option<SaslEntry>,
    /// Of the run's topics. By default, as many as there are live brokers, up to 3.
    pub replication_factor: Option<NonZeroU32>,
    /// Without it, a run starts a Connect worker of its own.
    connect: Option<ConnectEntry>,
    #[serde(default)]
    pub commands: Commands,
}

/// PEM files. `tls: {}` trusts the system's CAs.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct TlsEntry {
    ca_certificate: Option<PathBuf>,
    /// For brokers that require a client certificate.
    certificate: Option<PathBuf>,
    /// Unencrypted PKCS#8.
    key: Option<PathBuf>,
    #[serde(default)]
    skip_host_name_verification: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SaslEntry {
    mechanism: SaslMechanism,
    user: String,
    password: Password,
}

/// Its workers must have Debezium's connectors, and use the same brokers.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct ConnectEntry {
    /// Of the REST API, such as `https://connect.example:8083`.
    url: String,
    /// For HTTP basic authentication.
    user: Option<String>,
    #[serde(default)]
    password: Password,
    /// A PEM file of the CAs to trust, in place of the system's.
    ca_certificate: Option<PathBuf>,
}

/// A [`KafkaEntry`] after its checks.
#[derive(Clone, Debug)]
pub struct KafkaEndpoints {
    pub cluster: KafkaCluster,
    pub connect: Option<ConnectEndpoint>,
}

impl KafkaEntry {
    pub(super) fn resolve(&self, directory: &Path) -> Result<KafkaEndpoints, BadInput> {
        if self.brokers.0.is_empty() {
            return Err(BadInput::new("`kafka.brokers` needs at least one address"));
        }
        let security = KafkaSecurity {
            tls: self.tls.as_ref().map(|tls| tls.resolve(directory)).transpose()?,
            sasl: self.sasl.as_ref().map(|sasl| KafkaSasl {
                mechanism: sasl.mechanism,
                account: sasl.password.build_account(&sasl.user),
            }),
        };
        Ok(KafkaEndpoints {
            cluster: KafkaCluster {
                brokers: self.brokers.0.clone(),
                security,
            },
            connect: self
                .connect
                .as_ref()
                .map(|entry| entry.resolve(directory))
                .transpose()?,
        })
    }
}

impl TlsEntry {
    fn resolve(&self, directory: &Path) -> Result<KafkaTls, BadInput> {
        let certificate = find_file(directory, self.certificate.as_deref(), "kafka.tls.certificate")?;
        let key = find_file(directory, self.key.as_deref(), "kafka.tls.key")?;
        if certificate.is_some() != key.is_some() {
            return Err(BadInput::new(
                "`kafka.tls` needs both `certificate` and `key`, or neither",
            ));
        }
        Ok(KafkaTls {
            ca_certificate: find_file(directory, self.ca_certificate.as_deref(), "kafka.tls.ca_certificate")?,
            client_identity: certificate
                .zip(key)
                .map(|(certificate, key)| KafkaClientIdentity { certificate, key }),
            verifies_host_name: !self.skip_host_name_verification,
        })
    }
}

impl ConnectEntry {
    fn resolve(&self, directory: &Path) -> Result<ConnectEndpoint, BadInput> {
        let is_plain_http_url = |url: &Url| {
            let has_credentials = !url.username().is_empty() || url.password().is_some();
            matches!(url.scheme(), "http" | "https") && !has_credentials
        };
        let url = self.url.parse().ok().filter(is_plain_http_url).ok_or_else(|| {
            BadInput::new("write `kafka.connect.url` as http://HOST:PORT or https://HOST:PORT, with no account in it")
        })?;
        let account: Option<Account> = self.user.as_ref().map(|user| self.password.build_account(user));
        Ok(ConnectEndpoint {
            url,
            account,
            ca_certificate: find_file(
                directory,
                self.ca_certificate.as_deref(),
                "kafka.connect.ca_certificate",
            )?,
        })
    }
}

fn find_file(directory: &Path, relative_path: Option<&Path>, key: &str) -> Result<Option<PathBuf>, BadInput> {
    let Some(path) = relative_path.map(|path| directory.join(path)) else {
        return Ok(None);
    };
    std::fs::File::open(&path).map_err(|error| BadInput(format!("`{key}`: {}: {error}", path.display())))?;
    Ok(Some(path))
}
