//! Stands in for every provider's host. It is a proxy on loopback that answers each tunnel itself,
//! under an authority of its own, so no name is resolved and nothing leaves the machine.

use std::io;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

type Authority = CertifiedIssuer<'static, KeyPair>;

#[derive(Clone)]
pub(crate) struct StandIn {
    pub(crate) proxy: String,
    /// In PEM.
    pub(crate) authority: String,
    calls: Arc<Mutex<Vec<String>>>,
    /// While there is none, calls hang.
    answer: watch::Sender<Option<String>>,
}

impl StandIn {
    /// Its calls hang until it is told what to answer.
    pub(crate) async fn start() -> Self {
        let mut own = CertificateParams::default();
        own.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        own.distinguished_name.push(DnType::CommonName, "Stand-in authority");
        let authority =
            Arc::new(Authority::self_signed(own, KeyPair::generate().unwrap()).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stand_in = Self {
            proxy: format!("http://{}", listener.local_addr().unwrap()),
            authority: authority.pem(),
            calls: Arc::default(),
            answer: watch::Sender::new(None),
        };
        let server = stand_in.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(server.clone().tunnel(socket, Arc::clone(&authority)));
            }
        });
        stand_in
    }

    pub(crate) fn serve(&self, document: &str) {
        self.answer("200 OK", document);
    }

    /// The status may have header lines after it.
    pub(crate) fn answer(&self, status: &str, body: &str) {
        let len = body.len();
        let head = format!("HTTP/1.1 {status}\r\nconnection: close\r\ncontent-length: {len}");
        self.answer.send_replace(Some(format!("{head}\r\n\r\n{body}")));
    }

    /// The URLs that were called since this was last asked.
    pub(crate) fn take_calls(&self) -> Vec<String> {
        std::mem::take(&mut self.calls.lock().unwrap())
    }

    async fn tunnel(self, mut socket: TcpStream, authority: Arc<Authority>) -> io::Result<()> {
        let target = read_request(&mut socket).await?;
        let host = target.trim_end_matches(":443");
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;

        let key = KeyPair::generate().unwrap();
        let named = CertificateParams::new([host.to_owned()]).unwrap();
        let chain = vec![named.signed_by(&key, &authority).unwrap().der().clone()];
        let server = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        let mut stream = TlsAcceptor::from(Arc::new(server.unwrap())).accept(socket).await?;

        let path = read_request(&mut stream).await?;
        self.calls.lock().unwrap().push(format!("https://{host}{path}"));
        let answer = self.answer.subscribe().wait_for(Option::is_some).await.unwrap().clone();
        stream.write_all(answer.unwrap().as_bytes()).await?;
        stream.shutdown().await
    }
}

/// Reads one request, and returns its target.
async fn read_request(stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let (mut reader, mut head) = (BufReader::new(stream), String::new());
    while reader.read_line(&mut head).await? > 2 {}
    let len = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.read_exact(&mut vec![0; len.unwrap_or(0)]).await?;
    Ok(head.split(' ').nth(1).unwrap_or_default().to_owned())
}
