//! Where a database server is, and who connects to it.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use cdcbench_connection::{self as connection, Endpoint, Tls, TlsMode};
use cdcbench_pipeline_config::secret;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer};

use super::{Engine, Session, SqlError};
use crate::database::Protocol;
use crate::input::BadInput;

const URL_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-').remove(b'.');

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, JsonSchema)]
#[schemars(with = "String")]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.host.contains(':') {
            true => write!(f, "[{}]:{}", self.host, self.port),
            false => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

impl FromStr for Address {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let parts = text
            .trim()
            .rsplit_once(':')
            .and_then(|(host, port)| Some((host, port.parse().ok()?)));
        if text.contains(['@', '/']) {
            return Err(BadInput::new("write an address as host:port, not as a URL"));
        }
        let (host, port) = parts.ok_or_else(|| BadInput(format!("`{text}` is not an address; write host:port")))?;
        Ok(Self {
            host: host.trim_matches(['[', ']']).to_owned(),
            port,
        })
    }
}

impl<'de> Deserialize<'de> for Address {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::input::from_text(deserializer, str::parse)
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self {
            host: address.ip().to_string(),
            port: address.port(),
        }
    }
}

impl From<connection::Address> for Address {
    fn from(address: connection::Address) -> Self {
        Self {
            host: address.host,
            port: address.port,
        }
    }
}

impl From<&Address> for connection::Address {
    fn from(address: &Address) -> Self {
        Self {
            host: address.host.clone(),
            port: address.port,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Account {
    pub user: String,
    pub password: SecretString,
}

impl Account {
    /// With a random password.
    pub fn throwaway(user: impl Into<String>) -> Self {
        let password = format!("Pw-{:024x}", rand::random::<u128>() >> 32);
        secret::register(&password);
        Self {
            user: user.into(),
            password: password.into(),
        }
    }

    pub(super) fn build_endpoint(&self, engine: connection::Engine, address: &Address, tls: Tls) -> Endpoint {
        let password = Some(self.password.clone());
        Endpoint {
            engine,
            address: address.into(),
            user: self.user.clone(),
            password,
            database: None,
            tls,
        }
    }

    /// The URL holds the password.
    pub(super) fn url(&self, engine: connection::Engine, address: &Address, database: &str, tls: &Tls) -> String {
        let escape = |text| utf8_percent_encode(text, URL_ESCAPED).to_string();
        let password = match self.password.expose_secret() {
            "" => String::new(),
            password => format!(":{}", escape(password)),
        };
        let path = if database.is_empty() {
            String::new()
        } else {
            format!("/{}", escape(database))
        };
        let query = tls.to_url_query(engine);
        format!(
            "{}://{}{password}@{address}{path}{query}",
            engine.get_scheme(),
            escape(&self.user)
        )
    }
}

/// A source server, with an account on it.
#[derive(Clone, Debug)]
pub struct Server {
    pub engine: Engine,
    pub address: Address,
    pub account: Account,
    /// `None` for a server that cdcbench started itself. Its own sessions there skip TLS, which would slow the workload.
    pub tls: Option<Tls>,
}

impl Server {
    pub fn from_endpoint(engine: Engine, endpoint: &Endpoint) -> Self {
        let account = Account {
            user: endpoint.user.clone(),
            password: endpoint.password.clone().unwrap_or_default(),
        };
        Self {
            engine,
            address: endpoint.address.clone().into(),
            account,
            tls: Some(endpoint.tls.clone()),
        }
    }

    /// Opens a session that reaches every table of the run whose own database is `main_database`.
    pub async fn connect_to_run(&self, main_database: &str) -> Result<Session, SqlError> {
        self.connect(self.engine.select_session_database(main_database)).await
    }

    pub async fn connect(&self, database: Option<&str>) -> Result<Session, SqlError> {
        let tls = self.tls.clone().unwrap_or(Tls::from_mode(TlsMode::Disabled));
        let default_database = self.engine.get_dialect().default_database;
        let endpoint = self
            .account
            .build_endpoint(self.engine.get_protocol(), &self.address, tls);
        Session::open(self.engine, &endpoint.or_database(database.or(default_database))).await
    }

    /// The URL holds the password. An empty `database` leaves the path out.
    pub fn url(&self, database: &str) -> String {
        self.account.url(
            self.engine.get_protocol(),
            &self.address,
            database,
            &self.tls.clone().unwrap_or_default(),
        )
    }
}

/// The options of a pipeline file's `source` that ask for `tls`. Flink CDC reads the log through Debezium, which has
/// keys of its own.
pub fn list_source_tls_options(engine: Engine, tls: &Tls) -> Vec<(String, String)> {
    let mut options = Vec::new();
    for (name, value) in tls.list_properties(engine.get_protocol()) {
        if engine.get_dialect().protocol == Protocol::Postgres {
            options.push((format!("debezium.database.{name}"), value.clone()));
        } else if name == "sslMode" {
            options.push(("debezium.database.ssl.mode".to_owned(), value.to_lowercase()));
        }
        options.push((format!("jdbc.properties.{name}"), value));
    }
    options
}
