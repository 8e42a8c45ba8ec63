//! What is wrong with a source, since when, and what to do, in the words that operators get.

use std::time::{Duration, SystemTime};

use webhook_core::RefusalReason::{self, *};
use webhook_retry::SourceReport;
use webhook_verify::Mistake;

/// How long a name that no source has stays a trouble after it was last asked for.
const UNKNOWN_NAME_LASTS: Duration = Duration::from_hours(1);

pub(crate) struct Trouble {
    /// A fixed word, for scripts.
    pub(crate) kind: &'static str,
    /// Whether events may be lost if nobody acts.
    pub(crate) is_grave: bool,
    /// What is wrong, in a few words.
    pub(crate) what: &'static str,
    /// Why, and what to do, in sentences.
    pub(crate) advice: String,
    /// The latest error of the source's handler.
    pub(crate) error: Option<String>,
    pub(crate) since: Option<SystemTime>,
}

impl Trouble {
    fn new(
        kind: &'static str,
        is_grave: bool,
        what: &'static str,
        advice: impl Into<String>,
    ) -> Self {
        Self { kind, is_grave, what, advice: advice.into(), error: None, since: None }
    }
}

pub(super) fn is_failing(report: &SourceReport) -> bool {
    let state = &report.state;
    // An inline source keeps no dead event, so only its counts show that it rejects them.
    let rejected = if report.is_inline() { report.last_hour.dead } else { 0 };
    state.retrying > 0
        || (report.health.failures.is_some() && state.pending + state.dead + rejected > 0)
}

pub(super) fn of(report: &SourceReport, error: Option<&str>, now: SystemTime) -> Vec<Trouble> {
    let (health, mut troubles) = (&report.health, Vec::new());
    if let Some((reason, since)) = health.alarm(now).filter(|_| report.is_received()) {
        let mistake = health.mistake(now).and_then(Mistake::from_name);
        let explains = |mistake: &Mistake| match mistake {
            Mistake::TimeUnit => matches!(reason, TooOld | TooNew),
            _ => matches!(reason, BadSignature | MissingHeader | MalformedHeader),
        };
        let advice = match mistake.filter(explains) {
            Some(mistake) => format!("They are authentic, but {}.", mistake.advice()),
            None => explain(reason).to_owned(),
        };
        troubles.push(Trouble {
            since: Some(since),
            ..Trouble::new("refused", true, "Requests are refused", advice)
        });
    }
    if report.has_rival_receivers() {
        let advice = "They are probably two services on one store, which take each other's events. Give each a source name or a store of its own.";
        troubles.push(Trouble::new(
            "no_shared_secret",
            true,
            "Two running processes share no secret",
            advice,
        ));
    }
    if report.lacks_worker() {
        let advice = "Its events wait until a process handles it. Give it a forward_to or a handler under this exact name, and run a Housekeeper beside the worker.";
        troubles.push(Trouble::new(
            "no_worker",
            report.state.pending > 0,
            "No worker is running",
            advice,
        ));
    }
    if is_failing(report) {
        let is_only_postponed = health.failures.is_none() && error.is_none();
        let what = if is_only_postponed && report.state.retrying > 0 {
            "Events wait to run again"
        } else {
            "Handling fails"
        };
        let advice = match report.state.retrying {
            0 if report.is_inline() => {
                "The application rejects events for good, and an inline source keeps none. The log has its error."
            }
            0 => "Its last attempt failed. Mend the cause, then replay any dead events.",
            _ if is_only_postponed => {
                "Its handler has postponed events, as for a rate limit, or they wait for a retry. They run again by themselves."
            }
            _ => "Events wait for a retry. Mend the cause, then retry them now.",
        };
        troubles.push(Trouble {
            error: error.map(str::to_owned),
            since: health.failures.map(|streak| streak.since),
            ..Trouble::new("failing", health.failures.is_some(), what, advice)
        });
    }
    if report.state.is_paused {
        let advice = "Events are accepted, and wait until you resume.";
        troubles.push(Trouble::new("paused", false, "It is paused", advice));
    }
    let names = health.unknown_names.iter().filter(|(_, at)| now < **at + UNKNOWN_NAME_LASTS);
    let names = Vec::from_iter(names.map(|(name, _)| format!("/{name}")));
    if !names.is_empty() {
        let advice = format!("Their paths end in {}. {}", names.join(", "), explain(UnknownSource));
        troubles.push(Trouble::new("unknown_source", false, "Requests reach no source", advice));
    }
    troubles.sort_by_key(|trouble| !trouble.is_grave);
    troubles
}

/// What a reason means, and what to do if the requests are the provider's.
pub(crate) fn explain(reason: RefusalReason) -> &'static str {
    match reason {
        BadSignature => {
            "No signature matches. Copy the secret from the provider again, and check that it is for this endpoint and for live or test mode."
        }
        TooOld => {
            "They are authentic but too old. Check this host's clock. If the provider's retries keep their first signed time, raise the source's tolerance (Source::window in the library)."
        }
        TooNew => {
            "They are authentic but dated in the future. Check this host's clock, or raise the source's tolerance (Source::window in the library)."
        }
        MissingHeader => {
            "The signature is missing. Check the source's provider, that a secret is set there, and that no proxy drops headers."
        }
        MalformedHeader => {
            "The signature cannot be read. Check the source's provider, and that no proxy rewrites headers."
        }
        UnknownSender => {
            "They are for a tenant, account, topic or environment that the source does not know. The log says which; check what the source expects, or its lookup."
        }
        FetchFailed => {
            "The provider's key cannot be fetched. Check that this host can reach the provider; the log has the error."
        }
        LookupFailed => "The lookup of secrets fails. The log has its error.",
        Visit => "They are GET or HEAD requests, as from a browser or a monitor.",
        Method => {
            "The provider does not use their method. Check the source's provider, and that no redirect changes it."
        }
        MediaType => {
            "The provider does not send their media type. Check the content type that is set there."
        }
        Encoding => "Their bodies are compressed. Turn that off at the sender or the proxy.",
        TooLarge => "Their bodies are over the limit. Raise the source's max_body.",
        IncompleteBody => {
            "Their bodies come too slowly, or are cut short. Check the proxy, or raise body_timeout."
        }
        Overloaded => {
            "Too many requests or bytes are in flight. Look for a slow store or handler, or raise the limits."
        }
        Store => "The store fails, so they cannot be kept. The log has its error.",
        Deadline => {
            "The store, the lookup or an inline handler takes longer than the provider waits. Find which is slow."
        }
        Panic => "A lookup, an order's closure or the store panics. The log has the cause.",
        HandlerFailed => {
            "The application fails or is down, and an inline source keeps nothing. Mend it while the provider still retries; the log has its error."
        }
        InFlight => {
            "They are copies of an event that was being handled, and come again by themselves."
        }
        UnknownSource => "No source is served there. Check the URL that the provider was given.",
        _ => "The log has the cause.",
    }
}
