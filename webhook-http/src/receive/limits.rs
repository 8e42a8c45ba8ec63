use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use webhook_core::fair::{Holder, Pool};
use webhook_core::time::LONGEST_WAIT;
use webhook_core::{ConfigError, Source, SourceName};

/// A body up to this size may use the part of the budget that larger ones cannot.
const SMALL_BODY: usize = 64 << 10;

/// Bounds on what requests may hold at once. Clones share one budget, so give a clone to every
/// receiver in the process.
///
/// A request counts until its commit or its inline handler ends, even if the client hangs up.
/// Where several sources share the budget, one takes at most two thirds of it, and each further one
/// half of what is left.
#[derive(Debug, Clone)]
#[must_use]
pub struct Limits {
    pub(super) body_timeout: Duration,
    max_buffered: usize,
    max_requests: usize,
    usage: Arc<Mutex<Usage>>,
}

#[derive(Debug, Default)]
struct Usage {
    requests: usize,
    discards: usize,
    bytes: Held,
    /// Each source that these limits were given to, with its requests and their bytes.
    sources: BTreeMap<SourceName, (usize, Held)>,
}

impl Usage {
    /// Whether a source that holds this much of something may have `more` of it, and still leave room
    /// for the other sources. One whose application hangs would otherwise take it all.
    fn is_fair(&self, size: usize, used: usize, held: usize, more: usize) -> bool {
        let pool = Pool { free: size.saturating_sub(used), reserve: size / 3, floor: 0 };
        self.sources.len() < 2
            || more <= pool.room_for(Holder { held, is_moving: true, is_alone: false })
    }
}

/// Buffered bytes, by the size of the bodies that they belong to.
#[derive(Debug, Default, Clone, Copy)]
struct Held {
    small: usize,
    large: usize,
}

impl Held {
    fn sum(self) -> usize {
        self.small + self.large
    }

    fn replacing(self, old: Self, new: Self) -> Self {
        Self {
            small: self.small - old.small + new.small,
            large: self.large - old.large + new.large,
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            body_timeout: Duration::from_secs(10),
            max_buffered: 128 << 20,
            max_requests: 10_000,
            usage: Arc::default(),
        }
    }
}

impl Limits {
    /// How long a body may take to arrive. Past it the answer is 408. The default is 10 s.
    pub fn body_timeout(self, body_timeout: Duration) -> Self {
        Self { body_timeout, ..self }
    }

    /// The bytes of all bodies together, counted as they arrive. Past it the answer is 503. The
    /// default is 128 MiB.
    ///
    /// A quarter is kept for bodies of up to 64 KiB. Larger ones share the rest, which stretches
    /// to one body of a source's `max_body` if that is more.
    pub fn max_buffered(self, max_buffered: usize) -> Self {
        Self { max_buffered, ..self }
    }

    /// The requests in flight. Past it the answer is 503. The default is 10,000.
    pub fn max_requests(self, max_requests: usize) -> Self {
        Self { max_requests, ..self }
    }

    /// The bytes that requests hold now.
    pub fn bytes_in_use(&self) -> usize {
        self.usage().bytes.sum()
    }

    /// The requests that are in flight now.
    pub fn requests_in_flight(&self) -> usize {
        self.usage().requests
    }

    /// Checks the settings, and counts these sources among those that share the budget.
    pub(super) fn serve<'a>(
        &self,
        sources: impl IntoIterator<Item = &'a Source>,
    ) -> Result<(), ConfigError> {
        if !(Duration::from_millis(1)..=LONGEST_WAIT).contains(&self.body_timeout) {
            return Err(ConfigError::new("body_timeout must be from 1 ms to 100 years"));
        }
        if self.max_buffered == 0 || self.max_requests == 0 {
            return Err(ConfigError::new("max_buffered and max_requests must be at least 1"));
        }
        for source in sources {
            self.usage().sources.entry(source.name().clone()).or_default();
        }
        Ok(())
    }

    /// Lets in a request, if there is room for one more of this source's.
    pub(super) fn admit(&self, source: &Source) -> Option<Ticket> {
        let (mut usage, name) = (self.usage(), source.name().clone());
        let held = usage.sources.get(&name).map_or(0, |(requests, _)| *requests);
        usage.is_fair(self.max_requests, usage.requests, held, 1).then_some(())?;
        take(&mut usage.requests, self.max_requests)?;
        usage.sources.entry(name.clone()).or_default().0 += 1;
        let body_limit = source.get_max_body();
        Some(Ticket { limits: self.clone(), source: name, body_limit, held: Held::default() })
    }

    /// Refused bodies are counted apart, so that discarding them crowds out no request.
    pub(super) fn admit_discard(&self) -> Option<DiscardTicket> {
        take(&mut self.usage().discards, self.max_requests)?;
        Some(DiscardTicket(self.clone()))
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn take(count: &mut usize, most: usize) -> Option<()> {
    (*count < most).then(|| *count += 1)
}

/// One request's place and bytes, which it gives back when dropped.
pub(super) struct Ticket {
    limits: Limits,
    source: SourceName,
    body_limit: usize,
    held: Held,
}

impl Ticket {
    /// Raises the charge to the bytes that have `arrived`, if they fit. The `declared` length
    /// costs nothing, but tells early that a body is large.
    pub(super) fn try_hold(&mut self, arrived: usize, declared: usize) -> bool {
        let budget = self.limits.max_buffered;
        let reserve = budget / 4;
        let share = budget - reserve;
        let is_small = arrived.max(declared) <= SMALL_BODY.min(reserve);
        let wanted = match is_small {
            true => Held { small: arrived, large: 0 },
            false => Held { small: 0, large: arrived },
        };

        let mut usage = self.limits.usage();
        let total = usage.bytes.replacing(self.held, wanted);
        // What one oversized body holds beyond the share is not taken from the reserve.
        let fits = total.small + total.large.min(share) <= budget
            && (is_small || total.large <= share.max(self.body_limit));
        let own = usage.sources.get(&self.source).map(|(_, bytes)| *bytes).unwrap_or_default();
        let (used, more) = (usage.bytes, arrived.saturating_sub(self.held.sum()));
        // A source's only body may be as large as its `max_body` allows.
        let is_fair = own.sum() == self.held.sum()
            || usage.is_fair(budget, used.sum(), own.sum(), more)
                && (is_small || usage.is_fair(share, used.large, own.large, more));
        if fits && is_fair {
            usage.bytes = total;
            if let Some((_, own)) = usage.sources.get_mut(&self.source) {
                *own = own.replacing(self.held, wanted);
            }
            self.held = wanted;
        }
        fits && is_fair
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut usage = self.limits.usage();
        usage.requests -= 1;
        usage.bytes = usage.bytes.replacing(self.held, Held::default());
        if let Some((requests, own)) = usage.sources.get_mut(&self.source) {
            (*requests, *own) = (*requests - 1, own.replacing(self.held, Held::default()));
        }
    }
}

/// The right to read and discard one refused body.
pub(super) struct DiscardTicket(Limits);

impl Drop for DiscardTicket {
    fn drop(&mut self) {
        self.0.usage().discards -= 1;
    }
}
