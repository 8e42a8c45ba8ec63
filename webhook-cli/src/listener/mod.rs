//! An HTTP/1.1 listener on which every wait and buffer has a bound.

mod connection;
mod face;
mod linger;
mod patience;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::{CONNECTION, RETRY_AFTER};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::connection::Protocol;
pub(crate) use self::face::Face;

/// How many connections past the limit are told so at a time. Any more are just closed.
const MOST_REFUSALS: usize = 256;
/// Connections that the system holds until they are accepted. It may allow fewer.
const BACKLOG: u32 = 4096;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long open requests get to finish at shutdown.
const GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
pub(crate) struct ConnectionLimits {
    pub(crate) max_connections: usize,
    pub(crate) max_header_size: usize,
    /// Also bounds a TLS handshake and a stalled write.
    pub(crate) header_timeout: Duration,
    /// The longest pause between two requests.
    pub(crate) idle_timeout: Duration,
}

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    face: Face,
    limits: ConnectionLimits,
}

impl Listener {
    pub(crate) fn bind(address: SocketAddr, limits: ConnectionLimits) -> io::Result<Self> {
        let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
        // On Windows this would let two servers share the port.
        socket.set_reuseaddr(cfg!(unix))?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?;
        Ok(Self { address: socket.local_addr()?, socket, face: Face::default(), limits })
    }

    /// What it serves, which is nothing at first.
    pub(crate) fn face(&self) -> Face {
        self.face.clone()
    }

    /// Where it listens, with the port that it really got.
    pub(crate) fn url(&self) -> String {
        format!("{}://{}", if self.face.tls().is_some() { "https" } else { "http" }, self.address)
    }

    /// Serves until `stop`, and then until the open requests are answered.
    pub(crate) async fn serve(self, stop: CancellationToken) {
        let Self { socket, face, limits, .. } = self;
        let protocol = Arc::new(Protocol { face, limits, stop: stop.clone() });
        let lanes = [(limits.max_connections, None), (MOST_REFUSALS, Some(busy()))]
            .map(|(room, refusal)| (Arc::new(Semaphore::new(room)), refusal));
        let connections = TaskTracker::new();

        while let Some(stream) = stop.run_until_cancelled(accept(&socket)).await {
            let free_lane = lanes.iter().find_map(|(room, refusal)| {
                Some((Arc::clone(room).try_acquire_owned().ok()?, refusal.clone()))
            });
            let Some((place, refusal)) = free_lane else { continue };
            let protocol = Arc::clone(&protocol);
            connections.spawn(async move {
                protocol.serve(stream, refusal).await;
                drop(place);
            });
        }

        drop(socket);
        tracing::info!(open = connections.len(), "no longer accepting connections");
        connections.close();
        if timeout(GRACE, connections.wait()).await.is_err() {
            tracing::warn!(open = connections.len(), "gave up waiting for connections");
        }
    }
}

/// Outlasts any failure, such as running out of file descriptors.
async fn accept(socket: &TcpListener) -> TcpStream {
    let mut has_warned = false;
    loop {
        match socket.accept().await {
            Ok((stream, _)) => return stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!(%error, "cannot accept connections for now");
                }
                sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

fn busy() -> Router {
    Router::new().fallback(async || {
        tracing::warn!("refused a connection past limits.max_connections");
        (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1"), (CONNECTION, "close")])
    })
}
