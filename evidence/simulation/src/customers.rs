//! The endpoints that we send to.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::sleep;
use webhook_kit::{BoxError, Call, NewEndpoint, Reply, Transport, async_trait};

use crate::history::{Recorder, Step};
use crate::scenario::up_to;

pub(crate) const TENANT: &str = "acme";
pub(crate) const EVENT_TYPE: &str = "entry.posted";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Customer {
    Healthy,
    Flaky,
    Dead,
    OtherTenant,
    OtherType,
}

impl Customer {
    pub(crate) const ALL: [Self; 5] =
        [Self::Healthy, Self::Flaky, Self::Dead, Self::OtherTenant, Self::OtherType];

    pub(crate) fn is_subscribed(self) -> bool {
        !matches!(self, Self::OtherTenant | Self::OtherType)
    }

    pub(crate) fn endpoint(self) -> NewEndpoint {
        let endpoint = NewEndpoint::new(&format!("https://customer.example/{}", self as usize));
        match self {
            Self::OtherTenant => endpoint.tenant("globex"),
            Self::OtherType => endpoint.tenant(TENANT).event_types(["entry.reversed"]),
            _ => endpoint.tenant(TENANT),
        }
    }

    fn at(url: &str) -> Option<Self> {
        Self::ALL.get(url.rsplit('/').next()?.parse::<usize>().ok()?).copied()
    }

    /// `None` is no answer at all.
    fn answer(self) -> Option<u16> {
        let answers: &[_] = match self {
            Self::Flaky => &[Some(200), Some(204), Some(302), Some(429), Some(500), None],
            Self::Dead => &[Some(404), Some(503), Some(503), None],
            _ => &[Some(200)],
        };
        answers[fastrand::usize(..answers.len())]
    }
}

/// One process's way to the customers. It opens no socket.
pub(crate) struct Network {
    node: usize,
    recorder: Recorder,
    /// Each call in flight holds a clone.
    calls: BTreeMap<Customer, Arc<()>>,
}

impl Network {
    pub(crate) fn new(node: usize, recorder: Recorder) -> Self {
        let calls = Customer::ALL.into_iter().map(|customer| (customer, Arc::default()));
        Self { node, recorder, calls: calls.collect() }
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let customer = Customer::at(call.url).ok_or("no such customer")?;
        let (event, held) = (call.event.id.to_string(), Arc::clone(&self.calls[&customer]));
        self.recorder.record(Step::CallBegan {
            node: self.node,
            customer,
            event: event.clone(),
            payload: call.event.payload.clone(),
            in_flight: Arc::strong_count(&held) - 1,
        });
        let status = customer.answer();
        sleep(status.map_or(call.timeout, |_| up_to(call.timeout / 10))).await;
        self.recorder.record(Step::CallEnded { customer, event, status });
        status.map(|status| Reply::new(status, "")).ok_or_else(|| "timed out".into())
    }
}
