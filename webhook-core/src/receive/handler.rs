use std::fmt;
use std::time::Duration;

use crate::store::Outcome;
use crate::{BoxError, RetryPolicy};

/// The most of an error's text that is stored, in bytes.
const LONGEST_ERROR: usize = 2048;

/// Why a handler did not succeed. `?` turns any error into one that is retried on schedule.
///
/// Its text is stored and logged, so keep secrets and payloads out of it.
#[derive(Debug)]
pub struct HandlerError {
    cause: BoxError,
    next: Next,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Next {
    OnSchedule,
    After(Duration),
    Never,
}

impl HandlerError {
    /// Fails, and asks for the next attempt after this wait. It still uses up an attempt.
    pub fn retry_after(wait: Duration, cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), next: Next::After(wait) }
    }

    /// Fails for good: the event is not tried again.
    pub fn reject(cause: impl Into<BoxError>) -> Self {
        Self { cause: cause.into(), next: Next::Never }
    }

    /// Whether the handler failed for good.
    pub fn is_rejection(&self) -> bool {
        self.next == Next::Never
    }

    /// The wait that the handler asked for.
    pub fn requested_wait(&self) -> Option<Duration> {
        match self.next {
            Next::After(wait) => Some(wait),
            Next::OnSchedule | Next::Never => None,
        }
    }

    /// The underlying error.
    pub fn into_cause(self) -> BoxError {
        self.cause
    }

    /// The text that is stored: the first 2 KiB of what `Display` shows.
    pub fn summary(&self) -> String {
        let mut text = self.to_string();
        text.truncate(text.floor_char_boundary(LONGEST_ERROR));
        text
    }

    /// What becomes of an event that failed like this at this step of its schedule.
    /// `random` is uniform from 0 to 1.
    #[doc(hidden)]
    pub fn outcome(&self, policy: &RetryPolicy, step: u32, random: f64) -> Outcome {
        let error = self.summary();
        match policy.wait_after(step, random) {
            Some(wait) if !self.is_rejection() => {
                Outcome::Retry { wait: self.requested_wait().unwrap_or(wait), error }
            }
            _ => Outcome::Dead { error },
        }
    }
}

impl<E: Into<BoxError>> From<E> for HandlerError {
    fn from(cause: E) -> Self {
        Self { cause: cause.into(), next: Next::OnSchedule }
    }
}

/// The error and its causes on one line, with control characters escaped.
impl fmt::Display for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = self.cause.to_string();
        for cause in std::iter::successors(self.cause.source(), |error| error.source()) {
            // Many errors already end with their cause's text.
            let cause = cause.to_string();
            if !text.ends_with(&cause) {
                text = format!("{text}: {cause}");
            }
        }
        text.chars().try_for_each(|c| match c.is_control() {
            true => write!(f, "{}", c.escape_default()),
            false => write!(f, "{c}"),
        })
    }
}
