//! doris-sim connects only to servers on its own machine.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use crate::error::{DorisError, Outcome};

/// `authority` is `host` or `host:port`. No name but `localhost` is resolved.
pub fn parse_loopback_address(authority: &str, default_port: u16) -> Outcome<SocketAddr> {
    let literal = authority.replacen("localhost", &Ipv4Addr::LOCALHOST.to_string(), 1);
    let host: Option<IpAddr> = literal.trim_matches(['[', ']']).parse().ok();
    let address = host.map(|host| SocketAddr::new(host, default_port));
    address
        .or_else(|| literal.parse().ok())
        .filter(|address| address.ip().is_loopback())
        .ok_or_else(|| DorisError::not_implemented(format_args!("a connection beyond loopback, to {authority},")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_loopback_address_is_accepted() {
        let parse = |authority| {
            parse_loopback_address(authority, 80)
                .ok()
                .map(|address| address.to_string())
        };

        assert_eq!(parse("localhost").unwrap(), "127.0.0.1:80");
        assert_eq!(parse("[::1]:9").unwrap(), "[::1]:9");
        assert_eq!(parse("localhost.invalid:9"), None);
        assert_eq!(parse("192.0.2.1:9"), None);
    }
}
