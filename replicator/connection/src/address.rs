//! Hosts, ports and HTTP schemes.

use std::fmt;
use std::str::FromStr;

use url::{Host, Url};

use crate::OptionError;

/// Displays as `host:port`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    /// An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Parses `host:port`, or `host` alone if there is a `default_port`.
    pub(crate) fn parse(text: &str, default_port: Option<u16>) -> Option<Self> {
        if text.contains(['@', '/', '?', '#']) {
            return None;
        }
        let url = Url::parse(&format!("tcp://{text}")).ok()?;
        let port = url.port().or(default_port).filter(|port| *port != 0)?;
        Some(Self {
            host: get_host(&url)?,
            port,
        })
    }
}

pub(crate) fn get_host(url: &Url) -> Option<String> {
    match url.host()? {
        Host::Ipv6(address) => Some(address.to_string()),
        host => Some(host.to_string()),
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(f, "[{host}]:{port}")
        } else {
            write!(f, "{host}:{port}")
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Scheme {
    #[default]
    Http,
    Https,
}

impl Scheme {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        [Self::Http, Self::Https]
            .into_iter()
            .find(|scheme| scheme.get_name().eq_ignore_ascii_case(text))
    }

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Https => "https",
        }
    }

    pub(crate) fn get_default_port(self) -> u16 {
        match self {
            Self::Http => 80,
            Self::Https => 443,
        }
    }
}

/// An HTTP server. Displays as `scheme://host:port`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct HttpAddress {
    pub scheme: Scheme,
    pub address: Address,
}

impl HttpAddress {
    pub fn is_https(&self) -> bool {
        self.scheme == Scheme::Https
    }
}

impl fmt::Display for HttpAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", self.scheme.get_name(), self.address)
    }
}

/// An HTTP server as a file lists it, with or without a scheme.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ListedAddress {
    pub scheme: Option<Scheme>,
    pub address: Address,
}

impl FromStr for ListedAddress {
    type Err = OptionError;

    fn from_str(text: &str) -> Result<Self, OptionError> {
        let invalid = || OptionError("expected host:port or https://host:port, such as fe1:8030".to_owned());
        let (scheme, authority) = match text.trim().split_once("://") {
            Some((scheme, authority)) => (Some(Scheme::parse(scheme).ok_or_else(invalid)?), authority),
            None => (None, text.trim()),
        };
        let default_port = scheme.map(Scheme::get_default_port);
        let address = Address::parse(authority.trim_end_matches('/'), default_port).ok_or_else(invalid)?;
        Ok(Self { scheme, address })
    }
}
