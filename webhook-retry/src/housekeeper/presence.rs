//! Tells the other processes which sources this one receives and handles.

use std::time::Duration;

use tokio::time::{sleep, timeout};
use webhook_core::store::{Activity, RecordChange, Records, StoreError};

use super::warn_of;
use crate::new_id;
use crate::source_report::PROCESS;

/// A process counts as gone once it has missed three saves, and been silent for this long.
const SHORTEST_LIFETIME: Duration = Duration::from_secs(45);

pub(super) struct Presence<'a> {
    store: &'a dyn Records,
    name: String,
    /// The record's value when it was last seen, which the next change expects.
    seen: Option<String>,
}

impl<'a> Presence<'a> {
    pub(super) fn new(store: &'a dyn Records) -> Self {
        Self { store, name: format!("{PROCESS}{}", new_id("process")), seen: None }
    }

    /// Renews the record for ever, and tells of a change at once.
    pub(super) async fn keep_up(&mut self, activity: &Activity, interval: Duration) {
        let lifetime = interval.saturating_mul(3).max(SHORTEST_LIFETIME);
        // A program that makes a receiver for each request must not cause a write for each.
        let pause = interval / 15;
        loop {
            let (changed, roles) = (activity.roles_changed().listen(), activity.roles());
            let value = serde_json::to_string(&roles).ok().filter(|_| !roles.is_empty());
            if value.is_some() || self.seen.is_some() {
                warn_of("cannot say that this process runs", self.save(value, lifetime).await);
            }
            sleep(pause).await;
            let _unchanged = timeout(interval - pause, changed).await;
        }
    }

    pub(super) async fn withdraw(&mut self) {
        warn_of("cannot say that this process has stopped", self.save(None, Duration::ZERO).await);
    }

    async fn save(&mut self, value: Option<String>, lifetime: Duration) -> Result<(), StoreError> {
        // The first change fails if the record has expired, or an earlier reply was lost.
        for _ in 0..2 {
            let change = RecordChange::new(&self.name, self.seen.as_deref(), value.as_deref());
            self.seen = change.lasting(lifetime).make(self.store).await?;
            if self.seen == value {
                break;
            }
        }
        Ok(())
    }
}
