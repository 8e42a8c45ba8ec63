use metrics::{Counter, Histogram, counter, histogram};
use webhook_core::store::{Activity, DeliveryOutcome};
use webhook_core::{EventType, Next};

/// A dispatcher's metrics and counts. No label names an endpoint or a tenant, because there can be
/// any number of those, and each would add a time series.
pub(super) struct Meters {
    activity: Activity,
    duration: Histogram,
    succeeded: Counter,
    refused: Counter,
    unanswered: Counter,
    failed: Counter,
}

impl Meters {
    pub(super) fn new(activity: Option<&Activity>) -> Self {
        let attempts = |outcome: &'static str| counter!("webhook_delivery_attempts_total", "outcome" => outcome);
        Self {
            activity: activity.cloned().unwrap_or_default(),
            duration: histogram!("webhook_delivery_attempt_seconds"),
            succeeded: attempts("delivered"),
            refused: attempts("bad_status"),
            unanswered: attempts("no_answer"),
            failed: counter!("webhook_deliveries_failed_total"),
        }
    }

    pub(super) fn settled(&self, event_type: &EventType, outcome: &DeliveryOutcome) {
        let DeliveryOutcome::Attempted { attempt, next, .. } = outcome else { return };
        self.duration.record(attempt.duration);
        match (next, attempt.status) {
            (Next::Delivered, _) => self.succeeded.increment(1),
            (_, Some(_)) => self.refused.increment(1),
            (_, None) => self.unanswered.increment(1),
        }
        match next {
            Next::Delivered => self.activity.count_delivery(true),
            Next::Failed | Next::Gone if !event_type.is_test() && !attempt.details.is_manual => {
                self.failed.increment(1);
                self.activity.count_delivery(false);
            }
            _ => {}
        }
    }
}
