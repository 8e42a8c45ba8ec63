//! The headers that describe a forwarded event.

use std::borrow::Cow;

use http::header::CONTENT_LENGTH;
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use webhook_core::{Envelope, Event, HandlerError, Text};

/// The room for headers whose values the sender chose. With our own they stay under 8 KiB, where
/// common servers start to refuse a request, and would do so on every try.
const ROOM: usize = 6 << 10;

/// Headers that are ours to set, or that steer the connection. A kept header never becomes one.
const RESERVED: [&str; 24] = [
    "webhook-id",
    "webhook-timestamp",
    "webhook-signature",
    "webhook-source",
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
    let mut chosen = chosen_by_sender(event.envelope());
    // Shortest first, so that one huge value displaces no other.
    chosen.sort_by_key(|(_, value)| value.len());

    let (mut headers, mut omitted, mut room) = (HeaderMap::new(), Vec::new(), ROOM);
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
    headers.insert("webhook-id", event.key().to_string().try_into()?);
    headers.insert("webhook-source", event.envelope().source.as_str().try_into()?);
    headers.insert("webhook-order", HeaderValue::from_static(event.verdict().as_str()));
    Ok(headers)
}

fn chosen_by_sender(envelope: &Envelope) -> Vec<(&str, Cow<'_, [u8]>)> {
    let described = [
        ("content-type", envelope.content_type.as_ref().map(|text| text.as_bytes().into())),
        ("webhook-query", envelope.query.as_ref().map(|text| text.as_bytes().into())),
        ("webhook-event-id", envelope.event_id.as_ref().map(printable)),
        ("webhook-event-type", envelope.event_type.as_ref().map(printable)),
    ];
    let described = described.into_iter().filter_map(|(name, value)| Some((name, value?)));
    let kept = envelope.headers.iter().filter(|(name, _)| !RESERVED.contains(name));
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
