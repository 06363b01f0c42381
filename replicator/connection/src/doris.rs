//! The addresses of a Doris cluster and the TLS that each of its protocols needs, from a pipeline file's `sink`.
//!
//! The `doris.*` keys are those of the Doris connectors for Flink, Spark and Kafka.

use std::path::PathBuf;

use crate::tls::parse_flag;
use crate::{Address, Engine, HttpAddress, ListedAddress, OptionError, Scheme, Tls, TlsMode, TlsOptions};

/// What a file says about reaching Doris.
#[derive(Debug, Clone, Default)]
pub struct DorisOptions {
    pub frontends: Vec<ListedAddress>,
    pub backends: Vec<ListedAddress>,
    pub query_addresses: Vec<Address>,
    /// The parameters of `jdbc-url`.
    pub query_tls: TlsOptions,
    pub enable_tls: Option<bool>,
    pub ca_certificate: Option<PathBuf>,
    pub skips_hostname_verification: bool,
    pub excludes_http: bool,
    pub excludes_mysql: bool,
}

/// How each node is reached.
#[derive(Debug, Clone)]
pub struct DorisAddresses {
    pub frontends: Vec<HttpAddress>,
    pub backends: Vec<HttpAddress>,
    /// The frontends' MySQL-protocol addresses.
    pub query_addresses: Vec<Address>,
    /// For every `https` address, a redirect's included.
    pub http_tls: Tls,
    /// For the MySQL protocol.
    pub query_tls: Tls,
}

impl DorisOptions {
    pub const CA_CERTIFICATE_KEY: &str = "doris.tls.ca-certificate-path";

    /// The keys that [`Self::set`] accepts.
    pub const SINK_KEYS: [&str; 7] = [
        "fenodes",
        "benodes",
        "jdbc-url",
        "doris.enable.tls",
        Self::CA_CERTIFICATE_KEY,
        "doris.tls.skip-hostname-verification",
        "doris.tls.excluded-protocols",
    ];

    /// An empty `value` leaves the option as it is.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), OptionError> {
        if value.is_empty() {
            return Ok(());
        }
        match key {
            "fenodes" => self.frontends = split_list(value).map(str::parse).collect::<Result<_, _>>()?,
            "benodes" => self.backends = split_list(value).map(str::parse).collect::<Result<_, _>>()?,
            "jdbc-url" => self.set_jdbc_url(value)?,
            "doris.enable.tls" => self.enable_tls = Some(parse_flag(value)?),
            Self::CA_CERTIFICATE_KEY => self.ca_certificate = Some(value.into()),
            "doris.tls.skip-hostname-verification" => self.skips_hostname_verification = parse_flag(value)?,
            "doris.tls.excluded-protocols" => self.exclude_protocols(value)?,
            _ => return Err(OptionError(format!("`{key}` is not a connection option"))),
        }
        Ok(())
    }

    fn set_jdbc_url(&mut self, url: &str) -> Result<(), OptionError> {
        let (location, query) = url.split_once('?').unwrap_or((url, ""));
        let after_scheme = location.split_once("://").map_or(location, |(_, remainder)| remainder);
        let authorities = after_scheme.split('/').next().unwrap_or_default();
        for authority in split_list(authorities) {
            let address = Address::parse(authority, Some(Engine::Doris.get_default_port()));
            let invalid = || OptionError("expected jdbc:mysql://host:9030".to_owned());
            self.query_addresses.push(address.ok_or_else(invalid)?);
        }
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            if TlsOptions::is_option(&name) {
                self.query_tls.set(&name, &value)?;
            }
        }
        Ok(())
    }

    fn exclude_protocols(&mut self, protocols: &str) -> Result<(), OptionError> {
        for protocol in split_list(protocols) {
            match protocol.to_ascii_lowercase().as_str() {
                "http" => self.excludes_http = true,
                "mysql" => self.excludes_mysql = true,
                "thrift" | "arrowflight" => {}
                _ => return Err(OptionError("expected http, mysql, thrift or arrowflight".to_owned())),
            }
        }
        Ok(())
    }

    /// Once anything asks for TLS, every connection is verified unless the file exempts it by name.
    pub fn build(self) -> Result<DorisAddresses, OptionError> {
        let lists_https = self
            .frontends
            .iter()
            .chain(&self.backends)
            .any(|node| node.scheme == Some(Scheme::Https));
        let is_tls_requested = lists_https || self.enable_tls.unwrap_or(self.ca_certificate.is_some());
        let verified_mode = if self.skips_hostname_verification {
            TlsMode::VerifyCa
        } else {
            TlsMode::VerifyIdentity
        };
        let ca_certificate = self.ca_certificate.filter(|_| is_tls_requested);

        let mut query_tls = self.query_tls.build()?;
        // `https://` says nothing about the MySQL protocol, so it yields to a mode that `jdbc-url` chose.
        let keeps_own_mode = query_tls.mode != TlsMode::Preferred && self.enable_tls != Some(true);
        if is_tls_requested && !self.excludes_mysql && !keeps_own_mode {
            query_tls.mode = query_tls.mode.max(verified_mode);
        }
        if query_tls.mode >= TlsMode::VerifyCa && query_tls.roots.is_none() {
            query_tls.roots.clone_from(&ca_certificate);
        }

        let default_scheme = if is_tls_requested && !self.excludes_http {
            Scheme::Https
        } else {
            Scheme::Http
        };
        let apply_default_scheme = |node: ListedAddress| HttpAddress {
            scheme: node.scheme.unwrap_or(default_scheme),
            address: node.address,
        };
        Ok(DorisAddresses {
            frontends: self.frontends.into_iter().map(apply_default_scheme).collect(),
            backends: self.backends.into_iter().map(apply_default_scheme).collect(),
            query_addresses: self.query_addresses,
            http_tls: Tls {
                mode: verified_mode,
                roots: ca_certificate,
                identity: None,
            },
            query_tls,
        })
    }
}

fn split_list(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_addresses(lines: &str) -> Result<DorisAddresses, OptionError> {
        let mut options = DorisOptions::default();
        for (key, value) in lines.lines().filter_map(|line| line.split_once(": ")) {
            options.set(key, value)?;
        }
        options.build()
    }

    #[test]
    fn an_address_is_plain_only_if_nothing_asks_for_tls_or_the_file_exempts_it() {
        for (lines, expected) in [
            ("fenodes: a:1, http://[::1]:2/", "http://a:1 http://[::1]:2"),
            (
                "fenodes: https://a,b:2\nbenodes: c:3,http://d:4",
                "https://a:443 https://b:2 https://c:3 http://d:4",
            ),
            ("fenodes: a:1\nbenodes: https://c:3", "https://a:1 https://c:3"),
            ("fenodes: a:1\ndoris.enable.tls: true", "https://a:1"),
            ("fenodes: a:1\ndoris.tls.ca-certificate-path: ca.pem", "https://a:1"),
            ("fenodes: https://a:1\ndoris.enable.tls: false", "https://a:1"),
            (
                "fenodes: a:1\ndoris.enable.tls: true\ndoris.tls.excluded-protocols: thrift,http",
                "http://a:1",
            ),
        ] {
            let addresses = build_addresses(lines).unwrap();
            let nodes = addresses
                .frontends
                .iter()
                .chain(&addresses.backends)
                .map(ToString::to_string);
            assert_eq!(Vec::from_iter(nodes).join(" "), expected, "{lines}");
        }
    }

    #[test]
    fn the_mysql_protocol_is_verified_under_https_unless_the_file_names_another_mode() {
        for (lines, expected) in [
            ("fenodes: a:1", TlsMode::Preferred),
            (
                "fenodes: a:1\njdbc-url: jdbc:mysql://a/d?x=1&sslMode=VERIFY_CA",
                TlsMode::VerifyCa,
            ),
            ("fenodes: https://a:1", TlsMode::VerifyIdentity),
            (
                "fenodes: https://a:1\ndoris.tls.skip-hostname-verification: true",
                TlsMode::VerifyCa,
            ),
            (
                "fenodes: https://a:1\njdbc-url: jdbc:mysql://a?useSSL=true",
                TlsMode::VerifyIdentity,
            ),
            (
                "fenodes: https://a:1\njdbc-url: jdbc:mysql://a?sslMode=REQUIRED",
                TlsMode::Required,
            ),
            (
                "fenodes: https://a:1\njdbc-url: jdbc:mysql://a?useSSL=false",
                TlsMode::Disabled,
            ),
            (
                "doris.enable.tls: true\njdbc-url: jdbc:mysql://a?useSSL=false",
                TlsMode::VerifyIdentity,
            ),
            (
                "doris.enable.tls: true\ndoris.tls.excluded-protocols: mysql",
                TlsMode::Preferred,
            ),
        ] {
            assert_eq!(build_addresses(lines).unwrap().query_tls.mode, expected, "{lines}");
        }
    }

    #[test]
    fn invalid_addresses_are_rejected() {
        for lines in [
            "fenodes: a",
            "fenodes: ftp://a:1",
            "fenodes: u:p@a:1",
            "benodes: a:0",
            "jdbc-url: jdbc:mysql://a:x",
        ] {
            assert!(build_addresses(lines).is_err(), "{lines}");
        }
    }
}
