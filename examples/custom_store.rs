//! A `DedupStore` of your own, and the tests that show it to be right.
//!
//! ```text
//! cargo run --example custom_store --features testkit
//! cargo test --example custom_store --features testkit
//! ```
//!
//! A map behind a mutex stands in for your database. What matters is that each method reads and
//! writes in one atomic step, as one SQL statement or one Redis script does.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use webhook_kit::store::{Claim, DedupStore, Fenced, Store, StoreError, StoreErrorKind, Token};
use webhook_kit::time::{LONGEST_WAIT, SystemClock};
use webhook_kit::{Clock, Key, async_trait};

struct MapStore<C> {
    rows: Mutex<HashMap<Key, Row>>,
    clock: C,
}

#[derive(Clone, Copy)]
struct Row {
    token: Token,
    done: bool,
    expires_at: SystemTime,
}

impl<C: Clock> MapStore<C> {
    fn new(clock: C) -> Self {
        Self { rows: Mutex::default(), clock }
    }

    /// Changes one key's row atomically. An expired row counts as absent.
    fn update<T>(
        &self,
        key: Key,
        change: impl FnOnce(&mut Option<Row>) -> T,
    ) -> Result<T, StoreError> {
        let broken = |_| StoreError::not_done(StoreErrorKind::Unavailable, "a writer panicked");
        let mut rows = self.rows.lock().map_err(broken)?;
        let mut row = rows.remove(&key).filter(|row| self.clock.now() < row.expires_at);
        let answer = change(&mut row);
        rows.extend(row.map(|row| (key, row)));
        Ok(answer)
    }

    fn row(&self, token: Token, done: bool, life: Duration) -> Row {
        Row { token, done, expires_at: self.clock.now() + life.min(LONGEST_WAIT) }
    }
}

fn is_held_by(row: &Option<Row>, token: Token) -> bool {
    row.is_some_and(|row| row.token == token && !row.done)
}

#[async_trait]
impl<C: Clock> Store for MapStore<C> {
    async fn ping(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

#[async_trait]
impl<C: Clock> DedupStore for MapStore<C> {
    async fn claim(&self, key: Key, token: Token, lease: Duration) -> Result<Claim, StoreError> {
        self.update(key, |slot| match *slot.get_or_insert(self.row(token, false, lease)) {
            Row { done: true, .. } => Claim::Done,
            // Either the new row, or the holder asking again after a lost reply.
            row if row.token == token => Claim::Claimed,
            _ => Claim::InFlight,
        })
    }

    async fn extend(&self, key: Key, token: Token, lease: Duration) -> Result<Fenced, StoreError> {
        self.update(key, |slot| {
            if !is_held_by(slot, token) {
                return Fenced::Lost;
            }
            *slot = Some(self.row(token, false, lease));
            Fenced::Applied
        })
    }

    async fn complete(
        &self,
        key: Key,
        token: Token,
        retention: Duration,
    ) -> Result<Fenced, StoreError> {
        self.update(key, |slot| {
            if is_held_by(slot, token) {
                *slot = Some(self.row(token, true, retention));
            }
            // A done row keeps its token, so that a repeat succeeds too.
            Fenced::applied_if(slot.is_some_and(|row| row.token == token))
        })
    }

    async fn release(&self, key: Key, token: Token) -> Result<(), StoreError> {
        self.update(key, |slot| {
            if is_held_by(slot, token) {
                *slot = None;
            }
        })
    }
}

#[tokio::main]
async fn main() -> Result<(), StoreError> {
    let store = MapStore::new(SystemClock);
    let (key, minute) = (Key::custom(["receipt", "order-7"]), Duration::from_secs(60));
    let (first, second) = (Token::new([1; 16]), Token::new([2; 16]));

    println!("first claims:    {:?}", store.claim(key, first, minute).await?);
    println!("second claims:   {:?}", store.claim(key, second, minute).await?);
    println!("first completes: {:?}", store.complete(key, first, 60 * minute).await?);
    println!("second claims:   {:?}", store.claim(key, second, minute).await?);
    Ok(())
}

#[cfg(test)]
mod tests {
    use webhook_kit::testkit::conformance::Fixture;
    use webhook_kit::testkit::{ManualClock, conformance};

    use super::*;

    struct Fresh(MapStore<ManualClock>);

    #[async_trait]
    impl Fixture for Fresh {
        type Store = MapStore<ManualClock>;

        fn store(&self) -> &Self::Store {
            &self.0
        }

        async fn advance(&self, by: Duration) {
            self.0.clock.advance(by);
        }
    }

    async fn fresh() -> Fresh {
        Fresh(MapStore::new(ManualClock::new()))
    }

    conformance!(map_store, fresh, [dedup]);
}
