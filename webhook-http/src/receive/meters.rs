//! What is counted about requests. Labels hold configured names and fixed words only.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime};

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use webhook_core::store::{Accepted, Activity, Announcement, Happening, Role};
use webhook_core::{Arrival, RefusalReason, Request, SecretId, Source, SourceName};
use webhook_retry::ClaimOutcome;
use webhook_verify::Mistake;

const USUAL_STATUSES: [u16; 4] = [200, 401, 413, 503];
/// So many bad signatures in a row are no failure, from a provider that sends some on purpose.
const BAD_SIGNATURES_IN_A_TEST: u32 = 4;

/// One source's metrics. The usual series are registered at the start, so that they exist at zero
/// and a request costs no look-up.
#[derive(Debug)]
pub(super) struct Meters {
    source: SourceName,
    activity: Activity,
    /// There are none if they are looked up, since there can then be any number.
    secrets: Vec<SecretId>,
    _role: Announcement,
    answers: [(u16, Counter); USUAL_STATUSES.len()],
    new: Counter,
    duplicate: Counter,
    unreadable_versions: Counter,
    acknowledged_after: Histogram,
    age: Histogram,
    retry_number: Histogram,
    last_success: Gauge,
    failing_since: Gauge,
    failures_in_a_row: Gauge,
    /// This and the next are counted since the last success.
    failures: AtomicU32,
    bad_signatures: AtomicU32,
    harmless_bad_signatures: u32,
}

impl Meters {
    pub(super) fn new(source: &Source, activity: Activity, is_inline: bool) -> Self {
        let secrets = source.secret_ids();
        let role = Role::Receiver { is_inline, secrets: secrets.clone() };
        let name = source.name().to_string();
        let label = [("source", name.clone())];
        let received = |result: &'static str| counter!("webhook_received_total", "source" => name.clone(), "result" => result);
        let provider = source.provider();
        let horizon = provider.retry_horizon().unwrap_or_default();
        gauge!("webhook_provider_retry_horizon_seconds", &label).set(horizon);
        gauge!("webhook_provider_retries_refusals", &label)
            .set(u8::from(provider.retries_refusals()));
        if let Some(span) = provider.disables_after() {
            gauge!("webhook_provider_disables_after_seconds", &label).set(span);
        }
        Self {
            _role: activity.announce(source.name(), role),
            secrets,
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
            failures_in_a_row: gauge!("webhook_source_failures_in_a_row", &label),
            failures: AtomicU32::new(0),
            bad_signatures: AtomicU32::new(0),
            harmless_bad_signatures: BAD_SIGNATURES_IN_A_TEST
                * u32::from(provider.tests_refusals()),
            source: source.name().clone(),
        }
    }

    /// A failure that began under the source's former settings keeps its time.
    pub(super) fn continue_from(&self, former: &Self) {
        self.failures.store(former.failures.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    /// A request has passed its check, so what it says about itself can be believed.
    pub(super) fn arrived(
        &self,
        source: &Source,
        request: &Request<'_>,
        arrivals: &[Arrival],
        now: SystemTime,
    ) {
        let matched = arrivals.first().and_then(|arrival| arrival.envelope.matched_secret());
        if let Some(&secret) = self
            .secrets
            .get(matched.map_or(0, |(number, _)| number - 1))
            .filter(|_| !arrivals.is_empty())
        {
            self.activity.note(&self.source, |health, now| _ = health.secrets.insert(secret, now));
        }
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

    pub(super) fn refused(&self, reason: RefusalReason, now: SystemTime) {
        use RefusalReason::{
            BadSignature, MalformedHeader, MissingHeader, TooNew, TooOld, UnknownSender,
        };
        self.activity.count(&self.source, Happening::Refused(reason), 1);
        // A wrong secret or clock looks like this. A request with no signature is a stranger's.
        let is_signed = matches!(reason, BadSignature | TooOld | TooNew);
        let is_a_test = reason == BadSignature
            && self.bad_signatures.fetch_add(1, Ordering::Relaxed) < self.harmless_bad_signatures;
        if is_signed && !is_a_test {
            self.failing(now);
        }
        if is_signed || matches!(reason, MissingHeader | MalformedHeader | UnknownSender) {
            let labels = [("source", self.source.to_string()), ("reason", reason.as_str().into())];
            counter!("webhook_verification_failures_total", &labels).increment(1);
        }
    }

    pub(super) fn diagnosed(&self, mistake: Mistake) {
        tracing::warn!(
            mistake = mistake.as_str(),
            "an authentic request was refused: {}",
            mistake.advice()
        );
        self.activity.note(&self.source, |health, now| {
            health.mistakes.insert(mistake.as_str().to_owned(), now);
        });
    }

    pub(super) fn accepted(&self, answer: Accepted) {
        match answer {
            Accepted::Stored => self.new.increment(1),
            Accepted::Duplicate | Accepted::KnownFormerly => self.duplicate.increment(1),
        }
    }

    /// Counts for inline mode what the intake and the worker count for durable mode.
    pub(super) fn claimed<T>(&self, claimed: &ClaimOutcome<T>) {
        let count = |what| self.activity.count(&self.source, what, 1);
        let (outcome, what) = match claimed {
            ClaimOutcome::Handled(_) | ClaimOutcome::Unmarked(Ok(_)) => {
                ("done", Happening::Handled)
            }
            ClaimOutcome::Rejected(_) | ClaimOutcome::Unmarked(Err(_)) => ("dead", Happening::Dead),
            ClaimOutcome::Failed(_) => ("retry", Happening::Retried),
            // The copy is refused, so it says nothing of whether events get through.
            ClaimOutcome::InFlight => return self.duplicate.increment(1),
            ClaimOutcome::Duplicate => {
                self.duplicate.increment(1);
                return count(Happening::Duplicate);
            }
        };
        let source = self.source.to_string();
        counter!("webhook_handled_total", "source" => source, "outcome" => outcome).increment(1);
        count(what);
        if what != Happening::Retried {
            self.new.increment(1);
            count(Happening::Accepted);
        }
    }

    pub(super) fn answered(&self, status: u16, after: Duration, now: SystemTime) {
        match self.answers.iter().find(|(usual, _)| *usual == status) {
            Some((_, counter)) => counter.increment(1),
            None => answers(self.source.as_str(), status).increment(1),
        }
        if (200..300).contains(&status) {
            self.acknowledged_after.record(after);
            self.last_success.set(unix_seconds(now));
            self.bad_signatures.store(0, Ordering::Relaxed);
            self.failures.store(0, Ordering::Relaxed);
            // They are cleared every time, since a receiver that this one replaced may have set them.
            self.failures_in_a_row.set(0);
            self.failing_since.set(0);
            return;
        }
        if matches!(status, 408 | 413 | 503) {
            self.failing(now);
        }
    }

    fn failing(&self, now: SystemTime) {
        let earlier = self.failures.fetch_add(1, Ordering::Relaxed);
        self.failures_in_a_row.set(earlier.saturating_add(1));
        if earlier == 0 {
            self.failing_since.set(unix_seconds(now));
        }
    }
}

/// `name` is the name that was asked for, if a provider may have meant it.
pub(super) fn count_unknown_source(activity: Option<&Activity>, name: Option<&SourceName>) {
    answers(SourceName::UNKNOWN, 404).increment(1);
    let (Some(activity), unknown) = (activity, SourceName::from_stored(SourceName::UNKNOWN)) else {
        return;
    };
    activity.count(&unknown, Happening::Refused(RefusalReason::UnknownSource), 1);
    if let Some(name) = name {
        activity.note(&unknown, |health, now| health.record_unknown_name(name.as_str(), now));
    }
}

fn answers(source: &str, status: u16) -> Counter {
    counter!("webhook_answers_total", "source" => source.to_owned(), "status" => status.to_string())
}

fn unix_seconds(time: SystemTime) -> Duration {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}
