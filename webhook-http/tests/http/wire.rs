//! A server on loopback, and a client that does exactly what it is told.

use std::net::SocketAddr;

use axum::Router;
use http::HeaderMap;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

pub(crate) async fn serve(app: Router) -> SocketAddr {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let listener = socket.listen(1024).unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(axum::serve(listener, app).into_future());
    address
}

/// Connects and sends a request's head. `framing` is its last lines, such as `content-length: 2`.
pub(crate) async fn open(
    address: SocketAddr,
    path: &str,
    headers: &HeaderMap,
    framing: &str,
) -> TcpStream {
    let mut head = format!("POST {path} HTTP/1.1\r\nhost: test\r\n");
    for (name, value) in headers {
        head += &format!("{name}: {}\r\n", value.to_str().unwrap());
    }
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(format!("{head}{framing}\r\n\r\n").as_bytes()).await.unwrap();
    stream
}

/// Sends the whole body before it reads anything, as simple clients do.
pub(crate) async fn post(address: SocketAddr, path: &str, headers: &HeaderMap, body: &[u8]) -> u16 {
    let mut stream = open(address, path, headers, &format!("content-length: {}", body.len())).await;
    stream.write_all(body).await.expect("the server reset the connection");
    read_status(&mut stream).await
}

pub(crate) async fn read_status(stream: &mut TcpStream) -> u16 {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await.unwrap();
    line.split(' ').nth(1).expect("an answer").parse().unwrap()
}
