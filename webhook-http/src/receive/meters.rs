//! What is counted about requests. Labels hold configured names and fixed words only.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use webhook_core::store::{Accepted, Activity};
use webhook_core::{Arrival, Refusal, Request, Source};
use webhook_retry::ClaimOutcome;

/// Stands for every name that no source has, since those come from outside.
const UNKNOWN_SOURCE: &str = "_unknown";
const USUAL_STATUSES: [u16; 4] = [200, 401, 413, 503];

/// One source's metrics. The usual series are registered at the start, so that they exist at zero
/// and a request costs no look-up.
#[derive(Debug)]
pub(super) struct Meters {
    source: String,
    activity: Activity,
    answers: [(u16, Counter); USUAL_STATUSES.len()],
    new: Counter,
    duplicate: Counter,
    unreadable_versions: Counter,
    acknowledged_after: Histogram,
    age: Histogram,
    retry_number: Histogram,
    last_success: Gauge,
    failing_since: Gauge,
    is_failing: AtomicBool,
}

impl Meters {
    pub(super) fn new(source: &Source, activity: Activity) -> Self {
        let name = source.name().to_string();
        let label = [("source", name.clone())];
        let received = |result: &'static str| counter!("webhook_received_total", "source" => name.clone(), "result" => result);
        let horizon = source.provider().retry_horizon().unwrap_or_default();
        gauge!("webhook_provider_retry_horizon_seconds", &label).set(horizon);
        Self {
            activity,
            answers: USUAL_STATUSES.map(|status| (status, answers(&name, status))),
            new: received("new"),
            duplicate: received("duplicate"),
            unreadable_versions: counter!("webhook_unreadable_versions_total", &label),
            acknowledged_after: histogram!("webhook_acknowledge_seconds", &label),
            age: histogram!("webhook_arrival_age_seconds", &label),
            retry_number: histogram!("webhook_provider_retry_number", &label),
            last_success: gauge!("webhook_source_last_success_timestamp_seconds", &label),
            failing_since: gauge!("webhook_source_failing_since_timestamp_seconds", &label),
            is_failing: AtomicBool::new(false),
            source: name,
        }
    }

    /// A request has passed its check, so what it says about itself can be believed.
    pub(super) fn arrived(
        &self,
        source: &Source,
        request: &Request<'_>,
        arrivals: &[Arrival],
        now: SystemTime,
    ) {
        for time in arrivals.iter().filter_map(|arrival| arrival.envelope.event_time) {
            self.age.record(now.duration_since(time).unwrap_or_default());
        }
        let lacks_version = |it: &&Arrival| it.position.is_some_and(|at| at.version.is_none());
        let count = arrivals.iter().filter(lacks_version).count();
        if count > 0 {
            self.unreadable_versions.increment(count as u64);
            tracing::warn!(
                count,
                "an event's object or version is absent or unreadable, so it will run unordered; \
                 check the key, the version and the types of the source's order"
            );
        }
        let retry = source.provider().retry_header().and_then(|name| request.header(name));
        if let Some(number) = retry.and_then(|text| str::from_utf8(text).ok()?.parse::<u16>().ok())
        {
            self.retry_number.record(number);
        }
    }

    pub(super) fn refused(&self, refusal: &Refusal, now: SystemTime) {
        let reason = match refusal {
            Refusal::Unverified(error) => error.code(),
            Refusal::UnknownSender => "unknown_sender",
            _ => return,
        };
        let source = self.source.clone();
        counter!("webhook_verification_failures_total", "source" => source, "reason" => reason)
            .increment(1);
        // A wrong secret or clock looks like this. A request with no signature is a stranger's.
        if matches!(reason, "bad_signature" | "too_old" | "too_new") {
            self.failing(now);
        }
    }

    pub(super) fn accepted(&self, answer: Accepted) {
        match answer {
            Accepted::Stored => self.new.increment(1),
            Accepted::Duplicate | Accepted::KnownFormerly => self.duplicate.increment(1),
        }
    }

    /// Counts for inline mode what the intake and the worker count for durable mode.
    pub(super) fn claimed<T>(&self, claimed: &ClaimOutcome<T>) {
        let outcome = match claimed {
            ClaimOutcome::Handled(_) | ClaimOutcome::Unmarked(Ok(_)) => "done",
            ClaimOutcome::Rejected(_) | ClaimOutcome::Unmarked(Err(_)) => "dead",
            ClaimOutcome::Failed(_) => "retry",
            ClaimOutcome::Duplicate | ClaimOutcome::InFlight => {
                self.duplicate.increment(1);
                return self.activity.count(|counts| counts.duplicate += 1);
            }
        };
        let source = self.source.clone();
        counter!("webhook_handled_total", "source" => source, "outcome" => outcome).increment(1);
        if !matches!(claimed, ClaimOutcome::Failed(_)) {
            self.new.increment(1);
            self.activity.count(|counts| counts.accepted += 1);
        }
    }

    pub(super) fn answered(&self, status: u16, after: Duration, now: SystemTime) {
        match self.answers.iter().find(|(usual, _)| *usual == status) {
            Some((_, counter)) => counter.increment(1),
            None => answers(&self.source, status).increment(1),
        }
        if (200..300).contains(&status) {
            self.acknowledged_after.record(after);
            self.last_success.set(unix_seconds(now));
            if self.is_failing.swap(false, Ordering::Relaxed) {
                self.failing_since.set(0);
            }
            return;
        }
        self.activity.count(|counts| counts.refused += 1);
        if matches!(status, 408 | 413 | 503) {
            self.failing(now);
        }
    }

    fn failing(&self, now: SystemTime) {
        if !self.is_failing.swap(true, Ordering::Relaxed) {
            self.failing_since.set(unix_seconds(now));
        }
    }
}

pub(super) fn count_unknown_source(activity: &Activity) {
    answers(UNKNOWN_SOURCE, 404).increment(1);
    activity.count(|counts| counts.refused += 1);
}

fn answers(source: &str, status: u16) -> Counter {
    counter!("webhook_answers_total", "source" => source.to_owned(), "status" => status.to_string())
}

fn unix_seconds(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
