//! The transport that the simulated dispatchers call through.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::sleep;
use webhook_kit::{BoxError, Call, Reply, Transport, async_trait};

use crate::customers::Customer;
use crate::history::{Recorder, Step};
use crate::scenario::up_to;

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
