//! Where a database server is and how to log in to it.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::address::get_host;
use crate::{Address, OptionError, Tls, TlsOptions};

/// A kind of server. MariaDB counts as MySQL.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    MySql,
    Postgres,
    Doris,
}

impl Engine {
    pub fn get_scheme(self) -> &'static str {
        match self {
            Self::MySql => "mysql",
            Self::Postgres => "postgres",
            Self::Doris => "doris",
        }
    }

    pub fn get_default_port(self) -> u16 {
        match self {
            Self::MySql => 3306,
            Self::Postgres => 5432,
            Self::Doris => 9030,
        }
    }

    pub fn quote_name(self, name: &str) -> String {
        match self {
            Self::Postgres => format!("\"{}\"", name.replace('"', "\"\"")),
            Self::MySql | Self::Doris => format!("`{}`", name.replace('`', "``")),
        }
    }

    /// Assumes PostgreSQL's `standard_conforming_strings`, and backslash escapes elsewhere.
    pub fn quote_text(self, text: &str) -> String {
        match self {
            Self::Postgres => format!("'{}'", text.replace('\'', "''")),
            Self::MySql | Self::Doris => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
        }
    }
}

/// A server, an account and a database. Neither `Display` nor `Debug` shows the password.
#[derive(Clone)]
pub struct Endpoint {
    pub engine: Engine,
    pub address: Address,
    pub user: String,
    pub password: Option<SecretString>,
    pub database: Option<String>,
    pub tls: Tls,
}

impl Endpoint {
    pub fn database(&self) -> Option<&str> {
        self.database.as_deref()
    }

    /// Empty if there is no password.
    pub fn expose_password(&self) -> &str {
        self.password.as_ref().map_or("", ExposeSecret::expose_secret)
    }

    /// Uses `database` unless the URL named one.
    pub fn or_database(mut self, database: Option<&str>) -> Self {
        self.database = self.database.or(database.map(String::from));
        self
    }

    /// Uses `password` unless the URL had one.
    pub fn or_password(mut self, password: Option<String>) -> Self {
        self.password = self.password.or(password.map(SecretString::from));
        self
    }
}

/// The URL itself is never quoted, since it may hold a password.
fn build_url_error(cause: impl fmt::Display) -> OptionError {
    OptionError(format!(
        "bad URL: {cause}. Write mysql://, postgres:// or doris://USER:PASSWORD@HOST:PORT/DATABASE, \
         with / ? # in a password percent-encoded"
    ))
}

fn decode_part(part: &str) -> Result<String, OptionError> {
    percent_decode_str(part)
        .decode_utf8()
        .map(String::from)
        .map_err(build_url_error)
}

fn parse_tls(url: &Url) -> Result<Tls, OptionError> {
    let mut options = TlsOptions::default();
    for (name, value) in url.query_pairs() {
        options.set(&name, &value)?;
    }
    options.build()
}

impl FromStr for Endpoint {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let url = Url::parse(text.trim()).map_err(build_url_error)?;
        let (engine, default_user) = match url.scheme() {
            "mysql" | "mariadb" => (Engine::MySql, "root"),
            "postgres" | "postgresql" => (Engine::Postgres, "postgres"),
            "doris" => (Engine::Doris, "root"),
            other => return Err(build_url_error(format_args!("unknown scheme `{other}`"))),
        };
        if url.fragment().is_some() || url.path().contains('@') {
            return Err(build_url_error("it has a stray # or @"));
        }
        let host = get_host(&url).ok_or_else(|| build_url_error("it has no host"))?;
        let database = decode_part(url.path().trim_matches('/'))?;
        Ok(Self {
            engine,
            address: Address {
                host,
                port: url.port().unwrap_or(engine.get_default_port()),
            },
            user: if url.username().is_empty() {
                default_user.into()
            } else {
                decode_part(url.username())?
            },
            password: url.password().map(decode_part).transpose()?.map(SecretString::from),
            database: Some(database).filter(|name| !name.is_empty()),
            tls: parse_tls(&url).map_err(build_url_error)?,
        })
    }
}

impl AsRef<[Endpoint]> for Endpoint {
    fn as_ref(&self) -> &[Endpoint] {
        std::slice::from_ref(self)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let database = self.database().unwrap_or_default();
        write!(
            f,
            "{}://{}@{}/{database}",
            self.engine.get_scheme(),
            self.user,
            self.address
        )
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TlsMode;

    #[test]
    fn a_url_is_decoded_and_shown_without_its_password() {
        let endpoint: Endpoint = " MariaDB://app:p%2Fw@db.example/my%20shop?sslmode=REQUIRED\n"
            .parse()
            .unwrap();

        assert_eq!(endpoint.expose_password(), "p/w");
        assert_eq!(endpoint.tls.mode, TlsMode::Required);
        assert_eq!(format!("{endpoint:?}"), "mysql://app@db.example:3306/my shop");
    }

    #[test]
    fn the_error_for_a_rejected_url_omits_its_password() {
        for url in [
            "http://u:secret@h/d",
            "mysql://u:1/secret@h/d",
            "mysql://u:1?secret@h/d",
            "mysql://u:secret#@h/d",
        ] {
            let message = url.parse::<Endpoint>().unwrap_err().to_string();
            assert!(
                message.starts_with("bad URL") && !message.contains("secret"),
                "{message}"
            );
        }
    }
}
