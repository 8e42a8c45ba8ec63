//! Creating a message.

use std::collections::BTreeMap;

use axum::extract::Request;
use axum::response::IntoResponse;
use bytes::Bytes;
use http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use webhook_core::{Channel, NewEvent, Tenant, TraceContext};
use webhook_retry::trace;

use super::applications;
use super::call::{Call, caller_of, check_name};
use super::error::{Answer, Error, Result, answer};
use super::gate::run_once;
use super::messages::{Message, shown_payload, told_time};
use crate::admin::api::body::MAX_JSON;
use crate::admin::api::idempotency::key_of;
use crate::admin::api::values::Time;
use crate::admin::operations::{Caller, Publishing};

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

    /// It has no answer if the key has been used up.
    async fn publish(&self, caller: &Caller, key: Option<&[u8]>) -> Result<Option<Message>> {
        let (operator, uid) = (caller.operator()?, self.uid.as_deref());
        Ok(
            match operator.publish_with_receipt(self.event.clone(), &self.tenant, uid, key).await? {
                Publishing::New(id, receipt) => Some(Message {
                    id: id.to_string(),
                    event_id: receipt.uid,
                    event_type: self.event_type.clone(),
                    channels: Some(self.channels.clone()).filter(|all| !all.is_empty()),
                    payload: shown_payload(Some(&self.payload), self.with_content),
                    timestamp: Time(told_time(receipt.millis)),
                }),
                Publishing::Repeated(first) => {
                    Some(Message::of(caller, first, self.with_content).await?)
                }
                Publishing::UidTaken => {
                    return Err(Error::new(
                        StatusCode::CONFLICT,
                        "a message has this eventId already",
                    ));
                }
                Publishing::KeySpent => None,
            },
        )
    }
}

pub(super) async fn create(request: Request) -> Answer {
    let limit =
        caller_of(request.extensions())?.operator()?.max_payload()?.saturating_add(MAX_JSON);
    let trace = trace::current().or_else(|| TraceContext::from_headers(request.headers()));
    let (uri, key) = (request.uri().clone(), key_of(request.headers())?.map(<[u8]>::to_vec));
    let call = Call::read(request, limit).await?;
    let draft = Draft::of(&call, trace).await?;
    if let Some(message) = draft.publish(&call.caller, key.as_deref()).await? {
        return answer(StatusCode::ACCEPTED, message);
    }
    // The id that comes from this key is an earlier message's, so a record must find the repeats.
    let work = move |caller| async move {
        let erased =
            || Error::new(StatusCode::CONFLICT, "the message was published, and has been erased");
        let message = draft.publish(&caller, None).await.and_then(|it| it.ok_or_else(erased));
        message.and_then(|message| answer(StatusCode::ACCEPTED, message)).into_response()
    };
    run_once(call.caller, (&uri, &key.unwrap_or_default()), work).await
}
