//! The headers of a delivery.

use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};
use webhook_core::{AttemptDetails, BoxError, Call, Message};

use super::Shared;
use crate::send::headers::{add_trace, printable};

/// The endpoint's own headers come first, so that ours replace any of the same name.
pub(super) fn headers(transport: &Shared, call: &Call<'_>) -> Result<HeaderMap, BoxError> {
    let (event, mut headers) = (call.event, HeaderMap::new());
    for header in call.headers {
        headers.insert(HeaderName::try_from(header.name())?, sensitive(header.value().expose())?);
    }
    // The client leaves it out for an empty body, which many servers answer with 411.
    headers.insert(CONTENT_LENGTH, event.payload.len().into());
    headers.insert(CONTENT_TYPE, event.content_type.as_str().try_into()?);
    let event_type = event.event_type.as_str().into();
    headers.insert("webhook-event-type", HeaderValue::from_bytes(&printable(&event_type))?);
    if let Some(name) = &transport.event_id_header {
        headers.insert(name, event.id.as_str().try_into()?);
    }
    add_trace(&mut headers, call.trace.filter(|_| transport.settings.sends_trace_context));
    let signer = transport.provider.signer(call.secrets.iter().cloned())?;
    let signed = signer.sign(&Message::new(event.id.as_str(), call.time, &event.payload))?;
    for (name, value) in signed.headers {
        let ending = name.trim_start_matches(AttemptDetails::STANDARD_PREFIX);
        for prefix in &transport.header_prefixes {
            headers.insert(HeaderName::try_from(format!("{prefix}{ending}"))?, sensitive(&value)?);
        }
    }
    Ok(headers)
}

/// A value that the client's own logs leave out.
fn sensitive(text: &str) -> Result<HeaderValue, BoxError> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}
