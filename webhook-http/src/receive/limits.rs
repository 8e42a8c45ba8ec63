use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use webhook_core::ConfigError;
use webhook_core::time::LONGEST_WAIT;

/// A body up to this size may use the part of the budget that larger ones cannot.
const SMALL_BODY: usize = 64 << 10;

/// Bounds on what requests may hold at once. Clones share one budget, so give a clone to every
/// receiver in the process.
///
/// A request counts until its commit or its inline handler ends, even if the client hangs up.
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
}

/// Buffered bytes, by the size of the bodies that they belong to.
#[derive(Debug, Default, Clone, Copy)]
struct Held {
    small: usize,
    large: usize,
}

impl Held {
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
        let Held { small, large } = self.usage().bytes;
        small + large
    }

    /// The requests that are in flight now.
    pub fn requests_in_flight(&self) -> usize {
        self.usage().requests
    }

    pub(super) fn check(&self) -> Result<(), ConfigError> {
        if !(Duration::from_millis(1)..=LONGEST_WAIT).contains(&self.body_timeout) {
            return Err(ConfigError::new("body_timeout must be from 1 ms to 100 years"));
        }
        if self.max_buffered == 0 || self.max_requests == 0 {
            return Err(ConfigError::new("max_buffered and max_requests must be at least 1"));
        }
        Ok(())
    }

    /// Lets in a request whose body may reach `body_limit`, if there is room for one more.
    pub(super) fn admit(&self, body_limit: usize) -> Option<Ticket> {
        take(&mut self.usage().requests, self.max_requests)?;
        Some(Ticket { limits: self.clone(), body_limit, held: Held::default() })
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
        if fits {
            (usage.bytes, self.held) = (total, wanted);
        }
        fits
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let mut usage = self.limits.usage();
        usage.requests -= 1;
        usage.bytes = usage.bytes.replacing(self.held, Held::default());
    }
}

/// The right to read and discard one refused body.
pub(super) struct DiscardTicket(Limits);

impl Drop for DiscardTicket {
    fn drop(&mut self) {
        self.0.usage().discards -= 1;
    }
}
