//! `listen` and `tls`, at the top of the file and in `[admin]`.

use std::net::{SocketAddr, ToSocketAddrs};

use tokio_rustls::TlsAcceptor;
use toml::Value;

use super::tls::TlsConfig;
use super::{AtKey, Invalid};
use crate::listener::{ConnectionLimits, Listener};

pub(crate) struct Address {
    socket: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Address {
    pub(super) fn new(
        listen: Option<&Value>,
        default: &str,
        tls: Option<&TlsConfig>,
    ) -> Result<Self, Invalid> {
        let socket = socket(listen.map_or(Some(default), Value::as_str), default).at("listen")?;
        Ok(Self { socket, tls: tls.map(TlsConfig::acceptor).transpose()? })
    }

    pub(crate) fn bind(&self, limits: ConnectionLimits) -> Result<Listener, Invalid> {
        Listener::bind(self.socket, limits)
            .map_err(|error| format!("cannot use {}: {error}; choose another", self.socket))
            .at("listen")
    }

    pub(crate) fn tls(&self) -> Option<TlsAcceptor> {
        self.tls.clone()
    }
}

pub(super) fn socket(text: Option<&str>, example: &str) -> Result<SocketAddr, String> {
    let sockets = text.and_then(|text| text.trim().to_socket_addrs().ok());
    // `localhost` has two addresses, and most clients that name it can use the IPv4 one.
    let socket = sockets.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
    socket
        .ok_or_else(|| format!("must be an address and a port, such as {example:?} or \"[::]:80\""))
}
