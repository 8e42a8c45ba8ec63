//! The notices of endpoints that fail, recover or miss a delivery.

use std::sync::Arc;
use std::time::Duration;

use webhook_core::store::{
    DeliveryOutcome, EndpointFilter, LeasedDelivery, Outbox, StoreError, Tenants,
};
use webhook_core::{EndpointId, EndpointOutage, Next, NoticeKind, NoticeRequest};

use crate::notices::{self, HourlyCounts};
use crate::send::endpoint_pages::EndpointPages;

/// An endpoint that fails only some events never has many failures in a row, so they need this bound.
const FAILURES_AN_HOUR: u32 = 20;

#[derive(Clone)]
pub(super) struct Outages {
    store: Arc<dyn Outbox>,
    failing_after: Duration,
    failures: Arc<HourlyCounts<EndpointId>>,
}

impl Outages {
    pub(super) fn new(store: Arc<dyn Outbox>, failing_after: Duration) -> Self {
        Self { store, failing_after, failures: Arc::default() }
    }
    /// The store is asked what is wanted only for an outcome that could make a notice.
    pub(super) async fn request(
        &self,
        delivery: &LeasedDelivery,
        outcome: &DeliveryOutcome,
    ) -> Option<NoticeRequest> {
        let (health, id) = (delivery.endpoint.health, &delivery.endpoint.id);
        let may_tell = match outcome {
            DeliveryOutcome::Attempted { next: Next::Delivered, .. } => {
                health.failing_since.is_some()
            }
            DeliveryOutcome::Attempted { next: Next::Failed | Next::Gone, attempt, .. } => {
                !(attempt.details.is_manual || delivery.event.event_type.is_test())
                    && health.consecutive_failures < NoticeKind::MOST_IN_AN_OUTAGE
                    && self.failures.count(id.clone()) <= FAILURES_AN_HOUR
            }
            _ => false,
        };
        if !may_tell {
            return None;
        }
        Some(NoticeRequest {
            kinds: notices::surely_wanted(&*self.store).await,
            failing_after: self.failing_after,
            event_id: delivery.event.id.clone(),
        })
    }

    /// An outage is found by the clock, since its next attempt may be a day away.
    pub(super) async fn watch(&self) {
        let pause =
            (self.failing_after / 4).clamp(Duration::from_millis(250), Duration::from_mins(1));
        loop {
            tokio::time::sleep(pause).await;
            if let Err(error) = self.report().await {
                tracing::warn!(%error, "cannot look for failing endpoints");
            }
        }
    }

    /// Files the notice of each outage. The inbox takes one that it already has as a duplicate.
    pub(super) async fn report(&self) -> Result<(), StoreError> {
        if !notices::wanted(&*self.store).await?.contains(&NoticeKind::EndpointFailing) {
            return Ok(());
        }
        let mut failing = EndpointFilter::new(Tenants::All);
        (failing.enabled, failing.failing) = (Some(true), Some(true));
        let (now, mut pages) = (self.store.now().await?, EndpointPages::new(&*self.store, failing));
        while let Some(found) = pages.next().await? {
            let due =
                found.iter().filter_map(|it| EndpointOutage::notice(it, self.failing_after, now));
            let due = Vec::from_iter(due);
            if !due.is_empty() {
                self.store.accept(&due).await?;
                self.store.inbox_signal().raise();
            }
        }
        Ok(())
    }
}
