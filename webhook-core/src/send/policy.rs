use std::time::{Duration, SystemTime};

use super::{DisableRule, Reply, Step};
use crate::time::parse_retry_after;
use crate::{EventType, RetryPolicy};

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
/// What counts as delivered, when to try again, and when to give up on an endpoint.
///
/// The default is a contract that you can publish as it is:
///
/// - Success is a 2xx within 10 s. Anything else is a failure, a redirect included.
/// - There are seven attempts: at once, then after 1 min, 5 min, 30 min, 2 h, 6 h and 24 h.
/// - Ten failed deliveries in a row disable the endpoint until someone enables it.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
#[must_use]
pub struct DeliveryPolicy {
    retry: RetryPolicy,
    timeout: Duration,
    #[serde(rename = "disable_after")]
    disable_rule: DisableRule,
    #[serde(rename = "honour_retry_after")]
    honours_retry_after: bool,
    #[serde(rename = "disable_on_gone")]
    disables_on_gone: bool,
}

/// What follows from a finished attempt.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Next {
    /// It succeeded.
    Delivered,
    /// It failed, and the next is due after this wait.
    Retry(Duration),
    /// It failed, and was the last.
    Failed,
    /// The endpoint asked to get no more: the delivery is failed and the endpoint disabled.
    Gone,
}

impl Default for DeliveryPolicy {
    fn default() -> Self {
        let waits = [MINUTE, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 6 * HOUR, 24 * HOUR];
        Self {
            retry: RetryPolicy::schedule(waits.map(Duration::from_secs)),
            timeout: Duration::from_secs(10),
            disable_rule: DisableRule::after(10),
            honours_retry_after: false,
            disables_on_gone: false,
        }
    }
}

impl DeliveryPolicy {
    /// What the Standard Webhooks specification recommends: ten attempts over up to 75 h 35 min
    /// with 20% jitter, a timeout of 15 s, `Retry-After` honoured, and disabling on 410.
    pub fn standard_webhooks() -> Self {
        let hours = [2, 5, 10, 14, 20, 24].map(|hours| hours * HOUR);
        let waits = [5, 5 * MINUTE, 30 * MINUTE].into_iter().chain(hours);
        Self::default()
            .retry(RetryPolicy::schedule(waits.map(Duration::from_secs)).jitter(0.2))
            .timeout(Duration::from_secs(15))
            .honour_retry_after(true)
            .disable_on_gone(true)
    }

    /// Svix's schedule: eight attempts over up to 27 h 35 min with 20% jitter, and a timeout of 30 s.
    pub fn svix() -> Self {
        let waits = [5, 5 * MINUTE, 30 * MINUTE, 2 * HOUR, 5 * HOUR, 10 * HOUR, 10 * HOUR];
        Self::default()
            .retry(RetryPolicy::schedule(waits.map(Duration::from_secs)).jitter(0.2))
            .timeout(Duration::from_secs(30))
    }

    /// When failed deliveries are tried again.
    pub fn retry(self, retry: RetryPolicy) -> Self {
        Self { retry, ..self }
    }

    /// How long an endpoint has to answer, from the start of the connection.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How many failed deliveries in a row disable an endpoint, at least one.
    pub fn disable_after(self, deliveries: u32) -> Self {
        Self { disable_rule: DisableRule::after(deliveries), ..self }
    }

    /// Lets a `Retry-After` header lengthen the next wait, up to 24 h. It never shortens one.
    pub fn honour_retry_after(self, on: bool) -> Self {
        Self { honours_retry_after: on, ..self }
    }

    /// Disables an endpoint at once when it answers 410.
    pub fn disable_on_gone(self, on: bool) -> Self {
        Self { disables_on_gone: on, ..self }
    }

    /// How long an endpoint has to answer.
    pub fn get_timeout(&self) -> Duration {
        self.timeout
    }

    /// When failures disable an endpoint.
    pub fn disable_rule(&self) -> DisableRule {
        self.disable_rule
    }

    /// Judges the call that was made at `step`. `reply` is `None` if no status came, and `random`
    /// is uniform from 0 to 1.
    pub fn next(
        &self,
        event_type: &EventType,
        step: Step,
        reply: Option<&Reply>,
        now: SystemTime,
        random: f64,
    ) -> Next {
        match reply.map(|reply| reply.status) {
            Some(200..=299) => return Next::Delivered,
            _ if event_type.is_test() => return Next::Failed,
            Some(410) if self.disables_on_gone => return Next::Gone,
            _ => {}
        }
        let Some(scheduled) = self.retry.wait_after(step.get(), random) else {
            return Next::Failed;
        };
        let header =
            reply.filter(|_| self.honours_retry_after).and_then(|r| r.retry_after.as_ref());
        let asked = header.and_then(|value| parse_retry_after(value, now)).unwrap_or_default();
        Next::Retry(scheduled.max(asked))
    }
}
