//! Loopback ports that stay a run's own, even while the server on one is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ephemeral ranges of Linux and macOS, so that no outgoing connection takes one.
const RANGE: Range<u16> = 15_000..32_000;

/// Holding the UDP port of the same number tells other runs that the TCP port is taken.
pub struct Reservation {
    pub address: SocketAddr,
    _claim: UdpSocket,
}

pub fn reserve() -> Result<Reservation> {
    let attempt = |_| {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, rand::random_range(RANGE)));
        let claim = UdpSocket::bind(address).ok()?;
        TcpListener::bind(address).ok()?;
        Some(Reservation { address, _claim: claim })
    };
    (0..1000).find_map(attempt).context("no free loopback port")
}
