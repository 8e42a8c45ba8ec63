use metrics::gauge;
use webhook_core::store::{Inbox, StoreError};

/// A gauge stops here, so that a huge backlog does not make counting it a burden too.
const MOST_COUNTED: u64 = 100_000;

pub(super) async fn set(store: &dyn Inbox) -> Result<(), StoreError> {
    let summary = store.summary(MOST_COUNTED).await;
    gauge!("webhook_store_up").set(u8::from(summary.is_ok()));
    let summary = summary?;
    for (queue, backlog) in [("inbox", summary.inbox), ("outbox", summary.outbox)] {
        gauge!("webhook_backlog", "queue" => queue).set(backlog.pending as f64);
        gauge!("webhook_backlog_oldest_seconds", "queue" => queue)
            .set(backlog.oldest.unwrap_or_default());
    }
    gauge!("webhook_dead_events").set(summary.dead_events as f64);
    gauge!("webhook_failing_endpoints").set(summary.failing_endpoints as f64);
    gauge!("webhook_disabled_endpoints").set(summary.disabled_endpoints as f64);
    gauge!("webhook_paused_sources").set(store.paused_sources().await?.len() as f64);
    Ok(())
}
