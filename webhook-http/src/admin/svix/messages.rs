//! Reading messages, which are published events.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Serialize;
use serde_json::value::RawValue;
use webhook_core::store::{PublishedEntry, PublishedFilter, Tenants};
use webhook_core::{Channel, EventType};

use super::call::Call;
use super::error::{Answer, Result, if_found, no_content, ok};
use super::lists::{Filter, Paging, Window, lost_iterator};
use crate::admin::api::values::Time;
use crate::admin::operations::Caller;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    pub(super) id: String,
    pub(super) event_id: Option<String>,
    pub(super) event_type: String,
    pub(super) channels: Option<Vec<Channel>>,
    pub(super) payload: Box<RawValue>,
    pub(super) timestamp: Time,
}

/// A payload as an answer has it. The SDKs can read only an object, so any other counts as gone.
pub(super) fn shown_payload(bytes: Option<&[u8]>, with_content: bool) -> Box<RawValue> {
    let object = |bytes: &[u8]| {
        serde_json::from_slice::<Box<RawValue>>(bytes).ok().filter(|it| it.get().starts_with('{'))
    };
    let chosen = if with_content { bytes } else { Some(&b"{}"[..]) };
    chosen.and_then(object).or_else(|| object(br#"{"expired":true}"#)).unwrap_or_default()
}

pub(super) fn told_time(millis: u64) -> SystemTime {
    UNIX_EPOCH.checked_add(Duration::from_millis(millis)).unwrap_or(UNIX_EPOCH)
}

/// The time that its publisher was told, if any.
pub(super) fn time_of(entry: &PublishedEntry) -> SystemTime {
    entry.details.receipt.as_ref().map_or(entry.published_at, |it| told_time(it.millis))
}

impl Message {
    pub(super) async fn of(
        caller: &Caller,
        entry: PublishedEntry,
        with_content: bool,
    ) -> Result<Self> {
        let bytes = if with_content { caller.payload_if_kept(&entry).await? } else { None };
        Ok(Self {
            id: entry.id.to_string(),
            timestamp: Time(time_of(&entry)),
            event_id: entry.details.receipt.and_then(|it| it.uid),
            event_type: entry.event_type.as_ref().map_or("", EventType::as_str).to_owned(),
            channels: Some(entry.details.channels).filter(|all| !all.is_empty()),
            payload: shown_payload(bytes.as_deref(), with_content),
        })
    }
}

pub(super) async fn list(call: Call) -> Answer {
    let (tenant, filter) = (call.tenant().await?, Filter::of(&call)?);
    let paging = Paging::in_time(&call, &filter)?;
    let past = match &paging.past {
        Some(id) => Some(
            if_found(call.message_named(&tenant, id).await)?.ok_or_else(lost_iterator)?.sequence,
        ),
        None => None,
    };
    let mut window = Window::new(paging, past);

    // A store filters by one type, so each has a search of its own.
    let mut types = Vec::from_iter(filter.event_types.iter().cloned().map(Some));
    types.extend(types.is_empty().then_some(None));
    for event_type in types {
        let search = PublishedFilter {
            event_type,
            channel: filter.channel.clone(),
            since: filter.after,
            // An event is stored a moment after the time that its publisher is told.
            until: filter.before.map(|time| time + Duration::from_secs(1)),
            ..PublishedFilter::new(Tenants::One(tenant.clone()))
        };
        let (mut walk, list) =
            (window.paging().walk(past), |page| call.caller.list_published(search.clone(), page));
        while let Some(found) = walk.next(list, |it| it.sequence).await? {
            let farthest = found.last().map(|it| it.sequence);
            for entry in found.into_iter().filter(|it| filter.takes_time(time_of(it))) {
                window.offer(entry.sequence, entry.id.to_string(), entry);
            }
            if farthest.is_some_and(|place| window.ends_by(&place)) {
                break;
            }
        }
    }

    let (rows, mut page) = window.into_rows();
    for (id, entry) in rows {
        if page.has_room() {
            page.push(id, &Message::of(&call.caller, entry, filter.with_content).await?);
        }
    }
    page.answer()
}

pub(super) async fn get(call: Call) -> Answer {
    ok(Message::of(&call.caller, call.message().await?, call.flag("with_content", true)?).await?)
}

pub(super) async fn expunge(call: Call) -> Answer {
    let operator = call.caller.operator()?;
    operator.erase_payload(call.message().await?).await?;
    no_content()
}
