//! A relay on loopback that holds back each of a server's replies, as a network would.
//!
//! It uses threads, because tokio's timers count whole milliseconds.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Starts a relay that lasts as long as this process, and gives its address.
pub(crate) fn relay(server: SocketAddr, delay: Duration) -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || carry(&client, &TcpStream::connect(server)?, delay));
        }
    });
    Ok(address)
}

fn carry(mut client: &TcpStream, mut server: &TcpStream, delay: Duration) -> io::Result<()> {
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (hold, held) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let _closed = io::copy(&mut client, &mut server);
            server.shutdown(Shutdown::Both)
        });
        scope.spawn(move || {
            let mut buffer = vec![0; 256 << 10];
            while let Ok(length @ 1..) = server.read(&mut buffer) {
                let _closed = hold.send((Instant::now() + delay, buffer[..length].to_vec()));
            }
        });
        let _closed = held.into_iter().try_for_each(|(due, bytes)| {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            client.write_all(&bytes)
        });
        client.shutdown(Shutdown::Both)
    })
}
