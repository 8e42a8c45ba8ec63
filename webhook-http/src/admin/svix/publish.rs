//! Creating a message.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use webhook_core::store::PublishedEntry;
use webhook_core::{Channel, EventId, NewEvent, Receipt, Tenant, TraceContext};
use webhook_retry::trace;

use super::applications;
use super::call::{Call, caller_of, check_name};
use super::error::{Answer, Error, Result, answer, if_found};
use super::gate::run_once;
use super::messages::{Message, shown_payload, told_time};
use crate::admin::api::body::MAX_JSON;
use crate::admin::api::idempotency::key_of;
use crate::admin::api::values::Time;
use crate::admin::operations::{Caller, Intent, Publishing};

/// The header in which a kept answer names its message.
const KEPT_ID: &str = "message-id";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields<'a> {
    event_type: String,
    #[serde(borrow, alias = "data")]
    payload: &'a RawValue,
    event_id: Option<String>,
    channels: Option<Vec<String>>,
    application: Option<applications::Fields>,
    transformations_params: Option<Raw>,
    deliver_at: Option<IgnoredAny>,
}

/// How the SDKs send a payload that is not a JSON object.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Raw {
    raw_payload: Option<String>,
    headers: Option<BTreeMap<String, String>>,
}

/// A message that has been checked.
struct Draft {
    tenant: Tenant,
    event: NewEvent,
    event_type: String,
    uid: Option<String>,
    channels: Vec<Channel>,
    payload: Bytes,
    with_content: bool,
}

impl Draft {
    async fn of(call: &Call, trace: Option<TraceContext>) -> Result<Self> {
        let fields: Fields<'_> = call.body()?;
        check_name("eventType", Some(&fields.event_type), None)?;
        check_name("eventId", fields.event_id.as_deref(), Some("msg_"))?;
        let Raw { raw_payload, headers } = fields.transformations_params.unwrap_or_default();
        if fields.deliver_at.is_some() {
            return Err(Error::invalid(
                "body.deliverAt",
                "this server sends at once; publish it when it is due",
            ));
        } else if raw_payload.is_none() && !fields.payload.get().starts_with('{') {
            return Err(Error::invalid("body.payload", "it must be a JSON object"));
        } else if fields.channels.as_ref().is_some_and(Vec::is_empty) {
            return Err(Error::invalid("body.channels", "give at least one, or null"));
        }
        let channels = Channel::list(fields.channels.iter().flatten(), usize::MAX);
        let channels = channels.map_err(|cause| Error::invalid("body.channels", cause))?;

        let payload = Bytes::from(raw_payload.unwrap_or_else(|| fields.payload.get().to_owned()));
        let mut event = NewEvent::new(&fields.event_type, payload.clone());
        event = channels.iter().fold(event, |event, name| event.channel(name.as_str()));
        let mut headers = headers.iter().flatten();
        if let Some((_, value)) =
            headers.find(|(name, _)| name.eq_ignore_ascii_case("content-type"))
        {
            event = event.content_type(value);
        }
        Ok(Self {
            event: trace.into_iter().fold(event, NewEvent::trace),
            with_content: call.flag("with_content", true)?,
            tenant: applications::ensure(call, fields.application).await?,
            event_type: fields.event_type,
            uid: fields.event_id,
            channels,
            payload,
        })
    }

    fn shown(self, id: &EventId, receipt: Receipt) -> Message {
        Message {
            id: id.to_string(),
            event_id: receipt.uid,
            event_type: self.event_type,
            channels: Some(self.channels).filter(|all| !all.is_empty()),
            payload: shown_payload(Some(&self.payload), self.with_content),
            timestamp: Time(told_time(receipt.millis)),
        }
    }

    /// The message that this one repeats. Bodies are not compared, so a key that only publishes could
    /// read others' payloads by guessing their idempotency keys. It is shown only its own.
    async fn repeated(self, caller: &Caller, first: PublishedEntry) -> Result<Message> {
        let mut message = Message::of(caller, first, self.with_content).await?;
        let own = shown_payload(Some(&self.payload), self.with_content);
        if caller.allow(Intent::Read).is_err() && message.payload.get() != own.get() {
            message.payload = shown_payload(None, false);
        }
        Ok(message)
    }
}

pub(super) async fn create(request: Request) -> Answer {
    let operator = caller_of(request.extensions())?.operator()?;
    let trace = trace::current().or_else(|| TraceContext::from_headers(request.headers()));
    let (uri, key) = (request.uri().clone(), key_of(request.headers())?.map(<[u8]>::to_vec));
    let call = Call::read(request, operator.max_payload()?.saturating_add(MAX_JSON)).await?;
    let draft = Draft::of(&call, trace).await?;
    let (event, tenant, uid) = (draft.event.clone(), &draft.tenant, draft.uid.as_deref());
    let first = match operator.publish_with_receipt(event, tenant, uid, key.as_deref()).await? {
        Publishing::New(id, receipt) => {
            return answer(StatusCode::ACCEPTED, draft.shown(&id, receipt));
        }
        Publishing::Repeated(first) => first,
        Publishing::UidTaken => {
            return Err(Error::new(StatusCode::CONFLICT, "a message has this eventId already"));
        }
        // The id that comes from this key is an earlier message's, so a record must find the repeats.
        Publishing::KeySpent => {
            let (event, owner) = (draft.event.clone(), tenant.clone());
            let work = move |caller| async move {
                publish_anew(caller, event, owner).await.into_response()
            };
            let kept =
                run_once(call.caller.clone(), (&uri, &key.unwrap_or_default()), work).await?;
            let Some(id) = kept.headers().get(KEPT_ID).and_then(|id| id.to_str().ok()) else {
                return Ok(kept);
            };
            if_found(call.message_named(tenant, id).await)?.ok_or_else(erased)?
        }
    };
    answer(StatusCode::ACCEPTED, draft.repeated(&call.caller, first).await?)
}

/// Its answer is kept as a record, so it has only the id: a copy of the payload would outlive erasure.
async fn publish_anew(caller: Caller, event: NewEvent, tenant: Tenant) -> Answer {
    let id = match caller.operator()?.publish_with_receipt(event, &tenant, None, None).await? {
        Publishing::New(id, _) | Publishing::Repeated(PublishedEntry { id, .. }) => id,
        Publishing::UidTaken | Publishing::KeySpent => return Err(erased()),
    };
    Ok([(KEPT_ID, id.as_str())].into_response())
}

fn erased() -> Error {
    Error::new(StatusCode::CONFLICT, "the message was published, and has been erased")
}
