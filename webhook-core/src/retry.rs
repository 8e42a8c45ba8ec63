use std::sync::Arc;
use std::time::Duration;

use crate::time::LONGEST_WAIT;

/// How often failed work is tried again, and after what waits.
///
/// ```
/// # use std::time::Duration;
/// let policy = webhook_core::RetryPolicy::schedule([5, 60].map(Duration::from_secs));
/// assert_eq!(policy.max_attempts(), 3);
/// assert_eq!(policy.wait_after(2, 0.0), Some(Duration::from_secs(60)));
/// assert_eq!(policy.wait_after(3, 0.0), None);
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct RetryPolicy {
    pub(crate) waits: Waits,
    pub(crate) jitter: f64,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Waits {
    Listed(Arc<[Duration]>),
    Doubling { first: Duration, cap: Duration, attempts: u32 },
}

impl RetryPolicy {
    /// One attempt at once, and one more after each of these waits.
    pub fn schedule(waits: impl IntoIterator<Item = Duration>) -> Self {
        Self { waits: Waits::Listed(waits.into_iter().collect()), jitter: 0.0 }
    }

    /// This many attempts in all, at least one. The waits double from `first` up to `cap`.
    pub fn exponential(first: Duration, cap: Duration, attempts: u32) -> Self {
        Self { waits: Waits::Doubling { first, cap, attempts: attempts.max(1) }, jitter: 0.0 }
    }

    /// Shortens each wait by a random share of up to `fraction`, from 0 to 1, so that work that
    /// failed together does not return together. No wait grows, so a cap still holds.
    #[must_use]
    pub fn jitter(self, fraction: f64) -> Self {
        Self { jitter: unit(fraction), ..self }
    }

    /// The number of attempts, the first included.
    pub fn max_attempts(&self) -> u32 {
        match &self.waits {
            Waits::Listed(waits) => u32::try_from(waits.len() + 1).unwrap_or(u32::MAX),
            Waits::Doubling { attempts, .. } => *attempts,
        }
    }

    /// The wait after attempt number `attempt` failed, or `None` if it was the last.
    /// `random` is uniform from 0 to 1.
    pub fn wait_after(&self, attempt: u32, random: f64) -> Option<Duration> {
        let attempt = attempt.max(1);
        if attempt >= self.max_attempts() {
            return None;
        }
        let wait = match &self.waits {
            Waits::Listed(waits) => *waits.get(attempt as usize - 1)?,
            Waits::Doubling { first, cap, .. } => {
                // Even a nanosecond passes the longest wait after 64 doublings.
                (1..attempt.min(65)).fold(*first, |wait, _| wait.saturating_mul(2)).min(*cap)
            }
        };
        let wait = wait.min(LONGEST_WAIT);
        Some(wait.saturating_sub(wait.mul_f64(self.jitter * unit(random))))
    }
}

/// Seven attempts: at once, then after 5 s, 1 min, 10 min, 1 h, 6 h and 24 h.
impl Default for RetryPolicy {
    fn default() -> Self {
        Self::schedule([5, 60, 600, 3_600, 21_600, 86_400].map(Duration::from_secs))
    }
}

fn unit(value: f64) -> f64 {
    if value.is_nan() { 0.0 } else { value.clamp(0.0, 1.0) }
}
