//! Tells of a store's hazards in the log and the metrics.

use std::collections::BTreeSet;

use metrics::gauge;
use webhook_core::store::{Hazard, Store, StoreError};

/// The kinds that were found last time. Each is logged once, when it appears.
#[derive(Default)]
pub(super) struct Hazards(BTreeSet<&'static str>);

impl Hazards {
    pub(super) async fn report(&mut self, store: &dyn Store) -> Result<(), StoreError> {
        let found = store.hazards().await?;
        let kinds = BTreeSet::from_iter(found.iter().map(|hazard| hazard.kind));
        for &kind in kinds.union(&self.0) {
            gauge!("webhook_store_hazard", "kind" => kind).set(u8::from(kinds.contains(kind)));
        }
        for Hazard { kind, what, advice, .. } in found {
            if !self.0.contains(kind) {
                tracing::warn!(kind, "{what}. {advice}");
            }
        }
        self.0 = kinds;
        Ok(())
    }
}

/// Another housekeeper may take over, which would not know that the gauges are set.
impl Drop for Hazards {
    fn drop(&mut self) {
        self.0.iter().for_each(|&kind| gauge!("webhook_store_hazard", "kind" => kind).set(0));
    }
}
