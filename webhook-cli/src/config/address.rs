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
        let text = listen.map_or(Some(default), Value::as_str);
        let sockets = text.and_then(|text| text.trim().to_socket_addrs().ok());
        // `localhost` has two addresses, and most clients that name it can use the IPv4 one.
        let socket = sockets.and_then(|all| all.min_by_key(SocketAddr::is_ipv6));
        let problem = format!("must be an address and a port, such as {default:?} or \"[::]:80\"");
        let socket = socket.ok_or(problem).at("listen")?;
        Ok(Self { socket, tls: tls.map(TlsConfig::acceptor).transpose()? })
    }

    pub(crate) fn bind(self, limits: ConnectionLimits) -> Result<Listener, Invalid> {
        let Self { socket, tls } = self;
        Listener::bind(socket, tls, limits)
            .map_err(|error| format!("cannot use {socket}: {error}; choose another"))
            .at("listen")
    }
}
