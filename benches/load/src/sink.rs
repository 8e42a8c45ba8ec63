//! The endpoints that forwarded and published events are sent to.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

use crate::bench::wait_until;
use crate::events::Id;
use crate::generator::LOAD_THREAD;
use crate::wire::Wire;
use crate::workload::KIB;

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
    address: SocketAddr,
    arrivals: Arc<Mutex<Arrivals>>,
    accepting: JoinHandle<()>,
}

impl Sink {
    pub(crate) fn start(manner: Manner) -> Result<Self> {
        let _context = LOAD_THREAD.enter();
        let socket = TcpSocket::new_v4()?;
        socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
        // Hundreds of calls can connect at the same moment.
        let listener = socket.listen(1024)?;
        let (address, arrivals) = (listener.local_addr()?, Arc::default());
        let accepting = tokio::spawn(accept(listener, manner, Arc::clone(&arrivals)));
        Ok(Self { address, arrivals, accepting })
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}/", self.address)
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

impl Drop for Sink {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

fn lock(arrivals: &Mutex<Arrivals>) -> MutexGuard<'_, Arrivals> {
    arrivals.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn accept(listener: TcpListener, manner: Manner, arrivals: Arc<Mutex<Arrivals>>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        connections.spawn(serve(stream, manner, Arc::clone(&arrivals)));
        while connections.try_join_next().is_some() {}
    }
}

/// A request that is not whole ends its connection, and so never counts as having come.
async fn serve(stream: TcpStream, manner: Manner, arrivals: Arc<Mutex<Arrivals>>) -> Result<()> {
    let mut wire = Wire::new(stream)?;
    loop {
        let request = wire.receive().await?;
        ensure!(request.body.len() == KIB, "the payload has the wrong size");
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
