//! The load generator. Each connection sends its next event once the last one is answered.

use std::io::Write;
use std::net::SocketAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::admin::TOKEN;
use crate::bench::PATIENCE;
use crate::events::{self, EVENT_TYPE, Id, SOURCE};
use crate::report::percentile;
use crate::wire::Wire;
use crate::workload::{self, BareHmac};

/// The generator and the endpoints get one thread between them.
pub(crate) static LOAD_THREAD: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("start a runtime")
});

/// The tenant that [`Route::Svix`] publishes for.
pub(crate) const APPLICATION: &str = "acme";

#[derive(Clone, Copy)]
pub(crate) enum Route {
    /// Signed, to a receiver.
    Receive(SocketAddr),
    /// To the admin API, with this event type and any further parameters.
    Publish(SocketAddr, &'static str),
    /// The same, each time for a random one of this many tenants, whose names are numbers.
    Spread(SocketAddr, usize),
    /// To Svix's API, with the idempotency key that its SDKs add.
    Svix(SocketAddr),
}

pub(crate) struct Sender {
    wire: Wire,
    route: Route,
    hmac: BareHmac,
    request: Vec<u8>,
}

impl Sender {
    pub(crate) async fn connect(route: Route) -> Result<Self> {
        let (Route::Receive(address)
        | Route::Publish(address, _)
        | Route::Spread(address, _)
        | Route::Svix(address)) = route;
        let wire = Wire::connect(address).await?;
        Ok(Self { wire, route, hmac: BareHmac::new(), request: Vec::new() })
    }

    /// Sends a new event. It has no id if the server was too busy to take it.
    pub(crate) async fn send(&mut self) -> Result<Option<Id>> {
        let id = Id::random();
        self.compose(&id.to_string())?;
        self.wire.send(&self.request).await?;
        let answer = self.wire.receive().await?;
        let status = answer.status()?;
        let explanation = || String::from_utf8_lossy(answer.body);
        ensure!(matches!(status, 200 | 202 | 503), "an event got {status}: {}", explanation());
        Ok((status != 503).then_some(id))
    }

    fn compose(&mut self, id: &str) -> std::io::Result<()> {
        let (request, body) = (&mut self.request, events::payload());
        request.clear();
        let mut wrapping = Vec::new();
        match self.route {
            Route::Receive(_) => {
                let time = workload::unix_now().to_string();
                let signature = self.hmac.signature(id, &time, body);
                write!(request, "POST /in/{SOURCE} HTTP/1.1\r\nwebhook-id: {id}\r\n")?;
                write!(request, "webhook-timestamp: {time}\r\nwebhook-signature: {signature}\r\n")?;
            }
            Route::Publish(_, event_type) => {
                write!(request, "POST /events?type={event_type}&id={id} HTTP/1.1\r\n")?;
                write!(request, "authorization: Bearer {TOKEN}\r\n")?;
            }
            Route::Spread(_, tenants) => {
                let tenant = fastrand::usize(..tenants);
                write!(
                    request,
                    "POST /events?type={EVENT_TYPE}&id={id}&tenant={tenant} HTTP/1.1\r\n"
                )?;
                write!(request, "authorization: Bearer {TOKEN}\r\n")?;
            }
            Route::Svix(_) => {
                write!(
                    request,
                    "POST /api/v1/app/{APPLICATION}/msg?with_content=false HTTP/1.1\r\n"
                )?;
                write!(request, "authorization: Bearer {TOKEN}\r\nidempotency-key: auto_{id}\r\n")?;
                write!(wrapping, r#"{{"eventType":"{EVENT_TYPE}","payload":"#)?;
                wrapping.extend_from_slice(body);
                wrapping.push(b'}');
            }
        }
        let body = if wrapping.is_empty() { body } else { &wrapping };
        write!(request, "host: 127.0.0.1\r\ncontent-type: application/json\r\n")?;
        write!(request, "content-length: {}\r\n\r\n", body.len())?;
        request.write_all(body)
    }
}

/// What came of [`flood`].
#[derive(Default)]
pub(crate) struct Flood {
    /// Those of the warm-up too.
    pub(crate) acknowledged: Vec<Id>,
    pub(crate) refused: usize,
    latencies: Vec<Duration>,
    acknowledged_in_time: usize,
    length: Duration,
}

impl Flood {
    pub(crate) fn per_second(&self) -> f64 {
        self.acknowledged_in_time as f64 / self.length.as_secs_f64()
    }

    pub(crate) fn p99_ms(&mut self) -> Result<f64> {
        percentile(&mut self.latencies, 99)
    }
}

/// Sends as fast as the server answers: for a quarter of `length` to warm up, and then for `length`.
pub(crate) async fn flood(route: Route, connections: usize, length: Duration) -> Result<Flood> {
    let from = Instant::now() + length / 4;
    let mut tasks = JoinSet::new();
    for _ in 0..connections {
        tasks.spawn_on(keep_sending(route, from, from + length), LOAD_THREAD.handle());
    }
    let mut total = Flood { length, ..Flood::default() };
    let limit = 2 * length + PATIENCE;
    for part in timeout(limit, tasks.join_all()).await.context("a request got no answer")? {
        let part = part?;
        total.acknowledged.extend(part.acknowledged);
        total.refused += part.refused;
        total.latencies.extend(part.latencies);
        total.acknowledged_in_time += part.acknowledged_in_time;
    }
    ensure!(!total.acknowledged.is_empty(), "every event was refused");
    Ok(total)
}

async fn keep_sending(route: Route, from: Instant, until: Instant) -> Result<Flood> {
    let (mut sender, mut flood) = (Sender::connect(route).await?, Flood::default());
    loop {
        let sent = Instant::now();
        let id = sender.send().await?;
        let answered = Instant::now();
        flood.acknowledged.extend(id);
        flood.refused += usize::from(id.is_none());
        // The last request counts for latency even though it ends late, or a stall would hide.
        if answered >= from {
            flood.latencies.push(answered - sent);
            flood.acknowledged_in_time += usize::from(id.is_some() && answered < until);
        }
        if answered >= until {
            return Ok(flood);
        }
    }
}
