//! Moves this process's counts into the store, one row for each subject and minute.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use webhook_core::store::{Activity, Counts, Inbox, StoreError, Subject, Tally, Token};

/// A store that stays down for long loses the oldest counts.
const MOST_UNSAVED: usize = 100_000;
const ROWS_PER_WRITE: usize = 1_000;

pub(super) struct Tallies {
    writer: Token,
    /// The latest minute, whose rows are replaced as they grow, and earlier ones that are unsaved.
    rows: BTreeMap<(SystemTime, Subject), Counts>,
    /// The rows before this minute are saved, and forgotten here.
    earliest: SystemTime,
    is_saved: bool,
}

impl Tallies {
    pub(super) fn new() -> Self {
        Self {
            writer: Token::random(),
            rows: BTreeMap::new(),
            earliest: UNIX_EPOCH,
            is_saved: true,
        }
    }

    pub(super) async fn save(
        &mut self,
        store: &dyn Inbox,
        activity: &Activity,
    ) -> Result<(), StoreError> {
        for ((minute, subject), counts) in activity.take_counts() {
            // A clock that steps back must not replace a row that is forgotten here.
            *self.rows.entry((minute.max(self.earliest), subject)).or_default() += counts;
            self.is_saved = false;
        }
        while self.rows.len() > MOST_UNSAVED {
            self.rows.pop_first();
        }
        if self.is_saved {
            return Ok(());
        }
        let tally = |((start, subject), counts)| Tally { subject, start, counts };
        let tallies = Vec::from_iter(self.rows.clone().into_iter().map(tally));
        for part in tallies.chunks(ROWS_PER_WRITE) {
            store.save_tallies(self.writer, part).await?;
        }
        self.earliest = tallies.last().map_or(self.earliest, |latest| latest.start);
        self.rows.retain(|(minute, _), _| *minute == self.earliest);
        self.is_saved = true;
        Ok(())
    }
}
