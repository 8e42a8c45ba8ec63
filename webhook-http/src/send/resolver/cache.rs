//! Which documents are kept, and when a call may be made. It is handed the time, and does no I/O.

use std::collections::HashMap;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::watch;
use tokio::time::Instant;
use webhook_core::Key;

/// After this a document is fetched again, so that a key which was withdrawn stops working.
pub(super) const FRESH_FOR: Duration = Duration::from_hours(1);
/// For this long a document still serves if it cannot be fetched again.
pub(super) const KEPT_FOR: Duration = Duration::from_hours(24);
/// The least time between two calls for one document. It is shorter than any provider's first retry
/// but Pub/Sub's, which tries for days.
const PAUSE: Duration = Duration::from_secs(10);
/// A host takes a burst of calls for unknown documents, and then one in each interval.
const BURST: u32 = 10;
const INTERVAL: Duration = Duration::from_secs(5);
const CAPACITY: usize = 256;

/// Who can have caused a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Anyone,
    Provider,
}

pub(super) enum Turn {
    /// Make the call, record it, and then drop this to wake those who wait.
    Call(watch::Sender<()>),
    /// The call is running, until this channel closes.
    Join(watch::Receiver<()>),
    /// The last call for this document has only just ended, so its outcome stands.
    TooSoon,
    /// The host has had its share of calls for unknown documents.
    Rationed,
}

#[derive(Default)]
pub(super) struct Cache {
    entries: HashMap<Key, Entry>,
    /// The time up to which each host's ration is spent. Settings fix the hosts, so they are few.
    spent: HashMap<String, Instant>,
}

struct Entry {
    /// The last good answer, and when it came.
    document: Option<(Bytes, Instant)>,
    failure: Option<String>,
    call: watch::Receiver<()>,
    next_call: Instant,
    used_at: Instant,
}

impl Entry {
    fn is_running(&self) -> bool {
        self.call.has_changed().is_ok()
    }
}

impl Cache {
    /// The document, if it came within this span.
    pub(super) fn document(&mut self, id: Key, span: Duration, now: Instant) -> Option<Bytes> {
        let entry = self.entries.get_mut(&id)?;
        entry.used_at = now;
        entry.document.clone().filter(|(_, at)| now < *at + span).map(|(document, _)| document)
    }

    /// Why the last call failed, if it did.
    pub(super) fn failure(&self, id: Key) -> Option<String> {
        self.entries.get(&id)?.failure.clone()
    }

    pub(super) fn turn(&mut self, id: Key, host: &str, cause: Cause, now: Instant) -> Turn {
        let is_known = match self.entries.get(&id) {
            Some(entry) if entry.is_running() => return Turn::Join(entry.call.clone()),
            Some(entry) if now < entry.next_call => return Turn::TooSoon,
            entry => entry.is_some_and(|entry| entry.document.is_some()),
        };
        // Known documents are exempt, so that a flood of unknown ones cannot stop their renewal.
        if !is_known && cause == Cause::Anyone && !self.take_ration(host, now) {
            return Turn::Rationed;
        }
        let (ended, call) = watch::channel(());
        let (document, failure) =
            self.entries.remove(&id).map(|old| (old.document, old.failure)).unwrap_or_default();
        self.make_room();
        self.entries.insert(id, Entry { document, failure, call, next_call: now, used_at: now });
        Turn::Call(ended)
    }

    pub(super) fn record(&mut self, id: Key, outcome: Result<Bytes, String>, now: Instant) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        entry.next_call = now + PAUSE;
        match outcome {
            Ok(document) => (entry.document, entry.failure) = (Some((document, now)), None),
            Err(failure) => entry.failure = Some(failure),
        }
    }

    fn take_ration(&mut self, host: &str, now: Instant) -> bool {
        let spent = self.spent.entry(host.to_owned()).or_insert(now);
        let after = (*spent).max(now) + INTERVAL;
        let is_left = after <= now + INTERVAL * BURST;
        if is_left {
            *spent = after;
        }
        is_left
    }

    /// Failures go first, so that requests which name made-up keys push out no real one.
    fn make_room(&mut self) {
        if self.entries.len() < CAPACITY {
            return;
        }
        let worth = |it: &Entry| (it.is_running(), it.document.is_some(), it.used_at);
        if let Some((&id, _)) = self.entries.iter().min_by_key(|(_, entry)| worth(entry)) {
            self.entries.remove(&id);
        }
    }
}
