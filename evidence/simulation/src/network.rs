//! The transport that the simulated dispatchers call through.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::time::{Instant, sleep};
use webhook_kit::{BoxError, Call, Reply, Transport, async_trait};

use crate::customers::Customer;
use crate::history::{Recorder, Step};
use crate::scenario::{CROWD, up_to};

/// One process's way to the customers. It opens no socket.
pub(crate) struct Network {
    node: usize,
    recorder: Recorder,
    /// Each call in flight holds a clone.
    calls: BTreeMap<Customer, Arc<()>>,
    /// When the latest call began, and how many did in that instant.
    latest: Mutex<Option<(Instant, usize)>>,
}

impl Network {
    pub(crate) fn new(node: usize, recorder: Recorder) -> Self {
        let calls = Customer::ALL.into_iter().map(|customer| (customer, Arc::default()));
        Self { node, recorder, calls: calls.collect(), latest: Mutex::default() }
    }

    fn count_start(&self) {
        let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
        let now = Instant::now();
        let count = 1 + latest.filter(|(at, _)| *at == now).map_or(0, |(_, count)| count);
        *latest = Some((now, count));
        if count == CROWD {
            self.recorder.record(Step::CrowdCalled { node: self.node });
        }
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
        self.count_start();
        let calls = &self.recorder.ordered_calls;
        let in_order = (customer == Customer::Ordered).then(|| Arc::downgrade(calls));
        if in_order.is_some() && Arc::weak_count(calls) > 1 {
            self.recorder.record(Step::CallOverlapped { event: event.clone() });
        }
        let status = customer.answer();
        sleep(status.map_or(call.timeout, |_| up_to(call.timeout / 10))).await;
        self.recorder.record(Step::CallEnded { customer, event, status });
        status.map(|status| Reply::new(status, "")).ok_or_else(|| "timed out".into())
    }
}
