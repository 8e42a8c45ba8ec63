use std::collections::BTreeSet;

use metrics::gauge;
use webhook_core::SourceName;
use webhook_core::store::{Inbox, StoreError};

use crate::SourceReport;
use crate::source_report::Reports;

/// A gauge stops here, so that a huge backlog does not make counting it a burden too.
const MOST_COUNTED: u64 = 100_000;

/// Answers with the sources whose pending events no running worker handles.
pub(super) async fn set(store: &dyn Inbox) -> Result<BTreeSet<SourceName>, StoreError> {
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
    let sources = Reports::of_roles_and_states(store, 1).await?.0;
    let paused = sources.values().filter(|source| source.state.is_paused);
    gauge!("webhook_paused_sources").set(paused.count() as f64);
    let is_stranded = |it: &SourceReport| it.state.pending > 0 && it.lacks_worker();
    let stranded =
        BTreeSet::from_iter(sources.into_values().filter(is_stranded).map(|it| it.state.name));
    gauge!("webhook_sources_without_worker").set(stranded.len() as f64);
    Ok(stranded)
}
