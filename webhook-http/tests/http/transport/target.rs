//! An endpoint that keeps what it is sent, and answers with exactly the bytes that it is told to.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use http::{HeaderMap, HeaderName};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

/// What follows an answer's bytes.
#[derive(Clone, Copy)]
pub(super) enum Then {
    NextRequest,
    Close,
    /// This many more bytes after each pause, for ever.
    Stream(usize, Duration),
}

#[derive(Clone)]
pub(super) struct Received {
    pub(super) line: String,
    pub(super) headers: HeaderMap,
    pub(super) body: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) requests: Vec<Received>,
    pub(super) opened: usize,
    pub(super) closed: usize,
}

#[derive(Clone)]
pub(super) struct Target {
    pub(super) port: u16,
    answer: Arc<[u8]>,
    then: Then,
    seen: Arc<Mutex<Seen>>,
}

/// A whole answer. `head` is the status and any further header lines.
pub(super) fn answer(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let body = body.as_ref();
    [format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat()
}

impl Target {
    pub(super) async fn ok() -> Self {
        Self::answering(answer("200 OK", "thanks"), Then::NextRequest).await
    }

    pub(super) async fn answering(answer: impl AsRef<[u8]>, then: Then) -> Self {
        Self::start(answer.as_ref(), then, None).await
    }

    pub(super) async fn over_tls(tls: TlsAcceptor) -> Self {
        Self::start(&answer("200 OK", "thanks"), Then::NextRequest, Some(tls)).await
    }

    pub(super) fn url(&self) -> String {
        format!("http://127.0.0.1:{}/hooks", self.port)
    }

    pub(super) fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap()
    }

    pub(super) fn last(&self) -> Received {
        self.seen().requests.last().expect("a request").clone()
    }

    async fn start(answer: &[u8], then: Then, tls: Option<TlsAcceptor>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let target = Self { port, answer: answer.into(), then, seen: Arc::default() };
        let server = target.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (server, tls) = (server.clone(), tls.clone());
                server.seen().opened += 1;
                tokio::spawn(async move {
                    let talk = async {
                        match tls {
                            Some(tls) => server.talk(tls.accept(stream).await?).await,
                            None => server.talk(stream).await,
                        }
                    };
                    let Err(_ended) = talk.await;
                    server.seen().closed += 1;
                });
            }
        });
        target
    }

    async fn talk(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<Infallible> {
        let mut stream = BufReader::new(stream);
        loop {
            let request = read_request(&mut stream).await?;
            self.seen().requests.push(request);
            stream.write_all(&self.answer).await?;
            stream.flush().await?;
            match self.then {
                Then::NextRequest => {}
                Then::Close => return Err(io::ErrorKind::ConnectionAborted.into()),
                Then::Stream(bytes, pause) => loop {
                    stream.write_all(&vec![b'x'; bytes]).await?;
                    tokio::time::sleep(pause).await;
                },
            }
        }
    }
}

async fn read_request(stream: &mut BufReader<impl AsyncRead + Unpin>) -> io::Result<Received> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let (line, fields) = head.split_once("\r\n").unwrap();
    let fields = fields.lines().filter_map(|field| field.split_once(": "));
    let headers: HeaderMap = fields
        .map(|(name, value)| (name.parse::<HeaderName>().unwrap(), value.parse().unwrap()))
        .collect();
    let length = headers.get("content-length").map(|n| n.to_str().unwrap().parse().unwrap());
    let mut body = vec![0; length.unwrap_or(0)];
    stream.read_exact(&mut body).await?;
    Ok(Received { line: line.to_owned(), headers, body })
}
