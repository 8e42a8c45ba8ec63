//! The answers that are not a success. Each is logged with its cause when it is made.

use std::fmt::Display;
use std::time::Duration;

use http::header::{ALLOW, RETRY_AFTER};
use webhook_core::{Answer, Refusal, Source};

use crate::HttpAnswer;

const USUAL_WAIT: Duration = Duration::from_secs(5);

pub(super) fn unknown_source() -> HttpAnswer {
    explained(404, "no source has this name")
}

pub(super) fn late() -> HttpAnswer {
    explained(408, "the body did not arrive in time")
}

pub(super) fn broken() -> HttpAnswer {
    explained(400, "the body could not be read to its end")
}

pub(super) fn refused(source: &Source, refusal: &Refusal) -> HttpAnswer {
    match refusal.status() {
        401 => {
            tracing::info!(status = 401, cause = %refusal, "refused");
            Answer::empty(401).into()
        }
        405 => explained(405, refusal).with(ALLOW, source.provider().methods().join(", ")),
        503 => unavailable(refusal),
        status => explained(status, refusal),
    }
}

/// Makes the provider try again. The cause is for our log alone.
pub(super) fn unavailable(cause: impl Display) -> HttpAnswer {
    unavailable_for(None, cause)
}

pub(super) fn unavailable_for(wait: Option<Duration>, cause: impl Display) -> HttpAnswer {
    tracing::warn!(status = 503, %cause, "the provider must try again");
    let seconds = wait.unwrap_or(USUAL_WAIT).as_secs_f64().ceil().max(1.0) as u64;
    HttpAnswer::from(Answer::empty(503)).with(RETRY_AFTER, seconds)
}

fn explained(status: u16, cause: impl Display) -> HttpAnswer {
    tracing::info!(status, %cause, "refused");
    Answer::new(status, "text/plain; charset=utf-8", format!("{cause}\n")).into()
}
