//! The one reader of TLS settings, under the names that libpq, the JDBC drivers and Debezium give them.

use std::path::{Path, PathBuf};

use super::{ClientIdentity, Tls, TlsMode};
use crate::OptionError;

/// The blocks of a pipeline file's source that hold driver properties.
const PROPERTY_PREFIXES: [&str; 2] = ["jdbc.properties.", "debezium.database."];

#[derive(Debug, Clone, Copy)]
enum Setting {
    Mode,
    Ssl,
    UseSsl,
    RequireSsl,
    VerifyServerCertificate,
    Roots,
    Certificate,
    Key,
}

impl Setting {
    /// Letter case and separators are ignored, so that no variant of a name weakens a connection in silence.
    fn parse(name: &str) -> Option<Self> {
        let property = PROPERTY_PREFIXES
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix))
            .unwrap_or(name);
        match property.replace(['.', '-', '_'], "").to_ascii_lowercase().as_str() {
            "sslmode" => Some(Self::Mode),
            "ssl" => Some(Self::Ssl),
            "usessl" => Some(Self::UseSsl),
            "requiressl" => Some(Self::RequireSsl),
            "verifyservercertificate" => Some(Self::VerifyServerCertificate),
            "sslrootcert" | "sslca" | "serversslcert" | "trustcertificatekeystoreurl" | "ssltruststore" => {
                Some(Self::Roots)
            }
            "sslcert" => Some(Self::Certificate),
            "sslkey" => Some(Self::Key),
            _ => None,
        }
    }
}

/// Collects the TLS settings of one connection. Of two modes the stricter wins, and of two paths the first.
#[derive(Debug, Clone, Default)]
pub struct TlsOptions {
    named_mode: Option<TlsMode>,
    /// From the flags that came before modes.
    implied_mode: Option<TlsMode>,
    /// PostgreSQL's `ssl=true`, which means `verify-full` only where no mode is named.
    has_ssl_flag: bool,
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl TlsOptions {
    /// The keys of a pipeline file's `source`, in the order in which to [`Self::set`] them.
    pub const SOURCE_KEYS: [&str; 17] = [
        "jdbc.properties.sslmode",
        "jdbc.properties.sslMode",
        "debezium.database.sslmode",
        "debezium.database.ssl.mode",
        "jdbc.properties.ssl",
        "jdbc.properties.useSSL",
        "jdbc.properties.requireSSL",
        "jdbc.properties.verifyServerCertificate",
        "jdbc.properties.sslrootcert",
        "jdbc.properties.serverSslCert",
        "debezium.database.sslrootcert",
        "jdbc.properties.trustCertificateKeyStoreUrl",
        "debezium.database.ssl.truststore",
        "jdbc.properties.sslcert",
        "debezium.database.sslcert",
        "jdbc.properties.sslkey",
        "debezium.database.sslkey",
    ];

    /// Whether [`Self::set`] accepts `name`.
    pub fn is_option(name: &str) -> bool {
        Setting::parse(name).is_some()
    }

    /// An empty `value` leaves the setting as it is.
    pub fn set(&mut self, name: &str, value: &str) -> Result<(), OptionError> {
        let unknown = || OptionError("the TLS options are sslmode, sslrootcert, sslcert and sslkey".to_owned());
        let setting = Setting::parse(name).ok_or_else(unknown)?;
        if value.is_empty() {
            return Ok(());
        }
        match setting {
            Setting::Mode => self.named_mode = self.named_mode.max(Some(value.parse()?)),
            Setting::Ssl => self.has_ssl_flag |= parse_flag(value)?,
            Setting::UseSsl => self.imply_mode(parse_flag(value)?, TlsMode::Preferred, Some(TlsMode::Disabled)),
            Setting::RequireSsl => self.imply_mode(parse_flag(value)?, TlsMode::Required, None),
            Setting::VerifyServerCertificate => self.imply_mode(parse_flag(value)?, TlsMode::VerifyCa, None),
            Setting::Roots => self.roots = self.roots.take().or(Some(parse_path(value))),
            Setting::Certificate => self.certificate = self.certificate.take().or(Some(parse_path(value))),
            Setting::Key => self.key = self.key.take().or(Some(parse_path(value))),
        }
        Ok(())
    }

    fn imply_mode(&mut self, flag: bool, mode_if_true: TlsMode, mode_if_false: Option<TlsMode>) {
        let mode = if flag { Some(mode_if_true) } else { mode_if_false };
        self.implied_mode = self.implied_mode.max(mode);
    }

    /// Makes each relative path start at `directory`.
    pub fn resolve_paths(&mut self, directory: &Path) {
        for path in [&mut self.roots, &mut self.certificate, &mut self.key]
            .into_iter()
            .flatten()
        {
            *path = directory.join(&path);
        }
    }

    pub fn build(self) -> Result<Tls, OptionError> {
        let ssl_flag_mode = if self.named_mode.is_some() {
            TlsMode::Required
        } else {
            TlsMode::VerifyIdentity
        };
        let modes = [
            self.named_mode,
            self.implied_mode,
            self.has_ssl_flag.then_some(ssl_flag_mode),
        ];
        let mut mode = modes.into_iter().flatten().max().unwrap_or_default();
        // Roots are named in order to be checked.
        if self.roots.is_some() && mode != TlsMode::Disabled {
            mode = mode.max(TlsMode::VerifyCa);
        }
        let identity = match (self.certificate, self.key) {
            (Some(certificate), Some(key)) => Some(ClientIdentity { certificate, key }),
            (None, None) => None,
            _ => return Err(OptionError("`sslcert` and `sslkey` must be given together".to_owned())),
        };
        Ok(Tls {
            mode,
            roots: self.roots,
            identity,
        })
    }
}

pub(crate) fn parse_flag(text: &str) -> Result<bool, OptionError> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" => Ok(true),
        "false" | "no" | "off" => Ok(false),
        _ => Err(OptionError("expected true or false".to_owned())),
    }
}

fn parse_path(text: &str) -> PathBuf {
    text.trim_start_matches("file://").trim_start_matches("file:").into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Engine;

    fn build_tls(query: &str) -> Result<Tls, OptionError> {
        let mut options = TlsOptions::default();
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            options.set(&name, &value)?;
        }
        options.build()
    }

    #[test]
    fn the_strictest_of_all_spellings_wins() {
        for (query, expected) in [
            ("", TlsMode::Preferred),
            ("useSSL=false", TlsMode::Disabled),
            ("useSSL=true&verifyServerCertificate=false", TlsMode::Preferred),
            ("useSSL=false&requireSSL=true", TlsMode::Required),
            ("sslMode=PREFERRED&verifyServerCertificate=true", TlsMode::VerifyCa),
            ("ssl-mode=VERIFY_IDENTITY&sslmode=disable", TlsMode::VerifyIdentity),
            ("ssl=true", TlsMode::VerifyIdentity),
            ("ssl=true&sslmode=require", TlsMode::Required),
            ("ssl=true&sslmode=disable", TlsMode::Required),
            ("ssl-ca=ca.pem", TlsMode::VerifyCa),
            ("sslmode=disable&sslrootcert=ca.pem", TlsMode::Disabled),
        ] {
            assert_eq!(build_tls(query).unwrap().mode, expected, "{query}");
        }
    }

    #[test]
    fn every_source_key_is_an_option() {
        assert!(TlsOptions::SOURCE_KEYS.into_iter().all(TlsOptions::is_option));
    }

    #[test]
    fn a_url_query_rebuilds_the_settings() {
        let tls = build_tls("sslmode=verify-full&sslrootcert=file:/a%26b/c+a.pem&sslcert=c.pem&sslkey=k.pem").unwrap();

        assert_eq!(tls.roots, Some("/a&b/c a.pem".into()));
        for engine in [Engine::MySql, Engine::Postgres] {
            assert_eq!(build_tls(&tls.to_url_query(engine)[1..]).unwrap(), tls);
        }
    }

    #[test]
    fn invalid_settings_are_rejected() {
        for query in ["sslmode=strict", "useSSL=maybe", "sslcert=c.pem", "sslmod=require"] {
            assert!(build_tls(query).is_err(), "{query}");
        }
    }
}
