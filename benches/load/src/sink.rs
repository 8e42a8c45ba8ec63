//! The endpoints that forwarded and published events are sent to.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;

use crate::bench::wait_until;
use crate::events::{self, Id};
use crate::generator::LOAD_THREAD;
use crate::wire::Wire;

type Arrivals = HashMap<Id, Instant>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    Answers,
    /// It answers after this long.
    Slow(Duration),
    /// It answers with a 500.
    Fails,
    /// It reads each request, and then waits for the caller to give up.
    Hangs,
}

pub(crate) struct Sink {
    /// One for each of its hosts.
    pub(crate) urls: Vec<String>,
    /// In PEM, if it speaks TLS.
    pub(crate) certificate: Option<String>,
    arrivals: Arc<Mutex<Arrivals>>,
    _accepting: JoinSet<()>,
}

impl Sink {
    pub(crate) fn start(manner: Manner) -> Result<Self> {
        Self::on(&[Ipv4Addr::LOCALHOST], manner, None)
    }

    /// This many hosts, each with a loopback address of its own, that answer over TLS.
    pub(crate) fn with_https_hosts(count: u8) -> Result<Self> {
        let hosts = Vec::from_iter((1..=count).map(|number| Ipv4Addr::new(127, 0, 1, number)));
        let names = Vec::from_iter(hosts.iter().map(Ipv4Addr::to_string));
        let made = rcgen::generate_simple_self_signed(names)?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![made.cert.der().clone()], made.signing_key.into())?;
        let sink = Self::on(&hosts, Manner::Answers, Some(Arc::new(config).into()))?;
        Ok(Self { certificate: Some(made.cert.pem()), ..sink })
    }

    fn on(hosts: &[Ipv4Addr], manner: Manner, tls: Option<TlsAcceptor>) -> Result<Self> {
        let _context = LOAD_THREAD.enter();
        let (mut urls, arrivals, mut accepting) = (Vec::new(), Arc::default(), JoinSet::new());
        for &host in hosts {
            let socket = TcpSocket::new_v4()?;
            socket.set_nodelay(true)?;
            socket.bind(SocketAddr::from((host, 0)))?;
            // Hundreds of calls can connect at the same moment.
            let listener = socket.listen(1024)?;
            let scheme = if tls.is_some() { "https" } else { "http" };
            urls.push(format!("{scheme}://{}/", listener.local_addr()?));
            accepting.spawn(accept(listener, tls.clone(), manner, Arc::clone(&arrivals)));
        }
        Ok(Self { urls, certificate: None, arrivals, _accepting: accepting })
    }

    pub(crate) fn url(&self) -> String {
        self.urls[0].clone()
    }

    /// Waits for all of these events, and gives the time at which each first came.
    pub(crate) async fn collect(&self, ids: &[Id]) -> Result<Vec<Instant>> {
        let mut times = Vec::with_capacity(ids.len());
        let all_came = async || {
            let mut arrivals = lock(&self.arrivals);
            times.extend(ids[times.len()..].iter().map_while(|id| arrivals.remove(id)));
            Ok(times.len() == ids.len())
        };
        wait_until("every acknowledged event had reached its endpoint", all_came).await?;
        Ok(times)
    }
}

fn lock(arrivals: &Mutex<Arrivals>) -> MutexGuard<'_, Arrivals> {
    arrivals.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn accept(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    manner: Manner,
    arrivals: Arc<Mutex<Arrivals>>,
) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let (tls, arrivals) = (tls.clone(), Arc::clone(&arrivals));
        connections.spawn(async move {
            match tls {
                Some(tls) => serve(tls.accept(stream).await?, manner, arrivals).await,
                None => serve(stream, manner, arrivals).await,
            }
        });
        while connections.try_join_next().is_some() {}
    }
}

/// A request that is not whole ends its connection, and so never counts as having come.
async fn serve(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    manner: Manner,
    arrivals: Arc<Mutex<Arrivals>>,
) -> Result<()> {
    let mut wire = Wire::new(stream);
    loop {
        let request = wire.receive().await?;
        let is_whole = events::payloads().iter().any(|it| it.len() == request.body.len());
        ensure!(is_whole, "the payload has the wrong size");
        let names = ["webhook-id", "webhook-event-id"];
        let id = names.into_iter().find_map(|name| Id::parse(request.headers(name).next()?));
        lock(&arrivals).entry(id.context("no event id")?).or_insert_with(Instant::now);
        let answer = match manner {
            Manner::Hangs => continue,
            Manner::Fails => b"HTTP/1.1 500 No\r\ncontent-length: 0\r\n\r\n",
            Manner::Answers | Manner::Slow(_) => b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n",
        };
        if let Manner::Slow(delay) = manner {
            tokio::time::sleep(delay).await;
        }
        wire.send(answer).await?;
    }
}
