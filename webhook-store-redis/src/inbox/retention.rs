//! Pruning and erasure.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use async_trait::async_trait;
use webhook_core::store::{
    Erasure, Expired, InboxFilter, Retention, StoreError, Tenants, erase_with_follow_ups,
};
use webhook_core::time::micros;
use webhook_core::{SourceName, Tenant};

use super::Partitions;
use super::history::Action;
use super::layout::FIRST;
use super::scripts::{ERASE_MARKS, PRUNE, STEPS, all};
use crate::RedisStore;

#[async_trait]
impl Retention for RedisStore {
    async fn prune(&self, expired: &Expired, limit: usize) -> Result<u64, StoreError> {
        let inbox = &*self.inbox;
        match expired {
            Expired::Payloads { source, age } => {
                inbox.prune(("payloads", source, *age, true), limit).await
            }
            Expired::Events { source, age, keeps_keys } => {
                inbox.prune(("events", source, *age, *keeps_keys), limit).await
            }
            Expired::Dead { source, age, keeps_keys } => {
                inbox.prune(("dead", source, *age, *keeps_keys), limit).await
            }
            Expired::Records => inbox.remove_records(None, limit).await,
            Expired::Tallies { age } => inbox.prune_tallies(*age, limit).await,
            // Redis removes ended claims itself, and nothing is published here.
            Expired::Claims | Expired::Published { .. } => Ok(0),
        }
    }

    async fn erase(&self, erasure: &Erasure) -> Result<u64, StoreError> {
        match erasure {
            Erasure::Tenant(tenant) => self.inbox.erase_tenant(tenant).await,
            Erasure::Received(tenant, key) => {
                let erase_one = |tenant, key| async move {
                    let filter =
                        InboxFilter { key: Some(key), ..InboxFilter::new(Tenants::One(tenant)) };
                    self.inbox.act(&filter, Action::Erase).await
                };
                erase_with_follow_ups(self, tenant, *key, erase_one).await
            }
            Erasure::Published(..) | Erasure::Payload(..) | Erasure::Response { .. } => Ok(0),
        }
    }
}

impl Partitions {
    /// Goes round the partitions, a few at a time, from where the last call stopped.
    async fn prune(
        &self,
        (kind, source, age, keeps_keys): (&str, &SourceName, Duration, bool),
        limit: usize,
    ) -> Result<u64, StoreError> {
        let (partitions, start) = (self.layout.partitions(), self.pruned_up_to.load(Relaxed));
        let (mut visited, mut pruned) = (0, 0);
        while let width @ 1.. = (limit - pruned).min(partitions - visited).min(16) {
            let share = STEPS.min((limit - pruned) / width);
            let terms = (kind, source.as_str(), micros(age), keeps_keys, share);
            let prune = |at| self.ask(self.call(&PRUNE, (start + at) % partitions).with(terms));
            let counts: Vec<usize> =
                all(Vec::from_iter((visited..visited + width).map(prune))).await?;
            (visited, pruned) = (visited + width, pruned + counts.iter().sum::<usize>());
            // What is left of the limit would only be cut into shares that are not worth a script.
            if pruned > limit / 2 {
                break;
            }
        }
        self.pruned_up_to.store((start + visited) % partitions, Relaxed);
        Ok(pruned as u64)
    }

    async fn erase_tenant(&self, tenant: &Tenant) -> Result<u64, StoreError> {
        let erased =
            self.act(&InboxFilter::new(Tenants::One(tenant.clone())), Action::Erase).await?;
        // Only a store with one partition has marks.
        let marks = || self.call(&ERASE_MARKS, FIRST).with((tenant.as_str(), STEPS));
        while self.ask::<u64>(marks()).await? > 0 {}
        while self.remove_records(Some(tenant), STEPS).await? > 0 {}
        Ok(erased)
    }
}
