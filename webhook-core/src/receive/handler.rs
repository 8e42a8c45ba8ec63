use std::fmt;
use std::time::Duration;

use crate::store::Outcome;
use crate::{BoxError, RetryPolicy};

/// The most of an error's text that is stored, in bytes.
const LONGEST_ERROR: usize = 2048;

/// A postponement is free, so without this an event could spin for a day.
const SHORTEST_POSTPONEMENT: Duration = Duration::from_secs(1);

/// Why a handler did not succeed. `?` turns any error into one that is retried on schedule.
///
/// Its text is stored and logged, so keep secrets and payloads out of it.
pub struct HandlerError {
    cause: BoxError,
    next: Next,
    detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Next {
    OnSchedule,
    After(Duration),
    NotBefore(Duration),
    Postponed(Duration),
    Never,
}

impl HandlerError {
    fn new(cause: impl Into<BoxError>, next: Next) -> Self {
        Self { cause: cause.into(), next, detail: String::new() }
    }

    /// Fails, and asks for the next attempt after this wait. It still uses up an attempt.
    pub fn retry_after(wait: Duration, cause: impl Into<BoxError>) -> Self {
        Self::new(cause, Next::After(wait))
    }

    /// Fails, and asks for the next attempt after this wait or the schedule's, whichever is longer.
    pub fn retry_not_before(wait: Duration, cause: impl Into<BoxError>) -> Self {
        Self::new(cause, Next::NotBefore(wait))
    }

    /// Asks to run again after this wait, of at least a second, as when a service's rate limit is
    /// reached. That uses up no attempt. Once the event is older than its worker allows, by default
    /// a day, this counts as [`HandlerError::retry_not_before`].
    pub fn postpone(wait: Duration, cause: impl Into<BoxError>) -> Self {
        Self::new(cause, Next::Postponed(wait.max(SHORTEST_POSTPONEMENT)))
    }

    /// The wait, if the handler asked to [postpone](HandlerError::postpone) the event.
    pub fn postponement(&self) -> Option<Duration> {
        self.requested_wait().filter(|_| matches!(self.next, Next::Postponed(_)))
    }

    /// Adds text that may quote the payload, such as a service's answer. It ends the stored error,
    /// where erasure reaches it, and is never logged.
    #[must_use]
    pub fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    /// Fails for good: the event is not tried again.
    pub fn reject(cause: impl Into<BoxError>) -> Self {
        Self::new(cause, Next::Never)
    }

    /// Whether the handler failed for good.
    pub fn is_rejection(&self) -> bool {
        self.next == Next::Never
    }

    /// The wait that the handler asked for.
    pub fn requested_wait(&self) -> Option<Duration> {
        match self.next {
            Next::After(wait) | Next::NotBefore(wait) | Next::Postponed(wait) => Some(wait),
            Next::OnSchedule | Next::Never => None,
        }
    }

    /// The underlying error.
    pub fn into_cause(self) -> BoxError {
        self.cause
    }

    /// The text that is stored: the first 2 KiB of what `Display` shows, and of the detail.
    pub fn summary(&self) -> String {
        let mut text = self.to_string();
        if !self.detail.is_empty() {
            text = format!("{text}: {}", on_one_line(&self.detail));
        }
        text.truncate(text.floor_char_boundary(LONGEST_ERROR));
        text
    }

    /// What becomes of an event that failed like this at this step of its schedule.
    /// `random` is uniform from 0 to 1.
    #[doc(hidden)]
    pub fn outcome(&self, policy: &RetryPolicy, step: u32, random: f64) -> Outcome {
        let error = self.summary();
        match (policy.wait_after(step, random), self.next) {
            (Some(wait), Next::OnSchedule) | (Some(_), Next::After(wait)) => {
                Outcome::Retry { wait, error }
            }
            (Some(wait), Next::NotBefore(least) | Next::Postponed(least)) => {
                Outcome::Retry { wait: wait.max(least), error }
            }
            (None, _) | (_, Next::Never) => Outcome::Dead { error },
        }
    }
}

impl<E: Into<BoxError>> From<E> for HandlerError {
    fn from(cause: E) -> Self {
        match cause.into().downcast::<OnceError>() {
            Ok(once) => once.0,
            Err(other) => Self::new(other, Next::OnSchedule),
        }
    }
}

/// Why `once` did not finish its effect. `?` turns it into `anyhow::Error`, a [`BoxError`], or a
/// [`HandlerError`] that still asks for the same retry.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct OnceError(pub HandlerError);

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
        f.write_str(&on_one_line(&text))
    }
}

// The detail is left out, since it may quote the payload.
impl fmt::Debug for HandlerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("HandlerError");
        fields.field("cause", &self.cause).field("next", &self.next).finish_non_exhaustive()
    }
}

fn on_one_line(text: &str) -> String {
    let escaped = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(escaped).collect()
}
