use std::fmt;

use bytes::Bytes;

use crate::Headers;
use crate::receive::payload::media_type;

/// A borrowed view of an HTTP request, in terms of no web framework.
///
/// ```
/// let headers = [("content-type", "application/json")];
/// let request = webhook_core::Request::new(&headers, br#"{"id":"evt_1"}"#);
/// assert_eq!(request.header("Content-Type"), Some(&b"application/json"[..]));
/// ```
#[derive(Clone, Copy)]
pub struct Request<'a> {
    method: &'a str,
    path: &'a str,
    query: Option<&'a str>,
    public_url: Option<&'a str>,
    public_query: Option<&'a str>,
    headers: &'a dyn Headers,
    body: &'a [u8],
    shared_body: Option<&'a Bytes>,
    fetched_key: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// A `POST` with these headers, and the body exactly as it was received.
    pub fn new(headers: &'a dyn Headers, body: &'a [u8]) -> Self {
        Self {
            method: "POST",
            path: "/",
            query: None,
            public_url: None,
            public_query: None,
            headers,
            body,
            shared_body: None,
            fetched_key: None,
        }
    }

    /// Like [`Request::new`], but events share the body instead of copying it.
    pub fn shared(headers: &'a dyn Headers, body: &'a Bytes) -> Self {
        Self { shared_body: Some(body), ..Self::new(headers, body) }
    }

    /// Sets the method.
    #[must_use]
    pub fn with_method(self, method: &'a str) -> Self {
        Self { method, ..self }
    }

    /// Sets the path and the raw query, as they arrived: `/in/sms?inn=King's`.
    #[must_use]
    pub fn with_target(self, path_and_query: &'a str) -> Self {
        let (path, query) = split_query(path_and_query);
        Self { path, query, ..self }
    }

    /// Sets the URL that the provider called, for providers that sign it. A query in it counts
    /// only if the request has none of its own. A fragment is never sent, so it is dropped.
    #[must_use]
    pub fn with_public_url(self, url: &'a str) -> Self {
        let (public_url, query) = split_query(url.split('#').next().unwrap_or(url));
        let (public_url, public_query) = (Some(public_url), query);
        Self { public_url, public_query, query: self.query.or(query), ..self }
    }

    /// Replaces the body.
    #[must_use]
    pub fn with_body(self, body: &'a [u8]) -> Self {
        Self { body, shared_body: None, ..self }
    }

    /// Adds the answer to the call that [`Verifier::key_fetch`](crate::Verifier::key_fetch) named.
    /// The check trusts it, so it must come from that call and never from the request's sender.
    #[must_use]
    pub fn with_fetched_key(self, document: Option<&'a [u8]>) -> Self {
        Self { fetched_key: document, ..self }
    }

    /// The document with the provider's key for this request, if one was fetched.
    pub fn fetched_key(&self) -> Option<&'a [u8]> {
        self.fetched_key
    }

    /// The method.
    pub fn method(&self) -> &'a str {
        self.method
    }

    /// The trace context in its headers, if they have a valid one.
    pub fn trace(&self) -> Option<crate::TraceContext> {
        crate::TraceContext::from_lookup(|name| self.header(name))
    }

    /// The path as it arrived, which a proxy may have changed.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// The raw query, without its `?`.
    pub fn query(&self) -> Option<&'a str> {
        self.query
    }

    /// The URL that the provider called, without its query.
    pub fn public_url(&self) -> Option<&'a str> {
        self.public_url
    }

    /// The query as the public URL spells it, which may differ from what arrived.
    pub fn public_query(&self) -> Option<&'a str> {
        self.public_query
    }

    /// The first value of a header, in any letter case, without white space around it.
    pub fn header(&self, name: &str) -> Option<&'a [u8]> {
        self.headers.first(name).map(<[u8]>::trim_ascii)
    }

    /// The values of a header that may stand on several lines, up to the hundredth.
    pub fn header_lines<'n>(&self, name: &'n str) -> impl Iterator<Item = &'a [u8]> + use<'a, 'n> {
        let headers = self.headers;
        (0..100).map_while(move |index| headers.nth(name, index)).map(<[u8]>::trim_ascii)
    }

    /// All the headers.
    pub fn headers(&self) -> &'a dyn Headers {
        self.headers
    }

    /// The `Content-Type` without its parameters, in the letter case that was sent.
    pub fn media_type(&self) -> Option<&'a [u8]> {
        self.header("content-type").map(media_type).filter(|name| !name.is_empty())
    }

    /// The body.
    pub fn body(&self) -> &'a [u8] {
        self.body
    }

    pub(crate) fn owned_body(&self) -> Bytes {
        self.shared_body.cloned().unwrap_or_else(|| Bytes::copy_from_slice(self.body))
    }
}

fn split_query(url: &str) -> (&str, Option<&str>) {
    url.split_once('?').map_or((url, None), |(before, query)| (before, Some(query)))
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("method", &self.method)
            .field("body_len", &self.body.len())
            .finish_non_exhaustive()
    }
}
