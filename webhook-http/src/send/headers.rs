//! The headers that describe a forwarded event.

use std::borrow::Cow;

use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use webhook_core::{Envelope, Event, HandlerError, Key, SourceName, Tenant, Text, TraceContext};

/// The room for headers whose values the sender chose. With our own they stay under 8 KiB, where
/// common servers start to refuse a request, and would do so on every try.
const ROOM: usize = 6 << 10;
/// What the others still get beside a query that takes all the room.
const LEAST_ROOM: usize = 1 << 10;

/// Headers that are ours to set, or that steer the connection. A kept header never becomes one.
const RESERVED: [&str; 27] = [
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "webhook-source",
    "webhook-route",
    "webhook-tenant",
    "webhook-replay",
    "webhook-event-id",
    "webhook-event-type",
    "webhook-order",
    "webhook-query",
    "webhook-omitted",
    "content-type",
    "content-length",
    "content-encoding",
    "accept-encoding",
    "authorization",
    "host",
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "expect",
];

const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'%');

/// All the headers but the signature's.
pub(super) fn describe(event: &Event) -> Result<HeaderMap, HandlerError> {
    let envelope = event.envelope();
    let mut chosen = chosen_by_sender(envelope);
    // Shortest first, so that one huge value displaces no other.
    chosen.sort_by_key(|(_, value)| value.len());

    let (mut headers, mut omitted, mut room) = (HeaderMap::new(), Vec::new(), ROOM);
    // The query is signed content, and all that a GET says. A target that refuses a long one leaves
    // the event to be retried, whereas one that never saw it would let the event count as done.
    if let Some(query) = &envelope.query {
        let value = HeaderValue::from_bytes(query.as_bytes())
            .map_err(|_| "the event's query has control characters, so no header can carry it")?;
        room = ROOM.saturating_sub(value.len()).max(LEAST_ROOM);
        headers.insert("webhook-query", value);
    }
    for (name, value) in chosen {
        let left = room.checked_sub(name.len() + value.len() + ": \r\n".len());
        match (left, HeaderName::try_from(name), HeaderValue::from_bytes(&value)) {
            (Some(left), Ok(name), Ok(value)) => {
                headers.append(name, value);
                room = left;
            }
            _ => omitted.push(name),
        }
    }
    if !omitted.is_empty() {
        tracing::warn!(key = %event.key(), ?omitted, "these headers cannot be forwarded");
        headers.insert("webhook-omitted", omitted.join(", ").try_into()?);
    }
    // The client leaves it out for an empty body, which many servers answer with 411.
    headers.insert(CONTENT_LENGTH, event.payload().len().into());
    headers.insert("webhook-id", webhook_id(envelope).to_string().try_into()?);
    headers.insert("webhook-source", envelope.source.without_route().as_str().try_into()?);
    if let Some(route) = envelope.source.route() {
        headers.insert("webhook-route", route.try_into()?);
    }
    headers.insert("webhook-order", HeaderValue::from_static(event.verdict().as_str()));
    if !envelope.tenant.is_default() {
        headers.insert("webhook-tenant", HeaderValue::from_bytes(&tenant(&envelope.tenant))?);
    }
    if let Some(state) = event.replayed_from() {
        headers.insert("webhook-replay", HeaderValue::from_static(state.as_str()));
    }
    Ok(headers)
}

pub(super) fn webhook_id(envelope: &Envelope) -> Key {
    let is_main = envelope.source.route() == Some(SourceName::MAIN_ROUTE);
    envelope.parent().filter(|_| is_main).unwrap_or(envelope.key)
}

pub(super) fn add_trace(headers: &mut HeaderMap, trace: Option<&TraceContext>) {
    let Some(trace) = trace else { return };
    headers.remove("tracestate");
    let valid = trace.headers().filter_map(|(name, value)| Some((name, value.try_into().ok()?)));
    valid.for_each(|(name, value)| _ = headers.insert(name, value));
}

/// A `%` is encoded too, or two tenants could share one value.
fn tenant(tenant: &Tenant) -> Vec<u8> {
    match tenant.as_str() {
        name if name.contains('%') => percent_encode(name.as_bytes(), ESCAPED).to_string().into(),
        name => printable(&name.into()).into_owned(),
    }
}

/// Servers that follow CGI read an underscore in a name as a hyphen.
pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.contains(&&*name.replace('_', "-"))
}

fn chosen_by_sender(envelope: &Envelope) -> Vec<(&str, Cow<'_, [u8]>)> {
    // Where the provider gave no id, a follow-up has its parent's key in that place.
    let parent = envelope.parent().map(|key| Text::from(key.to_string()));
    let event_id = envelope.event_id.as_ref().filter(|id| Some(*id) != parent.as_ref());
    let described = [
        ("content-type", envelope.content_type.as_ref().map(|text| text.as_bytes().into())),
        ("webhook-event-id", event_id.map(printable)),
        ("webhook-event-type", envelope.event_type.as_ref().map(printable)),
    ];
    let described = described.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let kept = envelope.headers.iter().filter(|(name, _)| !is_reserved(name));
    described.chain(kept.map(|(name, value)| (name, value.into()))).collect()
}

/// The text as it is if HTTP would carry it unchanged as printable ASCII, or else percent-encoded.
pub(super) fn printable(text: &Text) -> Cow<'_, [u8]> {
    let bytes = text.as_bytes();
    if bytes.iter().all(|byte| matches!(byte, b' '..=b'~')) && bytes.trim_ascii() == bytes {
        return bytes.into();
    }
    percent_encode(bytes, ESCAPED).to_string().into_bytes().into()
}
