//! One attempt: call the endpoint and judge its reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, timeout};
use webhook_core::store::{DeliveryOutcome, LeasedDelivery, Occasion};
use webhook_core::{
    Attempt, AttemptDetails, BoxError, Bytes, Call, Clock, DeliveryPolicy, HandlerError, Next,
    Postpone, Reply, Step, Transport,
};

use crate::send::SealingKeys;
use crate::send::called_urls::seal_location;

/// How long a delivery waits for a sealing key that this process lacks.
const WAIT_FOR_KEY: Duration = Duration::from_secs(60);
/// How long a delivery waits when this process has no socket or thread for it.
const WAIT_FOR_RESOURCES: Duration = Duration::from_secs(5);
/// A transport should stop by itself at the call's timeout, because it can then still report a
/// status that it has read. So the dispatcher's own timeout comes this much later, and only ends a
/// transport that overruns.
const TRANSPORT_SLACK: Duration = Duration::from_secs(2);

const MOST_KEPT_HEADERS: usize = 16;
const LONGEST_KEPT_HEADER: usize = 512;

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) transport: Arc<dyn Transport>,
    pub(super) policy: DeliveryPolicy,
    pub(super) keys: SealingKeys,
    pub(super) clock: Arc<dyn Clock>,
}

impl Caller {
    pub(super) async fn attempt(&self, delivery: &LeasedDelivery) -> DeliveryOutcome {
        let LeasedDelivery { endpoint, event, step, occasion, .. } = delivery;
        if !event.has_payload() {
            tracing::info!("the delivery is skipped, because its payload was erased");
            return DeliveryOutcome::Skipped;
        }
        let confidential = match self.keys.open(&endpoint.id, &endpoint.settings.credentials) {
            Ok(confidential) => confidential,
            Err(error) => {
                tracing::error!(%error, "the delivery is postponed");
                return DeliveryOutcome::Postponed(WAIT_FOR_KEY);
            }
        };
        let (time, limit) = (self.clock.now(), self.policy.get_timeout());
        let mut call = Call::new(&confidential.url, event, &confidential.secrets, time, limit);
        let trace = crate::trace::current();
        call.headers = &confidential.headers;
        (call.endpoint_id, call.trace) = (Some(&endpoint.id), trace.as_ref());

        let started = Instant::now();
        // Disabling lets tests and resends pass, and any number may have been queued before a lock.
        let reply = match endpoint.settings.details.is_locked && !endpoint.health.is_enabled() {
            true => Err("not sent: an operator has locked the endpoint".into()),
            false => self.send(&call).await,
        };
        if let Some(error) = reply.as_ref().err().filter(|error| error.is::<Postpone>()) {
            tracing::warn!(%error, "the delivery is postponed");
            return DeliveryOutcome::Postponed(WAIT_FOR_RESOURCES);
        }
        let mut attempt = Attempt::new(time, started.elapsed());
        let (now, random) = (self.clock.now(), fastrand::f64());
        let step = Step::new(*step).unwrap_or(Step::FIRST);
        let next = self.policy.next(&event.event_type, step, reply.as_ref().ok(), now, random);
        let next = occasion.next(next);
        attempt.details.url = Some(endpoint.settings.origin());
        attempt.details.url_number = confidential.former_urls.changes;
        attempt.details.is_manual = *occasion != Occasion::Scheduled;
        attempt.details.request_headers = self.unusual_headers(&call);
        match reply {
            Ok(Reply { status, body, headers, .. }) => {
                let kept = |(name, mut value): (_, String)| {
                    value.truncate(value.floor_char_boundary(LONGEST_KEPT_HEADER));
                    (name, value)
                };
                attempt.details.response_headers =
                    headers.into_iter().take(MOST_KEPT_HEADERS).map(kept).collect();
                seal_location(&mut attempt.details, &self.keys, endpoint);
                attempt.status = Some(status);
                attempt.response_body = excerpt(body);
            }
            Err(cause) => attempt.error = Some(HandlerError::from(cause).summary()),
        }
        log(&attempt, next);
        DeliveryOutcome::Attempted { attempt, next, rule: self.policy.disable_rule() }
    }

    /// Nothing need be kept of a request that has just the standard headers.
    fn unusual_headers(&self, call: &Call<'_>) -> Vec<(String, String)> {
        let custom = call.headers.iter().map(|it| (it.name().into(), AttemptDetails::MASK.into()));
        let all = Vec::from_iter(self.transport.shown_headers(call).into_iter().chain(custom));
        let standard = AttemptDetails::signed_headers(
            AttemptDetails::STANDARD_PREFIX,
            &call.event.id,
            call.time,
        );
        if all == standard { Vec::new() } else { all }
    }

    async fn send(&self, call: &Call<'_>) -> Result<Reply, BoxError> {
        let sending = AssertUnwindSafe(self.transport.send(call)).catch_unwind();
        match timeout(call.timeout + TRANSPORT_SLACK, sending).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(_panic)) => Err("the transport panicked".into()),
            Err(_) => Err(format!("timed out: no answer within {:?}", call.timeout).into()),
        }
    }
}

fn excerpt(mut body: Bytes) -> Bytes {
    body.truncate(Attempt::MAX_RESPONSE_BODY);
    body
}

fn log(attempt: &Attempt, next: Next) {
    let (status, error) = (attempt.status, attempt.error.as_deref());
    match next {
        Next::Delivered => tracing::debug!(status, "delivered"),
        Next::Retry(wait) => tracing::info!(status, error, ?wait, "the attempt failed; will retry"),
        Next::Failed | Next::Gone => tracing::warn!(status, error, "the delivery has failed"),
    }
}
