//! The answers that are not a success. Each is logged with its cause when it is made.

use std::fmt::Display;
use std::time::Duration;

use http::header::{ALLOW, RETRY_AFTER, WWW_AUTHENTICATE};
use webhook_core::{Answer, Refusal, RefusalReason, Source, SourceName};

use crate::HttpAnswer;

const USUAL_WAIT: Duration = Duration::from_secs(5);

/// An answer, and the reason that it is counted under.
pub(super) struct Refused {
    pub(super) reason: RefusalReason,
    pub(super) answer: HttpAnswer,
}

pub(super) fn unknown_source(name: Option<&SourceName>) -> Refused {
    let _named = tracing::info_span!("unknown", name = name.map(SourceName::as_str)).entered();
    explained(RefusalReason::UnknownSource, 404, "no source has this name")
}

pub(super) fn late() -> Refused {
    explained(RefusalReason::IncompleteBody, 408, "the body did not arrive in time")
}

pub(super) fn broken() -> Refused {
    explained(RefusalReason::IncompleteBody, 400, "the body could not be read to its end")
}

pub(super) fn too_large(limit: usize) -> Refused {
    explained(RefusalReason::TooLarge, 413, Refusal::TooLarge { limit })
}

pub(super) fn refused(source: &Source, refusal: &Refusal, method: &str) -> Refused {
    let reason = RefusalReason::of(refusal, method);
    match refusal.status() {
        401 => {
            tracing::info!(status = 401, cause = %refusal, "refused");
            let (bare, asks) = (Answer::empty(401).into(), source.provider().www_authenticate());
            let answer =
                asks.into_iter().fold(bare, |it: HttpAnswer, ask| it.with(WWW_AUTHENTICATE, ask));
            Refused { reason, answer }
        }
        405 => {
            let Refused { answer, .. } = explained(reason, 405, refusal);
            Refused { reason, answer: answer.with(ALLOW, source.provider().methods().join(", ")) }
        }
        503 => unavailable(reason, refusal),
        status => explained(reason, status, refusal),
    }
}

pub(super) fn overloaded(what: &str) -> Refused {
    unavailable(RefusalReason::Overloaded, format_args!("too many {what} are in flight"))
}

pub(super) fn store_failed(cause: impl Display) -> Refused {
    unavailable(RefusalReason::Store, cause)
}

pub(super) fn panicked(cause: &str) -> Refused {
    unavailable(RefusalReason::Panic, cause)
}

/// Makes the provider try again. The cause is for our log alone.
pub(super) fn unavailable(reason: RefusalReason, cause: impl Display) -> Refused {
    unavailable_for(None, reason, cause)
}

pub(super) fn unavailable_for(
    wait: Option<Duration>,
    reason: RefusalReason,
    cause: impl Display,
) -> Refused {
    tracing::warn!(status = 503, %cause, "the provider must try again");
    let seconds = wait.unwrap_or(USUAL_WAIT).as_secs_f64().ceil().max(1.0) as u64;
    Refused { reason, answer: HttpAnswer::from(Answer::empty(503)).with(RETRY_AFTER, seconds) }
}

fn explained(reason: RefusalReason, status: u16, cause: impl Display) -> Refused {
    tracing::info!(status, %cause, "refused");
    let answer = Answer::new(status, "text/plain; charset=utf-8", format!("{cause}\n"));
    Refused { reason, answer: answer.into() }
}
