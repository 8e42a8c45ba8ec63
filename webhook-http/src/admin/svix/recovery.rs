//! How an endpoint has fared, and the calls that a person asks for.

use std::time::{Duration, SystemTime};

use http::StatusCode;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use uuid::Uuid;
use webhook_core::DeliveryState;
use webhook_core::store::{DeliveryFilter, EndpointFigures};

use super::call::Call;
use super::deliveries::{Search, to_endpoint};
use super::error::{Answer, Error, Result, answer, ok};
use super::messages::{Message, shown_payload};
use crate::admin::api::values::Time;

const STATS_SPAN: Duration = Duration::from_hours(28 * 24);
const RECOVERY_SPAN: Duration = Duration::from_hours(14 * 24);
/// The caller's clock and ours may differ by this much.
const SLACK: Duration = Duration::from_mins(5);

fn is_longer(since: SystemTime, until: SystemTime, span: Duration) -> bool {
    until.duration_since(since).is_ok_and(|it| it > span + SLACK)
}

pub(super) async fn stats(call: Call) -> Answer {
    let (endpoint, now) = (call.endpoint().await?, call.caller.now().await?);
    let until = call.time("until")?;
    let since = call.time("since")?.unwrap_or(until.unwrap_or(now) - STATS_SPAN);
    if until > Some(now + SLACK) || is_longer(since, until.unwrap_or(now), STATS_SPAN) {
        return Err(Error::bad_request(
            "invalid_range",
            "the span must be in the past, and at most 28 days",
        ));
    }
    let covers = |time: SystemTime| since <= time && until.is_none_or(|until| time < until);
    let mut calls = call.caller.figures(&endpoint.id).await?.calls;
    calls.retain(|it| covers(it.started_at));
    let success = calls.iter().filter(|it| it.has_succeeded).count();

    let unfinished =
        DeliveryFilter { state: Some(DeliveryState::Pending), ..to_endpoint(&endpoint) };
    let (mut search, mut waiting) = (Search::of_all(&call.caller, unfinished), [0, 0]);
    while search.seen < EndpointFigures::DELIVERIES
        && let Some(it) = search.next().await?
    {
        waiting[usize::from(!it.attempts.is_empty())] += u32::from(covers(it.published_at));
    }
    let ([pending, sending], fail) = (waiting, calls.len() - success);
    ok(
        json!({ "success": success, "fail": fail, "pending": pending, "sending": sending, "canceled": 0 }),
    )
}

#[derive(Deserialize)]
struct Span {
    since: Time,
    until: Option<Time>,
}

/// The deliveries are due before it answers, so there is no task to ask about.
pub(super) async fn recover(call: Call) -> Answer {
    let (id, span, now) =
        (call.endpoint().await?.id, call.body::<Span>()?, call.caller.now().await?);
    let (since, until) = (span.since.0, span.until.map(|time| time.0));
    if is_longer(since, until.unwrap_or(now), RECOVERY_SPAN) {
        return Err(Error::invalid("body.since", "the span is at most 14 days"));
    }
    call.caller.replay(&id, Some(since), until).await?;
    let id = format!("qtask_{}", Uuid::now_v7().simple());
    let task = json!({ "id": id, "status": "running", "task": "endpoint.recover", "updatedAt": Time(now) });
    answer(StatusCode::ACCEPTED, task)
}

pub(super) async fn resend(call: Call) -> Answer {
    let (message, endpoint) = (call.message().await?, call.endpoint().await?);
    if message.content_type.is_empty() {
        return Err(Error::bad_request("missing_payload", "the message's payload has been erased"));
    }
    // Ours reaches a disabled endpoint, which Svix's does not.
    if endpoint.health.is_enabled() {
        call.caller.resend(&endpoint.id, &message.id).await?;
    }
    answer(StatusCode::ACCEPTED, json!({}))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Example {
    event_type: String,
    example_index: Option<usize>,
    payload: Option<Box<RawValue>>,
}

impl Example {
    async fn payload(&self, call: &Call) -> Result<String> {
        let usual = match (&*self.event_type, self.example_index.unwrap_or(0)) {
            ("svix.ping", _) => Some(r#"{"success":true}"#.to_owned()),
            (name, 0) => call.caller.event_type(name).await?.example,
            (name, index) => {
                let schema = call
                    .caller
                    .event_type(name)
                    .await?
                    .schema
                    .and_then(|it| it.parse::<Value>().ok());
                schema.and_then(|it| Some(it.get("examples")?.get(index)?.to_string()))
            }
        };
        let own = self.payload.as_ref().map(|it| it.get().to_owned());
        own.or(usual).ok_or_else(|| {
            Error::bad_request("invalid_scheme", "the event type has no such example")
        })
    }
}

pub(super) async fn send_example(call: Call) -> Answer {
    let (operator, body) = (call.caller.operator()?, call.body::<Example>()?);
    let (endpoint, now) = (call.endpoint().await?, call.caller.now().await?);
    ok(Message {
        id: operator
            .send_test_with_payload(&endpoint.id, body.payload(&call).await?)
            .await?
            .to_string(),
        event_id: None,
        event_type: body.event_type,
        channels: None,
        payload: shown_payload(None, false),
        timestamp: Time(now),
    })
}
