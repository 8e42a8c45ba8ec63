//! Finds the JSON and the form fields in a payload.

use std::borrow::Cow;

use serde::de::DeserializeOwned;
use serde_json::error::Category;

const FORM: &[u8] = b"application/x-www-form-urlencoded";

/// A `Content-Type` without its parameters.
pub(crate) fn media_type(content_type: &[u8]) -> &[u8] {
    content_type.split(|&b| b == b';').next().unwrap_or_default().trim_ascii()
}

/// Whether the body is a form, so that `&name=` inside a JSON string is never taken for a field.
pub(crate) fn is_form(content_type: Option<&[u8]>, body: &[u8]) -> bool {
    let label = content_type.map(media_type).unwrap_or_default();
    // curl labels JSON as a form unless told otherwise.
    let is_json = matches!(body.trim_ascii_start().first(), Some(b'{' | b'['));
    (label.is_empty() || label.eq_ignore_ascii_case(FORM)) && !is_json
}

pub(crate) fn form_field(form: &[u8], name: &str) -> Option<Vec<u8>> {
    // Decoded by hand from the raw pairs, because `form_urlencoded` replaces bytes that are not
    // UTF-8, and two different ids must not become one.
    let decode = |text: &[u8]| -> Vec<u8> {
        let spaced: Vec<u8> = text.iter().map(|&b| if b == b'+' { b' ' } else { b }).collect();
        percent_encoding::percent_decode(&spaced).collect()
    };
    form.split(|&b| b == b'&').find_map(|pair| {
        let mut halves = pair.splitn(2, |&b| b == b'=');
        let is_wanted = decode(halves.next()?) == name.as_bytes();
        is_wanted.then(|| decode(halves.next().unwrap_or_default()))
    })
}

/// The payload's JSON: the body itself, or the `payload` field of a form, as GitHub and Slack
/// send it.
pub(crate) fn json_document<'a>(content_type: Option<&[u8]>, body: &'a [u8]) -> Cow<'a, [u8]> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let inner = if is_form(content_type, body) { form_field(body, "payload") } else { None };
    inner.map_or(Cow::Borrowed(body), Cow::Owned)
}

pub(crate) fn parse_json<T: DeserializeOwned>(
    content_type: Option<&[u8]>,
    body: &[u8],
) -> Result<T, JsonError> {
    serde_json::from_slice(&json_document(content_type, body)).map_err(JsonError::new)
}

/// JSON that could not be read or written. It says where, but never quotes the payload.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct JsonError(String);

impl JsonError {
    pub(crate) fn new(error: serde_json::Error) -> Self {
        let message = error.to_string();
        // Of serde's messages about data, this one alone quotes the type and not the input.
        if error.classify() == Category::Data && !message.starts_with("missing field") {
            let (line, column) = (error.line(), error.column());
            return Self(format!(
                "JSON payload: a value does not fit the expected type at line {line} column {column}"
            ));
        }
        Self(format!("JSON payload: {message}"))
    }
}
