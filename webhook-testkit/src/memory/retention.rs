use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{Erasure, Expired, Retention, StoreError, erase_with_follow_ups};

use super::MemoryStore;

/// The times that are at least `age` ago.
#[derive(Clone, Copy)]
pub(super) struct Cutoff {
    now: SystemTime,
    age: Duration,
}

impl Cutoff {
    pub(super) fn covers(self, time: SystemTime) -> bool {
        self.now.duration_since(time).is_ok_and(|age| age >= self.age)
    }
}

/// Removes the first `limit` of the chosen entries, and answers with them and their keys.
pub(super) fn remove_up_to<K: Ord + Clone, V>(
    map: &mut BTreeMap<K, V>,
    limit: usize,
    is_chosen: impl Fn(&K, &V) -> bool,
) -> Vec<(K, V)> {
    let chosen = map.iter().filter(|(key, value)| is_chosen(key, value));
    let keys: Vec<K> = chosen.take(limit).map(|(key, _)| key.clone()).collect();
    keys.iter().filter_map(|key| map.remove_entry(key)).collect()
}

#[async_trait]
impl Retention for MemoryStore {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let pruned = self.atomically(|state, now| {
            let older_than = |age: &Duration| Cutoff { now, age: *age };
            match expired {
                Expired::Payloads { source, age } => {
                    state.inbox.prune_payloads(source, older_than(age), limit)
                }
                Expired::Events { source, age, keeps_keys }
                | Expired::Dead { source, age, keeps_keys } => {
                    let keys = match expired {
                        Expired::Dead { .. } => {
                            state.inbox.prune_dead(source, older_than(age), limit)
                        }
                        _ => state.inbox.prune(source, older_than(age), limit),
                    };
                    if *keeps_keys {
                        state.claims.keep_for_good(&keys, now);
                    }
                    keys.len()
                }
                Expired::Claims => state.claims.prune(now, limit),
                Expired::Records => {
                    remove_up_to(&mut state.records, limit, |_, it| it.expires_at <= now).len()
                }
                Expired::Published { age } => state.outbox.prune(older_than(age), limit),
                Expired::Tallies { age } => state.tallies.prune(older_than(age), limit),
            }
        });
        Ok(pruned as u64)
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        let erased = match erasure {
            Erasure::Tenant(tenant) => self.atomically(|state, now| {
                state.outbox.endpoints.retain(|_, endpoint| endpoint.tenant != *tenant);
                state.inbox.erase_marks(tenant);
                state.records.retain(|_, record| record.tenant.as_ref() != Some(tenant));
                state.inbox.erase(|event| event.tenant == *tenant, now)
                    + state.outbox.erase(|event| event.tenant == *tenant, now)
            }),
            Erasure::Received(tenant, key) => {
                let erase_one = |_, key| async move {
                    Ok(self.atomically(|state, now| state.inbox.erase(|it| it.key == key, now))
                        as u64)
                };
                return erase_with_follow_ups(self, tenant, *key, erase_one).await;
            }
            Erasure::Published(tenant, id) => self.atomically(|state, now| {
                state.outbox.erase(|event| event.tenant == *tenant && event.id == *id, now)
            }),
            Erasure::Payload(tenant, id) => {
                self.atomically(|state, _| state.outbox.erase_payload(tenant, id))
            }
            Erasure::Response { delivery, earlier_attempts } => self
                .atomically(|state, _| state.outbox.erase_response(*delivery, *earlier_attempts)),
        };
        Ok(erased as u64)
    }
}
