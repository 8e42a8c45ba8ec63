//! Moves this process's counts into the store, one row a minute.

use std::collections::BTreeMap;
use std::sync::Arc;

use webhook_core::Clock;
use webhook_core::store::{Counts, Inbox, StoreError, Tally, Token};
use webhook_core::time::{from_unix_micros, to_unix_micros};

const MINUTE_IN_MICROS: i64 = 60_000_000;
/// A store that is down for longer than a day loses the oldest counts.
const MAX_UNSAVED_MINUTES: usize = 24 * 60;

pub(super) struct Tallies {
    store: Arc<dyn Inbox>,
    clock: Arc<dyn Clock>,
    writer: Token,
    /// The latest minute, whose row is replaced as it grows, and earlier ones that are unsaved.
    minutes: BTreeMap<i64, Counts>,
    is_saved: bool,
}

impl Tallies {
    pub(super) fn new(store: Arc<dyn Inbox>, clock: Arc<dyn Clock>) -> Self {
        Self { store, clock, writer: Token::random(), minutes: BTreeMap::new(), is_saved: true }
    }

    pub(super) async fn save(&mut self) -> Result<(), StoreError> {
        self.collect();
        if !self.is_saved {
            let tally = |(&start, &counts)| Tally::new(from_unix_micros(start), counts);
            let tallies: Vec<_> = self.minutes.iter().map(tally).collect();
            self.store.save_tallies(self.writer, &tallies).await?;
            self.minutes = self.minutes.pop_last().into_iter().collect();
            self.is_saved = true;
        }
        Ok(())
    }

    fn collect(&mut self) {
        let fresh = self.store.activity().map(|activity| activity.take()).unwrap_or_default();
        if fresh == Counts::default() {
            return;
        }
        let now = to_unix_micros(self.clock.now()) / MINUTE_IN_MICROS * MINUTE_IN_MICROS;
        // A clock that steps back must not replace the row of a minute that is forgotten here.
        let minute = self.minutes.last_key_value().map_or(now, |(&latest, _)| latest.max(now));
        *self.minutes.entry(minute).or_default() += fresh;
        if self.minutes.len() > MAX_UNSAVED_MINUTES {
            self.minutes.pop_first();
        }
        self.is_saved = false;
    }
}
