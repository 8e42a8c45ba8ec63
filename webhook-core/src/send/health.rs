use std::time::SystemTime;

use super::Next;
use crate::EventType;

/// How an endpoint's deliveries have been going. The default is that of a new or newly enabled
/// endpoint.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Health {
    /// How many deliveries in a row have used up their attempts.
    pub consecutive_failures: u32,
    /// When the attempts began to fail, if the last one did.
    pub failing_since: Option<SystemTime>,
    /// Why and since when it gets no events.
    pub disabled: Option<Disabled>,
}

impl Health {
    /// Whether the endpoint gets events.
    pub fn is_enabled(&self) -> bool {
        self.disabled.is_none()
    }

    /// Whether a delivery of this type is attempted, rather than skipped.
    pub fn admits(&self, event_type: &EventType) -> bool {
        self.is_enabled() || event_type.is_test()
    }

    /// Takes in a finished attempt, and answers whether that disabled the endpoint just now.
    ///
    /// A test event changes nothing, and neither does an attempt that ends after the endpoint
    /// was disabled.
    pub fn record(
        &mut self,
        event_type: &EventType,
        next: Next,
        rule: DisableRule,
        now: SystemTime,
    ) -> bool {
        if event_type.is_test() || !self.is_enabled() {
            return false;
        }
        if next == Next::Delivered {
            *self = Self::default();
            return false;
        }
        self.failing_since.get_or_insert(now);
        if matches!(next, Next::Retry(_)) {
            return false;
        }
        self.consecutive_failures = self.consecutive_failures.saturating_add(1);
        if next == Next::Gone {
            self.disabled = Some(Disabled::new(DisabledReason::Gone, now));
        } else if self.consecutive_failures >= rule.failed_deliveries {
            self.disabled = Some(Disabled::new(DisabledReason::TooManyFailures, now));
        }
        !self.is_enabled()
    }
}

/// When failures disable an endpoint. A store only hands it to [`Health::record`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DisableRule {
    pub(crate) failed_deliveries: u32,
}

impl DisableRule {
    /// After this many failed deliveries in a row, at least one.
    pub fn after(failed_deliveries: u32) -> Self {
        Self { failed_deliveries: failed_deliveries.max(1) }
    }
}

/// Why and since when an endpoint gets no events.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub struct Disabled {
    /// Why.
    pub reason: DisabledReason,
    /// Since when.
    pub at: SystemTime,
}

impl Disabled {
    /// Disabled for this reason at this time.
    pub fn new(reason: DisabledReason, at: SystemTime) -> Self {
        Self { reason, at }
    }
}

/// Why an endpoint was disabled.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DisabledReason {
    /// Someone disabled it.
    Manual,
    /// Too many deliveries in a row used up their attempts.
    TooManyFailures,
    /// It answered 410, under a policy that takes this as a request to stop.
    Gone,
}

impl DisabledReason {
    /// A fixed word for the reason.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Manual => "manual",
            Self::TooManyFailures => "too_many_failures",
            Self::Gone => "gone",
        }
    }

    /// The reason that has this name. Any other reads as manual.
    pub fn from_stored(name: &str) -> Self {
        let known = [Self::TooManyFailures, Self::Gone].into_iter().find(|r| r.as_str() == name);
        known.unwrap_or(Self::Manual)
    }
}
