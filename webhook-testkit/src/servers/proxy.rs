use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

/// A TCP proxy on loopback whose connections a test can break.
///
/// It runs on threads of its own, so it works under any runtime or none.
pub struct Proxy {
    address: SocketAddr,
    url: String,
    state: Arc<Mutex<State>>,
}

struct State {
    target: Vec<SocketAddr>,
    links: Vec<Weak<Link>>,
    cut: bool,
    dropped: bool,
}

/// One client's connection through the proxy.
struct Link {
    client: End,
    server: End,
}

struct End {
    stream: TcpStream,
    /// What this end sends is thrown away.
    muted: AtomicBool,
}

impl Proxy {
    /// Starts a proxy to the host and port of a URL, such as `tcp://127.0.0.1:8080` or a store's.
    pub fn to_url(target: &str) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("listen on loopback");
        let address = listener.local_addr().expect("the proxy's address");
        let state = State { target: resolve(target), links: vec![], cut: false, dropped: false };
        let state = Arc::new(Mutex::new(state));
        let shared = state.clone();
        thread::spawn(move || accept(&listener, &shared));

        let mut url = super::parse_url(target);
        url.set_ip_host(address.ip()).expect("the URL has a host");
        url.set_port(Some(address.port())).expect("the URL has a host");
        Self { address, url: url.into(), state }
    }

    /// The target's URL, with the proxy's address in it.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Closes every connection, and each new one until [`restore`](Self::restore).
    pub fn cut(&self) {
        let mut state = lock(&self.state);
        state.cut = true;
        state.open_links().for_each(|link| link.close());
    }

    /// Lets new connections through again.
    pub fn restore(&self) {
        lock(&self.state).cut = false;
    }

    /// Makes the open connections half-dead: they stay open and carry nothing. New ones work.
    pub fn silence(&self) {
        for link in lock(&self.state).open_links() {
            link.client.muted.store(true, Ordering::SeqCst);
            link.server.muted.store(true, Ordering::SeqCst);
        }
    }

    /// Makes the open connections deliver requests but lose the replies. New ones work.
    pub fn lose_replies(&self) {
        for link in lock(&self.state).open_links() {
            link.server.muted.store(true, Ordering::SeqCst);
        }
    }

    /// Sends new connections to another server, as a name does after a failover. Open ones stay.
    pub fn redirect(&self, target: &str) {
        lock(&self.state).target = resolve(target);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.cut();
        lock(&self.state).dropped = true;
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(self.address);
    }
}

impl std::fmt::Debug for Proxy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Proxy").field(&self.address).finish()
    }
}

impl State {
    fn open_links(&self) -> impl Iterator<Item = Arc<Link>> {
        self.links.iter().filter_map(Weak::upgrade)
    }
}

impl Link {
    fn close(&self) {
        let _ = self.client.stream.shutdown(Shutdown::Both);
        let _ = self.server.stream.shutdown(Shutdown::Both);
    }
}

impl End {
    fn new(stream: TcpStream) -> Self {
        let _ = stream.set_nodelay(true);
        Self { stream, muted: AtomicBool::new(false) }
    }

    fn pass_to(&self, other: &Self) {
        let mut buffer = [0; 16 * 1024];
        while let Ok(length @ 1..) = (&self.stream).read(&mut buffer) {
            let muted = self.muted.load(Ordering::SeqCst);
            if !muted && (&other.stream).write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = other.stream.shutdown(Shutdown::Write);
    }
}

fn accept(listener: &TcpListener, state: &Mutex<State>) {
    for client in listener.incoming().flatten() {
        let mut state = lock(state);
        if state.dropped {
            return;
        }
        if state.cut {
            continue;
        }
        let Ok(server) = TcpStream::connect(state.target.as_slice()) else { continue };
        let link = Arc::new(Link { client: End::new(client), server: End::new(server) });
        state.links.retain(|link| link.strong_count() > 0);
        state.links.push(Arc::downgrade(&link));
        let replies = link.clone();
        thread::spawn(move || link.client.pass_to(&link.server));
        thread::spawn(move || replies.server.pass_to(&replies.client));
    }
}

fn resolve(target: &str) -> Vec<SocketAddr> {
    let url = super::parse_url(target);
    let usual_port = || match url.scheme() {
        "postgres" | "postgresql" => Some(5432),
        "redis" | "rediss" => Some(6379),
        _ => None,
    };
    url.socket_addrs(usual_port).expect("find the proxy's target")
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
