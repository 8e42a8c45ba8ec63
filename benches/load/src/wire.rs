//! Just enough HTTP/1.1 for the load generator and the endpoints, which share the cores with what
//! they measure: one message at a time, one write each, and no allocation once the buffer has grown.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

pub(crate) struct Wire<S = TcpStream> {
    stream: S,
    buffer: Vec<u8>,
}

pub(crate) struct Message<'a> {
    head: &'a str,
    pub(crate) body: &'a [u8],
}

impl Wire {
    pub(crate) async fn connect(address: SocketAddr) -> Result<Self> {
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Self::new(stream))
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> Wire<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self { stream, buffer: Vec::with_capacity(4096) }
    }

    pub(crate) async fn send(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(message).await?)
    }

    pub(crate) async fn receive(&mut self) -> Result<Message<'_>> {
        self.buffer.clear();
        let head_length = loop {
            self.read_more().await?;
            if let Some(end) = self.buffer.windows(4).position(|bytes| bytes == b"\r\n\r\n") {
                break end + 4;
            }
        };
        let body_length = self.message(head_length)?.declared_length()?;
        while self.buffer.len() < head_length + body_length {
            self.read_more().await?;
        }
        self.message(head_length)
    }

    async fn read_more(&mut self) -> Result<()> {
        ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
        Ok(())
    }

    fn message(&self, head_length: usize) -> Result<Message<'_>> {
        let (head, body) = self.buffer.split_at(head_length);
        Ok(Message { head: str::from_utf8(head)?, body })
    }
}

impl Message<'_> {
    pub(crate) fn status(&self) -> Result<u16> {
        Ok(self.head.split(' ').nth(1).context("the answer has no status")?.parse()?)
    }

    pub(crate) fn headers(&self, name: &str) -> impl Iterator<Item = &str> {
        let fields = self.head.lines().filter_map(|line| line.split_once(':'));
        fields.filter(move |(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }

    fn declared_length(&self) -> Result<usize> {
        Ok(self.headers("content-length").next().context("no content-length")?.parse()?)
    }
}
