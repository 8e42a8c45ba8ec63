//! The routes that show attempts.

use serde_json::{Value, json};
use webhook_core::time::to_unix_micros;
use webhook_core::{Attempt, Delivery};

use super::attempt_id::AttemptId;
use super::call::{Call, bad_query};
use super::deliveries::{
    MOST_SEARCHED, Search, Status, message_of, start_before, to_endpoint, with_message,
};
use super::error::{Answer, Error, Result, no_content, ok};
use super::lists::{Filter, Paging, Window, lost_iterator};
use crate::admin::api::values::Time;
use crate::admin::operations::Walk;

fn attempts_of(delivery: &Delivery) -> impl Iterator<Item = (AttemptId, &Attempt)> {
    (delivery.earlier_attempts..).zip(&delivery.attempts).map(|(earlier_attempts, attempt)| {
        let micros = to_unix_micros(attempt.started_at);
        (AttemptId { micros, delivery: delivery.sequence, earlier_attempts }, attempt)
    })
}

fn status_of(attempt: &Attempt) -> Status {
    if attempt.has_succeeded() { Status::Success } else { Status::Fail }
}

fn shown(id: AttemptId, attempt: &Attempt, delivery: &Delivery, with_content: bool) -> Value {
    let response = match &attempt.error {
        _ if !with_content => "{}".into(),
        Some(error) if attempt.response_body.is_empty() => error.into(),
        _ => String::from_utf8_lossy(&attempt.response_body),
    };
    let status = status_of(attempt);
    json!({
        "id": id.to_string(), "msgId": delivery.event_id.as_str(),
        "endpointId": delivery.endpoint_id.as_str(),
        "url": attempt.details.url.as_deref().unwrap_or_default(),
        "response": response, "responseStatusCode": attempt.status.unwrap_or(0),
        "responseDurationMs": u64::try_from(attempt.duration.as_millis()).unwrap_or(u64::MAX),
        "status": status as u8, "statusText": status.text(),
        "triggerType": u8::from(attempt.details.is_manual), "timestamp": Time(attempt.started_at),
    })
}

struct Wanted {
    filter: Filter,
    status: Option<Status>,
    /// The hundreds of the status code, or 0 for no answer.
    class: Option<u16>,
}

impl Wanted {
    fn of(call: &Call) -> Result<Self> {
        let class = call.parameter::<u16>("status_code_class")?;
        if class.is_some_and(|class| class > 500 || class % 100 != 0) {
            return Err(bad_query("status_code_class", "it is 0, 100, 200, 300, 400 or 500"));
        }
        Ok(Self { filter: Filter::of(call)?, status: Status::wanted(call)?, class })
    }

    /// The delivery's attempts that pass all but the channel.
    fn among(&self, delivery: &Delivery) -> Vec<(AttemptId, Value)> {
        let passes = |it: &Attempt| {
            self.filter.takes_type(&delivery.event_type)
                && self.filter.takes_time(it.started_at)
                && self.status.is_none_or(|status| status == status_of(it))
                && self.class.is_none_or(|class| class == it.status.unwrap_or(0) / 100 * 100)
        };
        let found = attempts_of(delivery).filter(|(_, it)| passes(it));
        found.map(|(id, it)| (id, shown(id, it, delivery, self.filter.with_content))).collect()
    }
}

fn iterator(paging: &Paging) -> Result<Option<AttemptId>> {
    paging.past.as_deref().map(|id| AttemptId::parse(id).ok_or_else(lost_iterator)).transpose()
}

/// They come by message, the newest first, since no index has an endpoint's attempts by time.
pub(super) async fn of_endpoint(call: Call) -> Answer {
    let (caller, all) = (&call.caller, to_endpoint(&call.endpoint().await?));
    let (wanted, paging) = (Wanted::of(&call)?, Paging::of(&call, true)?);
    let (past, goes_down) = (iterator(&paging)?, paging.goes_down());
    // The iterator's own delivery may have more attempts.
    let start = match past {
        Some(id) => Some(if goes_down { id.delivery + 1 } else { id.delivery - 1 }),
        None => start_before(caller, &all, &wanted.filter).await?,
    };
    let mut search = Search::new(caller, all, paging.walk(start));
    let mut window = Window::new(paging, past.map(AttemptId::by_delivery));
    while let Some(delivery) = search.next().await? {
        let mut found = wanted.among(&delivery);
        if !found.is_empty() && wanted.filter.channel.is_some() {
            let entry = message_of(caller, &delivery).await?;
            found.retain(|_| {
                entry.as_ref().is_some_and(|it| wanted.filter.takes_channels(&it.details.channels))
            });
        }
        found.into_iter().for_each(|(id, row)| window.offer(id.by_delivery(), id.to_string(), row));

        let earlier_attempts = if goes_down { 0 } else { u32::MAX as usize };
        let end = AttemptId { micros: 0, delivery: delivery.sequence, earlier_attempts };
        if window.ends_by(&end.by_delivery()) {
            break;
        } else if search.seen == MOST_SEARCHED {
            window.stop_at(end.by_delivery(), end.to_string());
            break;
        }
    }
    window.answer(|row| row)
}

pub(super) async fn of_message(call: Call) -> Answer {
    let (message, wanted) = (call.message().await?, Wanted::of(&call)?);
    let (mut all, paging) = (with_message(&message), Paging::in_time(&call, &wanted.filter)?);
    if let Some(name) = call.text("endpoint_id") {
        all.endpoint_id = Some(call.endpoint_named(&message.tenant, name).await?.id);
    }
    let past = iterator(&paging)?;
    let (mut window, mut search) = (Window::new(paging, past), Search::of_all(&call.caller, all));
    if wanted.filter.takes_channels(&message.details.channels) {
        while let Some(delivery) = search.next().await? {
            wanted
                .among(&delivery)
                .into_iter()
                .for_each(|(id, row)| window.offer(id, id.to_string(), row));
        }
    }
    window.answer(|row| row)
}

/// The path's attempt, and the delivery that has it.
async fn find(call: &Call) -> Result<(AttemptId, Attempt, Delivery)> {
    let (all, missing) = (with_message(&call.message().await?), || Error::not_found("attempt"));
    let id = AttemptId::parse(call.segment("attempt")).ok_or_else(missing)?;
    let mut search = Search::new(&call.caller, all, Walk::new(Some(id.delivery + 1), true, 1));
    let delivery = search.next().await?.ok_or_else(missing)?;
    let attempt = attempts_of(&delivery).find(|(it, _)| *it == id).ok_or_else(missing)?.1.clone();
    Ok((id, attempt, delivery))
}

pub(super) async fn get(call: Call) -> Answer {
    let (id, attempt, delivery) = find(&call).await?;
    ok(shown(id, &attempt, &delivery, true))
}

pub(super) async fn expunge(call: Call) -> Answer {
    let operator = call.caller.operator()?;
    let (id, _, delivery) = find(&call).await?;
    operator.erase_response(&delivery, id.earlier_attempts).await?;
    no_content()
}
