//! The other ways in which a sender may have spelt a query when it signed it.
//!
//! Each has the same parameters as the query that arrived, with those of one name in the same order.
//! So a signature over one of them vouches for all that a handler can read.

use std::borrow::Cow;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use webhook_core::Request;

/// What JavaScript's `encodeURIComponent` escapes.
const COMPONENT: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'!')
    .remove(b'~')
    .remove(b'*')
    .remove(b'\'')
    .remove(b'(')
    .remove(b')');

type Parameter<'a> = (Cow<'a, str>, Cow<'a, str>);

fn parameters(query: &str) -> impl Iterator<Item = Parameter<'_>> {
    form_urlencoded::parse(query.as_bytes())
}

fn name(pair: &str) -> Option<Cow<'_, str>> {
    parameters(pair).next().map(|(name, _)| name)
}

fn meaning(query: &str) -> Vec<Parameter<'_>> {
    let mut parameters = Vec::from_iter(parameters(query));
    parameters.sort_by(|a, b| a.0.cmp(&b.0));
    parameters
}

/// The public URL's own query, followed by the parameters that the sender added, unless that is
/// just what arrived.
pub(crate) fn as_registered(request: &Request<'_>) -> Option<String> {
    let arrived = request.query()?;
    let registered = request.public_query().filter(|&registered| registered != arrived)?;
    let is_added = |pair: &&str| registered.split('&').all(|known| name(known) != name(pair));
    let pairs = [registered].into_iter().chain(arrived.split('&').filter(is_added));
    Some(Vec::from_iter(pairs).join("&"))
        .filter(|it| it != arrived && meaning(it) == meaning(arrived))
}

/// The registered spelling, and those of the usual URL libraries, as they came and sorted. There are
/// at most eight, and the one that arrived is not among them.
pub(crate) fn respellings(request: &Request<'_>) -> Vec<String> {
    let Some(arrived) = request.query() else { return Vec::new() };
    let mut sorted = Vec::from_iter(arrived.split('&'));
    sorted.sort_by_cached_key(|pair| name(pair));
    let mut all = Vec::from_iter(as_registered(request));
    for query in [arrived, &sorted.join("&")] {
        all.extend([query.to_owned(), unescaped(query), as_components(query), as_form(query)]);
    }
    let meant = meaning(arrived);
    all.sort();
    all.dedup();
    all.retain(|query| query != arrived && meaning(query) == meant);
    all
}

/// Decodes the escapes that a query can do without, as people type it.
fn unescaped(query: &str) -> String {
    let mut pieces = query.split('%');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let escape = format!("%{}", piece.get(..2).unwrap_or_default());
        match percent_decode_str(&escape).next().filter(|byte| b":/?@!$'()*,;~".contains(byte)) {
            Some(byte) => text.extend([&*char::from(byte).encode_utf8(&mut [0]), &piece[2..]]),
            None => text.extend(["%", piece]),
        }
    }
    text
}

fn as_components(query: &str) -> String {
    let pairs = parameters(query).map(|(name, value)| {
        let [name, value] = [&name, &value].map(|text| utf8_percent_encode(text, COMPONENT));
        format!("{name}={value}")
    });
    Vec::from_iter(pairs).join("&")
}

fn as_form(query: &str) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(parameters(query)).finish()
}
