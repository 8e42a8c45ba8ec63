//! The text that a scheme signs, described by a template such as `{timestamp}.{body}`.

use std::borrow::Cow;

use webhook_core::{ConfigError, Message, Request, SignError, VerifyError};

use crate::mac::Sink;

const NO_HEADERS: [(&str, &str); 0] = [];
const DECODED_IN_URL: &[u8] = b":/?@!$'()*,;";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Part {
    Text(String),
    Id,
    Timestamp,
    Body,
    /// The JSON text: the body, or the `payload` of a form or of a query that stands in for it.
    Payload,
    Method,
    Url,
    /// The URL as HubSpot signs it, with some escapes decoded.
    DecodedUrl,
    Header(String),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Content(pub(crate) Vec<Part>);

/// What fills a [`Content`] for one request.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) id: &'a [u8],
    pub(crate) timestamp: &'a [u8],
}

impl Content {
    pub(crate) fn parse(template: &str) -> Result<Self, ConfigError> {
        let text = |text: &str| (!text.is_empty()).then(|| Part::Text(text.to_owned()));
        let mut pieces = template.split('{');
        let mut parts = Vec::from_iter(pieces.next().and_then(text));
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or_default();
            parts.push(match (name, name.strip_prefix("header:")) {
                ("id", _) => Part::Id,
                ("timestamp", _) => Part::Timestamp,
                ("body", _) => Part::Body,
                ("payload", _) => Part::Payload,
                ("method", _) => Part::Method,
                ("url", _) => Part::Url,
                (_, Some(header)) => Part::Header(header.trim().to_owned()),
                _ => {
                    return Err(ConfigError::new(format!(
                        "signed_content has the unknown part {:?}; the parts are {{id}}, \
                         {{timestamp}}, {{body}}, {{payload}}, {{method}}, {{url}} and \
                         {{header:Name}}",
                        format!("{{{piece}")
                    )));
                }
            });
            parts.extend(text(rest));
        }
        Ok(Self(parts))
    }

    pub(crate) fn has(&self, part: &Part) -> bool {
        self.0.contains(part)
    }

    pub(crate) fn headers(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter_map(|part| if let Part::Header(name) = part { Some(name) } else { None })
    }

    pub(crate) fn has_body(&self) -> bool {
        self.has(&Part::Body) || self.has(&Part::Payload)
    }

    pub(crate) fn has_url(&self) -> bool {
        self.0.iter().any(|part| matches!(part, Part::Url | Part::DecodedUrl))
    }

    /// Whether the same signed text may be that of another request, cut elsewhere: with the last
    /// zeros of a value at the start of the time, or the end of a query as the body of a `GET`.
    pub(crate) fn is_recut(&self, values: &Values<'_>) -> bool {
        let Values { request, timestamp, .. } = values;
        self.0.windows(2).any(|pair| match pair {
            [Part::Text(_), _] => false,
            [_, Part::Timestamp] => matches!(timestamp, [b'0' | b'+', _, ..]),
            [Part::Url | Part::DecodedUrl, Part::Body] => {
                request.method() == "GET" && !request.body().is_empty()
            }
            _ => false,
        })
    }

    pub(crate) fn missing_headers(
        &self,
        request: &Request<'_>,
    ) -> impl Iterator<Item = VerifyError> {
        let missing = self.headers().filter(|name| request.header(name).is_none());
        missing.map(|name| VerifyError::MissingHeader(name.clone().into()))
    }

    /// Fails if the request lacks a part that only the template names.
    pub(crate) fn require(&self, request: &Request<'_>) -> Result<(), VerifyError> {
        if self.has_url() {
            public_url(request)?;
        }
        self.missing_headers(request).next().map_or(Ok(()), Err)
    }

    pub(crate) fn values_of<'a>(
        &self,
        message: &Message<'a>,
        timestamp: &'a str,
    ) -> Result<Values<'a>, SignError> {
        if let Some(name) = self.headers().next() {
            return Err(SignError::new(format!("a message has no value for the header {name}")));
        }
        let needs_url = self.has_url() || message.url.is_some();
        let request = if needs_url { request_to_url(message)? } else { request_of(message) };
        Ok(Values { request, id: message.id.as_bytes(), timestamp: timestamp.as_bytes() })
    }

    pub(crate) fn write(&self, values: &Values<'_>, sink: Sink<'_>) {
        let request = &values.request;
        for part in &self.0 {
            match part {
                Part::Text(text) => sink(text.as_bytes()),
                Part::Id => sink(values.id),
                Part::Timestamp => sink(values.timestamp),
                Part::Body => sink(request.body()),
                Part::Payload => sink(&payload(request)),
                Part::Method => sink(request.method().as_bytes()),
                Part::Url => url_pieces(request).into_iter().for_each(|text| sink(text.as_bytes())),
                Part::DecodedUrl => {
                    url_pieces(request).into_iter().for_each(|text| write_decoded(text, sink));
                }
                Part::Header(name) => sink(request.header(name).unwrap_or_default()),
            }
        }
    }
}

/// A form with a second field counts as a plain body, or that field would pass unsigned.
fn payload<'a>(request: &Request<'a>) -> Cow<'a, [u8]> {
    let body = request.body();
    let form = match request.method() {
        "GET" if body.is_empty() => request.query().unwrap_or_default().as_bytes(),
        _ if body.starts_with(b"payload=") && !body.contains(&b'&') => body,
        _ => b"",
    };
    let mut payloads = form_urlencoded::parse(form).filter(|(name, _)| name == "payload");
    match (payloads.next(), payloads.next()) {
        (Some((_, json)), None) => json.into_owned().into_bytes().into(),
        _ => body.into(),
    }
}

/// The public URL, and the query as it arrived.
pub(crate) fn url_pieces<'a>(request: &Request<'a>) -> [&'a str; 3] {
    let (mark, query) = request.query().map(|query| ("?", query)).unwrap_or_default();
    [request.public_url().unwrap_or_default(), mark, query]
}

/// Decodes the upper-case escapes of [`DECODED_IN_URL`], and no others.
fn write_decoded(url: &str, sink: Sink<'_>) {
    let mut pieces = url.split('%');
    sink(pieces.next().unwrap_or_default().as_bytes());
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| !digits.contains(char::is_lowercase));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        let (first, rest) = match byte.filter(|byte| DECODED_IN_URL.contains(byte)) {
            Some(byte) => (byte, &piece[2..]),
            None => (b'%', piece),
        };
        sink(&[first]);
        sink(rest.as_bytes());
    }
}

pub(crate) fn public_url<'a>(request: &Request<'a>) -> Result<&'a str, VerifyError> {
    request.public_url().ok_or(VerifyError::MissingHeader("public_url".into()))
}

/// The request that a message will become, before it has headers.
pub(crate) fn request_of<'a>(message: &Message<'a>) -> Request<'a> {
    Request::new(&NO_HEADERS, message.body)
}

pub(crate) fn request_to_url<'a>(message: &Message<'a>) -> Result<Request<'a>, SignError> {
    let url = message.url.ok_or_else(|| SignError::new("the URL is signed, so one is needed"))?;
    Ok(request_of(message).with_public_url(url))
}
