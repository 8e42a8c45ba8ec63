//! How many deliveries an event can get, so that commits can be bounded before they are tried.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::Instant;
use webhook_core::Tenant;
use webhook_core::store::{Outbox, Publication, StoreError};

use crate::batcher::{BatchWrite, Batcher};
use crate::lock;

/// A count is used for at most this long, which spares a busy tenant a query for each event.
const LIFETIME: Duration = Duration::from_secs(1);

pub(super) struct FanOuts {
    /// Concurrent callers share one query.
    counter: Batcher<Counter>,
    /// All counts are forgotten together, at the time beside them.
    known: Mutex<(BTreeMap<Tenant, usize>, Option<Instant>)>,
}

struct Counter(Arc<dyn Outbox>);

impl FanOuts {
    pub(super) fn new(store: Arc<dyn Outbox>) -> Self {
        Self { counter: Batcher::new(Counter(store)), known: Mutex::default() }
    }

    /// The most deliveries that these events get between them.
    pub(super) async fn of(&self, publications: &[Publication]) -> Result<usize, StoreError> {
        let (mut total, mut unknown) = (0, Vec::new());
        {
            let (now, (known, expiry)) = (Instant::now(), &mut *lock(&self.known));
            if expiry.is_none_or(|expiry| expiry <= now) {
                (*known, *expiry) = (BTreeMap::new(), Some(now + LIFETIME));
            }
            for Publication { event, .. } in publications {
                match known.get(&event.tenant) {
                    Some(count) => total += count,
                    None => unknown.push(event.tenant.clone()),
                }
            }
        }
        if !unknown.is_empty() {
            let counts = self.counter.submit(unknown.clone()).await?;
            total += counts.iter().sum::<usize>();
            lock(&self.known).0.extend(unknown.into_iter().zip(counts));
        }
        Ok(total)
    }
}

impl BatchWrite for Counter {
    type Item = Tenant;
    type Answer = usize;

    async fn write(&self, tenants: &[Tenant]) -> Result<Vec<usize>, StoreError> {
        let distinct = Vec::from_iter(BTreeSet::from_iter(tenants).into_iter().cloned());
        let counts = self.0.count_endpoints(&distinct).await;
        // No event has been written yet, whatever became of this call.
        let counts =
            counts.map_err(|it| StoreError::not_done(it.kind(), it.inner().to_string()))?;
        let counts = BTreeMap::from_iter(distinct.iter().zip(counts));
        Ok(tenants.iter().filter_map(|tenant| counts.get(tenant).copied()).collect())
    }

    fn bytes(_: &Tenant) -> usize {
        0
    }
}
