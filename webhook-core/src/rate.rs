use std::str::FromStr;
use std::time::{Duration, SystemTime};

use crate::ConfigError;
use crate::time::{from_unix_micros, to_unix_micros};

const SECOND: i64 = 1_000_000;
/// A lane that has used up its limit waits at least this many microseconds, so that a high limit is
/// served in batches and not one call at a time.
const SHORTEST_PAUSE: i64 = 25_000;

/// The most calls a second for one source or endpoint, over all processes.
///
/// A store keeps one time for each limited lane, up to which its allowance is spent. Unspent time
/// adds up to half a second's calls, so at most N × (T + 1) calls start in any T seconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct RateLimit(u32);

impl RateLimit {
    /// The highest limit.
    pub const MAX: u32 = 100_000;

    /// A limit from 1 to [`Self::MAX`] calls a second.
    pub fn per_second(calls: impl TryInto<u32>) -> Result<Self, ConfigError> {
        let calls = calls.try_into().ok().filter(|calls| (1..=Self::MAX).contains(calls));
        calls.map(Self).ok_or_else(Self::out_of_range)
    }

    fn out_of_range() -> ConfigError {
        let most = Self::MAX;
        ConfigError::new(format!(
            "rate_limit must be a whole number from 1 to {most} calls a second"
        ))
    }

    /// The calls a second.
    pub const fn get(self) -> u32 {
        self.0
    }

    /// How many calls may start now. `spent_until` is `None` before the lane's first call.
    pub fn allowance(self, spent_until: Option<SystemTime>, now: SystemTime) -> usize {
        let unspent = to_unix_micros(now).saturating_sub(self.unspent_from(spent_until, now));
        usize::try_from(unspent.saturating_mul(self.0.into()) / SECOND).unwrap_or(0)
    }

    /// The time to keep once this many calls of the [allowance](Self::allowance) have started.
    pub fn spend(
        self,
        spent_until: Option<SystemTime>,
        now: SystemTime,
        calls: usize,
    ) -> SystemTime {
        let cost = self.cost(calls.try_into().unwrap_or(u32::MAX));
        from_unix_micros(self.unspent_from(spent_until, now).saturating_add(cost))
    }

    /// When it is next worth asking for calls.
    pub fn opens_at(self, spent_until: SystemTime) -> SystemTime {
        spent_until + Duration::from_micros(self.cost(1).max(SHORTEST_PAUSE).unsigned_abs())
    }

    fn unspent_from(self, spent_until: Option<SystemTime>, now: SystemTime) -> i64 {
        let earliest = to_unix_micros(now).saturating_sub(self.cost(self.0.div_ceil(2)));
        spent_until.map_or(earliest, |time| to_unix_micros(time).max(earliest))
    }

    /// In microseconds, rounded up so that the limit is never passed.
    fn cost(self, calls: u32) -> i64 {
        (i64::from(calls) * SECOND + i64::from(self.0) - 1) / i64::from(self.0)
    }
}

impl FromStr for RateLimit {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        Self::per_second(text.trim().parse::<u32>().map_err(|_| Self::out_of_range())?)
    }
}
