use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use webhook_core::store::{Claim, DedupStore, Fenced, Inbox, Records, StoreError, Token};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{Key, SourceName};

use super::retention::remove_up_to;
use super::{MemoryStore, later};

#[derive(Default)]
pub(super) struct Claims(BTreeMap<Key, Taken>);

struct Taken {
    token: Token,
    is_done: bool,
    until: SystemTime,
}

impl Claims {
    pub(super) fn prune(&mut self, now: SystemTime, limit: usize) -> usize {
        remove_up_to(&mut self.0, limit, |_, taken| taken.until <= now).len()
    }

    pub(super) fn claim(
        &mut self,
        key: Key,
        token: Token,
        lease: Duration,
        now: SystemTime,
    ) -> Claim {
        match self.taken(key, now) {
            Some(taken) if taken.is_done => Claim::Done,
            Some(taken) if taken.token == token => Claim::Claimed,
            Some(_) => Claim::InFlight,
            None => {
                self.0.insert(key, Taken { token, is_done: false, until: later(now, lease) });
                Claim::Claimed
            }
        }
    }

    pub(super) fn is_done(&mut self, key: Key, now: SystemTime) -> bool {
        self.taken(key, now).is_some_and(|taken| taken.is_done)
    }

    /// Keeps the keys of pruned events.
    pub(super) fn keep_for_good(&mut self, keys: &[Key], now: SystemTime) {
        let done =
            || Taken { token: Token::new([0; 16]), is_done: true, until: now + LONGEST_WAIT };
        self.0.extend(keys.iter().map(|key| (*key, done())));
    }

    fn taken(&mut self, key: Key, now: SystemTime) -> Option<&mut Taken> {
        self.0.get_mut(&key).filter(|taken| now < taken.until)
    }

    fn held(&mut self, key: Key, token: Token, now: SystemTime) -> Option<&mut Taken> {
        self.taken(key, now).filter(|taken| taken.token == token && !taken.is_done)
    }
}

#[async_trait]
impl DedupStore for MemoryStore {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        Ok(self.atomically(|state, now| state.claims.claim(key, token, lease, now)))
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        Ok(self.atomically(|state, now| {
            let Some(held) = state.claims.held(key, token, now) else { return Fenced::Lost };
            held.until = later(now, lease);
            Fenced::Applied
        }))
    }

    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError> {
        Ok(self.atomically(|state, now| match state.claims.taken(key, now) {
            Some(taken) if taken.token == token => {
                if !taken.is_done {
                    *taken = Taken { token, is_done: true, until: later(now, retention) };
                }
                Fenced::Applied
            }
            _ => Fenced::Lost,
        }))
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.atomically(|state, now| {
            if state.claims.held(key, token, now).is_some() {
                state.claims.0.remove(&key);
            }
        });
        Ok(())
    }

    async fn agreement(&self, name: &str) -> Result<Option<String>, StoreError> {
        Ok(self.records(name).await?.remove(name))
    }

    async fn inbox_has(&self, keys: &[Key]) -> Result<bool, StoreError> {
        Ok(self.atomically(|state, _| keys.iter().any(|key| state.inbox.has(*key))))
    }

    async fn inbox_has_pending(&self, source: &SourceName) -> Result<bool, StoreError> {
        let states = self.source_states(1).await?;
        Ok(states.iter().any(|state| state.name == *source && state.pending > 0))
    }
}
