//! A sender on the model store, whose endpoints behave as their URLs say.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep};
use webhook_core::store::{DeliveryFilter, Page, Tenants};
use webhook_core::{
    BoxError, Bytes, Call, Delivery, DeliveryState, Endpoint, EndpointId, EventId, NewEvent,
    Postpone, Reply, Transport, async_trait,
};
use webhook_retry::{Dispatcher, Endpoints, NewEndpoint, Publisher};
use webhook_testkit::{FaultyStore, MemoryStore, TokioClock};

use crate::support::{Running, Seen, Store, until};

/// A call as its endpoint saw it.
#[derive(Debug, Clone)]
pub(crate) struct Made {
    pub(crate) at: Instant,
    pub(crate) url: String,
    pub(crate) id: EventId,
    pub(crate) payload: Bytes,
    pub(crate) time: SystemTime,
    pub(crate) secrets: Vec<String>,
    pub(crate) headers: Vec<(String, String)>,
}

/// Answers with the status that the URL ends in, unless that is `hang` or `panic`.
#[derive(Clone)]
pub(crate) struct Wire {
    pub(crate) calls: Seen<Made>,
    /// The hanging calls now, and the most that there ever were.
    hanging: Arc<Mutex<(usize, usize)>>,
}

impl Wire {
    pub(crate) fn hanging(&self) -> usize {
        self.hanging.lock().unwrap().0
    }

    pub(crate) fn take_most_hanging(&self) -> usize {
        std::mem::take(&mut self.hanging.lock().unwrap().1)
    }

    async fn hang(&self, duration: Duration) {
        struct Leave<'a>(&'a Wire);
        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                self.0.hanging.lock().unwrap().0 -= 1;
            }
        }
        {
            let (now, most) = &mut *self.hanging.lock().unwrap();
            *now += 1;
            *most = (*most).max(*now);
        }
        let _leave = Leave(self);
        sleep(duration).await;
    }
}

#[async_trait]
impl Transport for Wire {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let is_live = |expiry: Option<SystemTime>| expiry.is_none_or(|end| call.time < end);
        let live = call.secrets.iter().filter(|secret| is_live(secret.expiry()));
        let headers = call.headers.iter().map(|h| (h.name().into(), h.value().expose().into()));
        self.calls.push(Made {
            at: Instant::now(),
            url: call.url.to_owned(),
            id: call.event.id.clone(),
            payload: call.event.payload.clone(),
            time: call.time,
            secrets: live.map(|secret| secret.expose().to_owned()).collect(),
            headers: headers.collect(),
        });
        match call.url.rsplit('/').next().unwrap() {
            "hang" => {
                self.hang(call.timeout).await;
                Err("timed out".into())
            }
            "no-socket" => Err(Postpone::new("no socket is left").into()),
            "stuck" => std::future::pending().await,
            "panic" => panic!("a fault in the transport"),
            status => Ok(Reply::new(status.parse()?, vec![b'x'; 20_000])),
        }
    }
}

pub(crate) struct Sender {
    pub(crate) store: Store,
    pub(crate) clock: TokioClock,
    pub(crate) wire: Wire,
    pub(crate) endpoints: Endpoints,
    pub(crate) publisher: Publisher<Store>,
}

pub(crate) fn url(behaviour: &str) -> String {
    format!("https://customer.example/{behaviour}")
}

impl Sender {
    pub(crate) fn new() -> Self {
        let clock = TokioClock::new();
        let store = FaultyStore::new(MemoryStore::with_clock(clock));
        Self {
            wire: Wire { calls: Seen::new(), hanging: Arc::default() },
            endpoints: Endpoints::new(store.clone()).clock(clock),
            publisher: Publisher::new(store.clone()),
            store,
            clock,
        }
    }

    pub(crate) fn dispatcher(&self) -> Dispatcher {
        Dispatcher::new(self.store.clone(), self.wire.clone()).clock(self.clock)
    }

    pub(crate) fn start(&self) -> Running {
        Running::new(|stopped| self.dispatcher().run(stopped))
    }

    /// An endpoint that gets the events whose type is its behaviour.
    pub(crate) async fn endpoint(&self, behaviour: &str) -> EndpointId {
        let new = NewEndpoint::new(&url(behaviour)).event_types([behaviour]);
        self.endpoints.create(new).await.unwrap().0.id
    }

    pub(crate) async fn publish(&self, behaviour: &str, events: usize) {
        let events = (0..events).map(|n| NewEvent::new(behaviour, n.to_string()));
        self.publisher.publish_all(events).await.unwrap();
    }

    pub(crate) async fn get(&self, id: &EndpointId) -> Endpoint {
        self.endpoints.get(&Tenants::All, id).await.unwrap()
    }

    pub(crate) async fn deliveries(&self, id: &EndpointId) -> Vec<Delivery> {
        let mut filter = DeliveryFilter::new(Tenants::All);
        filter.endpoint_id = Some(id.clone());
        self.endpoints.deliveries(&filter, Page::first(500)).await.unwrap()
    }

    /// The endpoint's deliveries, newest first, once none is pending.
    pub(crate) async fn finished(&self, id: &EndpointId) -> Vec<Delivery> {
        let is_finished = |delivery: &Delivery| delivery.state != DeliveryState::Pending;
        until(async || self.deliveries(id).await.iter().all(is_finished)).await;
        self.deliveries(id).await
    }
}
