//! A catalog's `jdbc_url`.

use std::net::SocketAddr;

use crate::error::{DorisError, Outcome, doris_error};
use crate::store::jobs::loopback::parse_loopback_address;

/// They change no value that Doris reads, or Doris overrides them.
const NEUTRAL_PARAMETERS: [&str; 12] = [
    "allowPublicKeyRetrieval",
    "ApplicationName",
    "autoReconnect",
    "connectTimeout",
    "defaultRowFetchSize",
    "rewriteBatchedStatements",
    "socketTimeout",
    "tcpKeepAlive",
    "tinyInt1isBit",
    "useCursorFetch",
    "useUnicode",
    "yearIsDateType",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Mysql,
    Postgres,
}

#[derive(Clone)]
pub struct JdbcUrl {
    pub protocol: Protocol,
    authority: String,
    /// Empty if the URL names none.
    pub(super) database: String,
    pub(super) reads_zero_dates_as_null: bool,
}

impl JdbcUrl {
    pub fn parse(text: &str) -> Outcome<Self> {
        let text = text.replace(' ', "");
        let unsupported = || doris_error!("Unsupported jdbc database type, please check jdbcUrl: {text}");
        let (scheme, rest) = text.split_once("://").ok_or_else(unsupported)?;
        let protocol = match scheme {
            "jdbc:mysql" => Protocol::Mysql,
            "jdbc:postgresql" => Protocol::Postgres,
            _ => {
                return Err(doris_error!(
                    "{}. If Doris has a driver for it, it is not implemented in doris-sim",
                    unsupported()
                ));
            }
        };
        let (location, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, database) = location.split_once('/').unwrap_or((location, ""));
        let mut url = Self {
            protocol,
            authority: authority.to_owned(),
            database: database.to_owned(),
            reads_zero_dates_as_null: false,
        };
        for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
            url.apply_parameter(parameter)?;
        }
        Ok(url)
    }

    fn apply_parameter(&mut self, parameter: &str) -> Outcome<()> {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        match (name, value.to_lowercase().replace(['_', '-'], "").as_str()) {
            ("zeroDateTimeBehavior", "converttonull") => self.reads_zero_dates_as_null = true,
            ("zeroDateTimeBehavior", "exception")
            | ("characterEncoding", "utf8")
            | ("useSSL", "false")
            | ("sslMode" | "sslmode", "disable" | "disabled" | "prefer" | "preferred") => {}
            // Doris reads a time with no zone, which Connector/J does not convert.
            ("serverTimezone" | "connectionTimeZone", _) => {}
            _ if NEUTRAL_PARAMETERS.contains(&name) => {}
            _ => {
                return Err(DorisError::not_implemented(format_args!(
                    "this value of {name} in jdbc_url"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn find_address(&self) -> Outcome<SocketAddr> {
        let default_port = match self.protocol {
            Protocol::Mysql => 3306,
            Protocol::Postgres => 5432,
        };
        parse_loopback_address(&self.authority, default_port)
    }
}
