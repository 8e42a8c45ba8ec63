//! Free ports that stay ours while a server is stopped.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::ops::Range;

/// Below the ports that the system gives to outgoing connections and to `bind` on port 0.
const RANGE: Range<u16> = 20_000..32_000;

#[derive(Debug)]
pub(super) struct Port {
    pub(super) number: u16,
    /// Holding the same number in UDP tells other test processes that it is taken.
    _reservation: UdpSocket,
}

impl Port {
    pub(super) fn reserve() -> Self {
        let attempt = |_| {
            let number = fastrand::u16(RANGE);
            let reservation = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _reservation: reservation })
        };
        (0..1000).find_map(attempt).expect("find a free port on 127.0.0.1")
    }
}
