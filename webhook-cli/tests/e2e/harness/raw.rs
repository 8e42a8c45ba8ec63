use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::{Node, PATIENCE};

/// A client for what an HTTP library would not send.
pub(crate) struct RawClient(TcpStream);

impl RawClient {
    /// Connects, and sends these bytes.
    pub(crate) async fn sending(node: &Node, bytes: impl AsRef<[u8]>) -> Self {
        let mut client = Self(TcpStream::connect(node.address()).await.unwrap());
        client.send(bytes).await.unwrap();
        client
    }

    pub(crate) async fn send(&mut self, bytes: impl AsRef<[u8]>) -> std::io::Result<()> {
        timeout(PATIENCE, self.0.write_all(bytes.as_ref())).await.expect("the server reads")
    }

    /// Reads one answer's status line and headers.
    pub(crate) async fn head(&mut self) -> String {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(timeout(PATIENCE, self.0.read_u8()).await.expect("an answer").unwrap());
        }
        String::from_utf8(head).unwrap()
    }

    /// Waits until the server closes the connection, and answers with all that it sent.
    pub(crate) async fn until_closed(&mut self) -> String {
        let mut answer = Vec::new();
        let _reset = timeout(PATIENCE, self.0.read_to_end(&mut answer)).await.expect("a close");
        String::from_utf8_lossy(&answer).into_owned()
    }
}
