//! What a provider's description says about the cost of refusing its requests.

use std::time::Duration;

use super::{Provider, ProviderBuilder};

#[derive(Default)]
pub(super) struct Refusals {
    are_final: bool,
    are_tested: bool,
    disables_after: Option<Duration>,
    www_authenticate: Option<&'static str>,
}

impl ProviderBuilder {
    /// It gives an event up after a 401, though it may retry a 503.
    pub fn refusals_are_final(mut self) -> Self {
        self.0.refusals.are_final = true;
        self
    }

    /// It sends a few bad signatures on purpose, to see that they are refused.
    pub fn tests_refusals(mut self) -> Self {
        self.0.refusals.are_tested = true;
        self
    }

    /// It stops sending to an endpoint that has failed for this long.
    pub fn disables_after(mut self, span: Duration) -> Self {
        self.0.refusals.disables_after = Some(span);
        self
    }

    /// The `WWW-Authenticate` of a 401, for clients that send their password only when asked.
    pub fn www_authenticate(mut self, challenge: &'static str) -> Self {
        self.0.refusals.www_authenticate = Some(challenge);
        self
    }
}

impl Provider {
    /// Whether it sends an event again after a 401. If not, a wrong secret loses events at once.
    pub fn retries_refusals(&self) -> bool {
        self.retry_horizon().is_some() && !self.0.refusals.are_final
    }

    /// Whether it sends a few bad signatures on purpose.
    pub fn tests_refusals(&self) -> bool {
        self.0.refusals.are_tested
    }

    /// For how long an endpoint may fail before it stops sending there, if it goes by time.
    pub fn disables_after(&self) -> Option<Duration> {
        self.0.refusals.disables_after
    }

    /// The `WWW-Authenticate` to send with a 401.
    pub fn www_authenticate(&self) -> Option<&'static str> {
        self.0.refusals.www_authenticate
    }
}
